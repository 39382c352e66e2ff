"""The places among declared layers that a checkpoint's modules must fill, and how a module fills one.

Where the spec is silent and the weights prove a default wrong, the weights win and a remark says so. Where they only
cast doubt on it, the module does not fit until the spec says which is right.
"""

from dataclasses import dataclass, field, replace

from gnnx.models.architecture import Architecture
from gnnx.models.blocks import Block, Finish, InputColumns, MlpStep, Shapes, edge_encoder, norm_shapes
from gnnx.models.saved import Arrays, SavedModule, SavedStep


class MisfitError(Exception):
    """Why a module cannot fill a place."""


@dataclass
class FilledSlot:
    """The block with nothing left open, and its tensors under the names that gnnx gives them."""

    block: Block
    weights: Arrays = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    def take(self, name: str, arrays: Arrays) -> None:
        self.weights |= {f"{name}.{key}": array for key, array in arrays.items()}

    def remark(self, text: str) -> None:
        self.remarks.append(f"{self.block.label}: {text}")


@dataclass(frozen=True, eq=False)
class Slot:
    """A block's layer or, with `is_norm`, its batch norm. `pooled` says that it comes after the pool."""

    block: Block
    pooled: bool
    is_norm: bool = False

    @property
    def kind(self) -> str:
        return "norm" if self.is_norm else self.block.kind

    @property
    def name(self) -> str:
        return self.block.norm_name if self.is_norm else self.block.name

    @property
    def prefix(self) -> str | None:
        return self.block.prefixes.norm if self.is_norm else self.block.prefixes.layer

    @property
    def label(self) -> str:
        return f"{self.block.label} norm" if self.is_norm else self.block.label

    @property
    def need(self) -> str:
        block, count = self.block, len(self.block.tables)
        if self.is_norm:
            return f"a batch norm {block.width}"
        if block.kind == "embedding":
            return f"{count} Embeddings of width {block.width}" if count > 1 else f"an Embedding of width {block.width}"
        return f"a {block.kind} {block.inputs}→{block.width}"

    def misfit(self, module: SavedModule) -> str | None:
        """Why the module cannot fill this place, or None if it can."""
        try:
            self.fill(module)
        except MisfitError as error:
            return str(error)
        return None

    def fill(self, module: SavedModule) -> FilledSlot:
        if self.kind not in module.readings:
            raise MisfitError("it is of another kind")
        filled = FilledSlot(self.block)
        if not self.is_norm:
            _fill_layer(filled, module)
        elif module.trouble and self.block.finish.act_first is None:
            raise MisfitError(
                f"{module.trouble}, so it may come after an activation; add `act_first: true` if so, or else `false`"
            )
        else:
            filled.take(self.name, _norm(module, self.block.width))
        return filled


def slots_of(architecture: Architecture) -> list[Slot]:
    """In order, with each batch norm straight after its layer."""
    return [
        Slot(block, block in architecture.head, is_norm)
        for block in architecture.blocks
        for is_norm in (False, True)[: 1 + block.finish.norm]
    ]


def _fill_layer(filled: FilledSlot, module: SavedModule) -> None:
    block = filled.block
    arrays = module.readings[block.kind]
    if block.kind == "embedding":
        _check_tables(block, arrays)
        filled.take(block.name, arrays)
        return
    _check_widths(block, module)
    if block.kind == "sage":
        _settle_root(filled, module)
    if block.kind == "gine":
        _settle_edges(filled, module)
    if block.mlp:
        _fill_mlp(filled, module.mlp)
    filled.take(block.name, _shaped(arrays, filled.block.own_shapes))


def _check_tables(block: Block, arrays: Arrays) -> None:
    rows, width = arrays["0.weight"].shape
    if len(arrays) != len(block.tables):
        raise MisfitError(f"it has tables for {len(arrays)} columns, and the dataset's rows need {len(block.tables)}")
    if width != block.width:
        raise MisfitError(f"it is {width} wide")
    if block.source.one_hot and rows != block.inputs:
        raise MisfitError(f"it has {rows} rows, and the dataset has {block.inputs} labels")


def _check_widths(block: Block, module: SavedModule) -> None:
    inputs, width = module.widths(block.kind)
    if block.label == "output" and inputs == block.inputs and width != block.width:
        units = "{units: 1}" if width == 1 else f"{{units: {width}, column: 0}}"
        hint = f"; for {'a single logit' if width == 1 else 'one task of several'}, set model.output to {units}"
        raise MisfitError(f"it gives {width} logits, not {block.width}{hint * (block.width <= 2)}")
    if inputs != block.inputs and width == block.width:
        first = block.name in ("convs.0", "node_lins.0")
        source = "the dataset's node features have" if first else "the layers before it give"
        raise MisfitError(f"it takes {inputs} columns, and {source} {block.inputs}")
    if block.kind == "gat" and (heads := module.readings["gat"]["att_src"].shape[1]) != block.heads:
        raise MisfitError(f"it has {heads} heads of width {width // max(heads, 1)}")


def _settle_root(filled: FilledSlot, module: SavedModule) -> None:
    root = "lin_r.weight" in module.readings["sage"]
    if filled.block.root not in (None, root):
        raise MisfitError(f"it has {'a' if root else 'no'} root weight, lin_r; set `root_weight: {str(root).lower()}`")
    if filled.block.root is None and not root:
        filled.remark(f"{module.name} has no lin_r, so it is read as `root_weight: false`")
    filled.block = replace(filled.block, root=root)


def _settle_edges(filled: FilledSlot, module: SavedModule) -> None:
    block, own = filled.block, module.edge_encoder
    if block.edge_dim not in (None, module.edge_dim):
        raise MisfitError(f"its edge_dim is {module.edge_dim or 'none'}, not {block.edge_dim or 'none'}")
    width, encoder = module.edge_dim or block.inputs, None
    if own:
        encoder = _own_encoder(block, own, width)
        filled.weights |= Slot(encoder, pooled=False).fill(own).weights
    elif width != block.edges.width:
        raise MisfitError(
            f"it takes edge rows of {width} columns, the dataset's have {block.edges.width}, and no Embedding or "
            "Linear in the file turns one into the other"
        )
    filled.block = replace(block, edge_dim=module.edge_dim, edge_encoder=encoder)


def _own_encoder(block: Block, module: SavedModule, width: int) -> Block:
    source: InputColumns = block.edges
    name = f"{block.name}.edge_encoder"
    if "embedding" in module.readings and module.widths("embedding")[1] == width:
        return edge_encoder("embedding", source, width, name)
    return edge_encoder("dense", source, width, name, "bias" in module.readings.get("dense", {}))


def _fill_mlp(filled: FilledSlot, saved: tuple[SavedStep, ...]) -> None:
    block, widths = filled.block, [step.linear.widths("dense")[1] for step in saved]
    if widths != [finish.width for finish in block.mlp]:
        raise MisfitError(f"its MLP's Linears have the widths {widths}")
    if block.mlp[0].norm != any(step.norm for step in saved):
        raise MisfitError(
            "its MLP has no batch norm" if block.mlp[0].norm else "its MLP has a batch norm; add `mlp_norm: batch`"
        )
    if block.mlp[-1].act == "prelu" and not saved[-1].prelu and len({step.prelu for step in saved[:-1]}) == 1:
        saved = (*saved[:-1], replace(saved[-1], prelu=saved[0].prelu))
    finishes = tuple(
        _with_order(filled, _with_act(filled, finish, step, step is saved[-1]), step)
        for finish, step in zip(block.mlp, saved, strict=True)
    )
    filled.block = replace(block, mlp=finishes)
    for step, source in zip(filled.block.mlp_steps(), saved, strict=True):
        _fill_step(filled, step, source, normed=step.finish.norm or (source is saved[-1] and block.finish.norm))


def _with_act(filled: FilledSlot, finish: Finish, step: SavedStep, last: bool) -> Finish:
    if step.prelu and finish.act not in (None, "prelu"):
        raise MisfitError(f"{step.prelu.name} is a PReLU; {'add `act' if last else 'set `mlp_act'}: prelu`")
    if finish.act == "prelu" and not step.prelu:
        raise MisfitError(f"no PReLU follows {step.linear.name}")
    if finish.act:
        return finish
    if step.prelu:
        filled.remark(f"{step.prelu.name} is a PReLU, so it is read as `mlp_act: prelu`")
        return replace(finish, act="prelu")
    if step.has_no_activation:
        filled.remark(f"no activation stands between {step.linear.name} and the next Linear, as in `mlp_act: none`")
        return replace(finish, act="none")
    return replace(finish, act="relu")


def _with_order(filled: FilledSlot, finish: Finish, step: SavedStep) -> Finish:
    """Whether the step has a norm, and on which side of its activation."""
    if step.norm is None or step.early is False:
        return replace(finish, norm=step.norm is not None, act_first=False)
    doubt = f"{step.norm.name} does not directly follow {step.linear.name}, so it may come after an activation"
    if step.early and finish.act == "none" and step.late is None and finish.act_first is not False:
        raise MisfitError(f"{doubt}; add `norm: batch, act_first: true` if so, or else `mlp_act_first: false`")
    if step.early and finish.act_first is None and finish.act != "none":
        if step.late is not False:
            raise MisfitError(f"{doubt}; add `mlp_act_first: true` if so, or else `false`")
        filled.remark(f"{step.norm.name} comes after the activation, as in `mlp_act_first: true`")
        return replace(finish, act_first=True)
    return finish


def _fill_step(filled: FilledSlot, step: MlpStep, source: SavedStep, normed: bool) -> None:
    """A Linear before a batch norm often has no bias, whatever the others have."""
    width, arrays = step.finish.width, source.linear.readings["dense"]
    biased = filled.block.bias and ("bias" in arrays or not normed)
    filled.take(step.name, _shaped(arrays, {"weight": (width, step.inputs)} | ({"bias": (width,)} if biased else {})))
    if source.norm:
        filled.take(step.norm_name, _norm(source.norm, width))
    if source.prelu:
        if (slopes := source.prelu.widths("prelu")[1]) not in (1, width):
            raise MisfitError(f"{source.prelu.name} has {slopes} slopes for {width} columns")
        filled.take(step.act_name, source.prelu.readings["prelu"])


def _norm(module: SavedModule, width: int) -> Arrays:
    arrays = module.readings["norm"]
    if ("weight" in arrays) != ("bias" in arrays):
        raise MisfitError("it has only one of weight and bias")
    if (arrays["running_var"] < 0).any():
        raise MisfitError("its running_var is negative")
    return _shaped(arrays, {name: shape for name, shape in norm_shapes(width).items() if name in arrays})


def _shaped(arrays: Arrays, shapes: Shapes) -> Arrays:
    for name, shape in shapes.items():
        if name in arrays and arrays[name].shape != shape:
            raise MisfitError(f"its {name} has the shape {list(arrays[name].shape)}, not {list(shape)}")
    if shapes.keys() - arrays.keys():
        raise MisfitError("it has no bias; add `bias: false`")
    if arrays.keys() - shapes.keys():
        raise MisfitError("it has a bias; remove `bias: false`")
    return arrays
