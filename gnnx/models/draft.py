"""A first spec for a weights file. The tensors give kinds and widths, and logits, if there are any, settle the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError

from gnnx.data.dataset import Dataset
from gnnx.data.logits import TOLERANCE, read_logits
from gnnx.errors import InputError, SpecError, UsageError
from gnnx.events import Emit, silent
from gnnx.models.architecture import ModelEnds
from gnnx.models.blocks import InputColumns
from gnnx.models.checkpoint import read_checkpoint
from gnnx.models.drafting.chains import Entry, LayerGuess, guesses
from gnnx.models.drafting.readings import GRAPH_FEATURES, MOLECULE_FEATURES, plain_reading, read_data
from gnnx.models.drafting.sections import dataset_section, explain_section, relative, written
from gnnx.models.drafting.trials import LogitTrials, Settlement, loaded
from gnnx.models.recognition import SavedModel
from gnnx.models.saved import listed
from gnnx.spec import limits
from gnnx.spec.model import OutputSpec

GUESSED = """\
# Drafted from a weights file. Weights give kinds and widths only: each line marked CONFIRM holds a guess.
# Compare them with your model's forward(), or let gnnx try them: `gnnx init --weights W --data D --logits L`.
"""
SETTLED = "# Drafted from a weights file. With these layers it gives your logits.\n"
LEGEND = """\
  # act: relu, leaky_relu, prelu, none, elu, tanh or sigmoid. aggr and pool: sum, mean or max.
  # Add `residual: true` where a layer's input is added to its output, and `act_first: true` where a norm comes last.
"""
NO_DATA = """\
dataset:
  # path: graphs.jsonl  # a TU folder, a SMILES table or JSON Lines; `gnnx predict` needs it
  classes: {classes}  # CONFIRM: your class names, in the order of the logits
"""
ONE_HOT = """\
  # CONFIRM: a name for each one-hot input column, in order. For other features, delete `node_types`
  # and set explain.graph.features, such as {{kind: continuous, min: 0, max: 1}}.
  node_types: {names}
"""
CONSTANT = "  # CONFIRM: the model has one input column, taken to be the constant 1.\n"


@dataclass(frozen=True)
class Draft:
    """A spec's text, and what to tell the user. `settled` says that it was seen to give their logits."""

    text: str
    remarks: list[str] = field(default_factory=list)
    settled: bool = False


@dataclass(frozen=True)
class _Reading:
    """The data as some keys of `dataset` give it, and the guesses that can take it."""

    options: Entry
    dataset: Dataset
    guesses: list[LayerGuess]


def draft_spec(
    weights: Path, spec_path: Path, data: Path | None = None, logits: Path | None = None, emit: Emit = silent
) -> Draft:
    """A valid spec, to be saved at `spec_path`, that loads `weights`."""
    if logits and not data:
        raise UsageError("--logits needs --data, the graphs that they were computed on")
    saved = SavedModel.of(read_checkpoint(weights))
    if not (chains := guesses(saved)):
        raise InputError(
            f"{weights}: these modules do not form one chain of at most {limits.LAYERS} layers: convolutions, "
            f"a pool, and Linears that end in the logits:{listed(saved.modules)}\n"
            "To explain the model as it is, name its class: gnnx init --module FILE.py:Class --weights FILE"
        )
    head = "gnnx: 1\n\n{}\nmodel:\n  weights: {}\n"
    path = relative(weights, spec_path)
    if data is None:
        guess, section = _without_data(saved, chains)
        return Draft(f"{GUESSED}{head.format(section, path)}{_guessed(guess)}\n{explain_section(None)}")
    readings = _readings(saved, chains, data, logits is not None, emit)
    reading, settlement = (next(readings), None) if logits is None else _settle(saved, readings, logits, emit)
    head = head.format(dataset_section(reading.dataset, data, spec_path, reading.options), path)
    tail = f"\n{explain_section(reading.dataset)}"
    if logits is None or settlement is None:
        return Draft(f"{GUESSED}{head}{_guessed(reading.guesses[0])}{tail}")
    tail += f"\nexpect:\n  logits: {relative(logits, spec_path)}\n"
    remarks = list(_remarks(settlement, len(reading.dataset)))
    if label := reading.options.get("label"):
        remarks.append(f"Not settled: dataset.label, where {label!r} is only the last column that could be it.")
    if not settlement.agreement.holds:
        return Draft(f"{GUESSED}{head}{_guessed(settlement.guess)}{tail}", remarks)
    return Draft(f"{SETTLED}{head}{_layers(settlement.guess, _doubts(settlement))}{tail}", remarks, settled=True)


def _without_data(saved: SavedModel, chains: list[LayerGuess]) -> tuple[LayerGuess, str]:
    """The likeliest guess, and a `dataset` of made-up names for its columns."""
    first = chains[0]
    if first.inputs > 1 and any(len(module.readings.get("embedding", ())) > 1 for module in saved.modules):
        raise InputError(
            f"{saved.path}: its Embeddings read integer columns, which only the graphs can give: add --data"
        )
    classes = max(first.units, 2)
    ends = ModelEnds(InputColumns(first.inputs, one_hot=True), InputColumns(first.edge_inputs, one_hot=True), classes)
    section = NO_DATA.format(classes=_made_up("class", classes))
    section += ONE_HOT.format(names=_made_up("type", first.inputs)) if first.inputs > 1 else CONSTANT
    if first.edge_inputs:
        section += f"  edge_types: {_made_up('edge', first.edge_inputs)}  # CONFIRM: the same for the edges\n"
    return _fitting(saved, chains, ends)[0], section


def _made_up(word: str, count: int) -> str:
    return written([f"{word}{i}" for i in range(count)])


def _readings(saved: SavedModel, chains: list[LayerGuess], data: Path, checked: bool, emit: Emit) -> Iterator[_Reading]:
    """Each way to read the data that the weights can take: at least one. `checked` says that logits will judge."""
    keys, plain = plain_reading(data, max(2, chains[0].units), emit)
    errors: list[InputError | SpecError] = []
    variants = [{}, *(MOLECULE_FEATURES if plain.is_molecular else GRAPH_FEATURES)]
    if not plain.is_molecular and (checked or not plain.node_types):  # degrees fit any width, so that proves nothing
        variants.append({"features": "degree"})
    for options in variants:
        try:
            dataset = (read_data(data, keys | options, silent) if options else plain).with_degree_width(
                chains[0].inputs
            )
            fitting = _fitting(saved, chains, ModelEnds.of(dataset))
        except (InputError, SpecError) as error:
            errors.append(error)
        else:
            yield _Reading(keys | options, dataset, fitting)
    if len(errors) == len(variants):
        raise InputError(
            f"{errors[0]}\nNo way to read {data} fits these weights. Draft without --data, then give "
            "dataset.path with its `classes` and `node_types` as the model was trained."
        )


def _fitting(saved: SavedModel, chains: list[LayerGuess], ends: ModelEnds) -> list[LayerGuess]:
    """The guesses that load, with the `output` that these classes need. If none does, the first one's error."""
    fitting, errors = [], []
    for chain in chains:
        output = chain.output
        if chain.units != (ends.classes or 1):
            several = chain.units > 1 and ends.classes <= 2 and (chain.units != 2 or not ends.classes)
            output = output | {"units": chain.units} | ({"column": 0} if several else {})
        guess = replace(chain, output=output)
        try:
            loaded(guess, ends, saved)
        except ValidationError as error:
            errors.append(f"{saved.path}: no spec can describe these weights: {error.errors()[0]['msg']}")
        except InputError as error:
            errors.append(str(error))
        except SpecError as error:
            errors.append(f"{saved.path}: {error}")
        else:
            fitting.append(guess)
    if not fitting:
        raise InputError(errors[0])
    return [guess for guess in fitting if "column" not in guess.output] or fitting


def _settle(saved: SavedModel, readings: Iterator[_Reading], logits: Path, emit: Emit) -> tuple[_Reading, Settlement]:
    """The first reading under which a guess gives the logits, or else the nearest."""
    tried = []
    for reading in readings:
        table = read_logits(logits, reading.dataset, OutputSpec.model_validate(reading.guesses[0].output))
        tried.append((reading, LogitTrials(saved, reading.dataset, table, emit).settle(reading.guesses)))
        if tried[-1][1].agreement.holds:
            return tried[-1]
    return min(tried, key=lambda pair: pair[1].agreement.errors.max())


def _remarks(settlement: Settlement, graphs: int) -> Iterator[str]:
    agreement = settlement.agreement
    worst = agreement.errors.max()
    if not agreement.holds:
        yield (
            f"Not settled: none of {settlement.trials:,} guesses gives your logits to {TOLERANCE:g}. The nearest is "
            f"written; it is off by up to {worst:.3g}, on {agreement.wrong:,} of {graphs:,} graphs. Check the lines "
            "marked CONFIRM, that the logits come from eval mode, and the order of the classes and node types. "
            "For layers that a spec cannot declare, use --module."
        )
        return
    shifted = ", but for one constant a graph, as log-probabilities have" * agreement.shifted
    yield f"These layers give your logits on all {graphs:,} graphs, to {worst:.1g}{shifted}."
    for place, doubt in _doubts(settlement).items():
        yield f"Not settled: layers[{place}], where {doubt}."


def _doubts(settlement: Settlement) -> dict[int, str]:
    """For each layer, the other options that give the same logits."""
    options: dict[int, dict[str, None]] = {}
    for rival in settlement.rivals:
        for place, (own, other) in enumerate(zip(settlement.guess.layers, rival.layers, strict=True)):
            changed = {key: other.get(key, "unset") for key in own | other if own.get(key) != other.get(key)}
            if changed:
                options.setdefault(place, {})[written(changed)] = None
    return {place: f"your logits fit {' and '.join(list(each)[:3])} too" for place, each in sorted(options.items())}


def _guessed(guess: LayerGuess) -> str:
    return LEGEND + _layers(guess, {place: _unknown(layer) for place, layer in enumerate(guess.layers)})


def _layers(guess: LayerGuess, doubts: dict[int, str]) -> str:
    def line(place: int, layer: Entry) -> str:
        entry = dict(sorted(layer.items(), key=lambda item: item[0].endswith("prefix")))
        return f"    - {written(entry)}" + (f"  # CONFIRM: {doubts[place]}\n" if place in doubts else "\n")

    column = "  # CONFIRM: the task's column" * ("column" in guess.output and len(doubts) == len(guess.layers))
    lines = "".join(line(place, layer) for place, layer in enumerate(guess.layers))
    return f"  layers:\n{lines}  output: {written(guess.output)}{column}\n"


def _unknown(entry: Entry) -> str:
    if isinstance(entry.get("pool"), list):
        return "which pools, and their order" + ("" if "from" in entry else ", or `from: all`")
    notes = {
        "pool": "which pool",
        "jk": "that the convolutions' outputs are combined so",
        "aggr": "aggr",
        "mlp_act": "mlp_act",
        "act": "act",
        "dense": "its side of the pool",
        "norm": "that this norm is its own",
    }
    return ", ".join(note for key, note in notes.items() if key in entry)
