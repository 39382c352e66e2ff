"""What `classes` and `node_types` make of a file's labels: a position and a name for each."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from gnnx.data.labels import canonical, is_number, listing, quoted
from gnnx.errors import InputError, SpecError
from gnnx.spec.wording import nearest

MAX_CLASSES = 1000
MAX_FRACTIONAL_CLASSES = 20
OTHER = "other"

Naming = Sequence[str] | Mapping[str, str]


class TooManyClassesError(SpecError):
    """The labels look like numbers to predict."""


@dataclass(frozen=True)
class Order:
    """`names[positions[label]]` is the label's name. `rest` is the position of any other label, or -1."""

    names: tuple[str, ...]
    positions: dict[str, int]
    rest: int = -1


def order_classes(asked: Naming | None, present: list[str], known: dict[str, str], source: str) -> Order:
    """`present` lists the file's labels in order, and `known` names those of a built-in dataset."""
    if asked is None:
        _check_classes(present, source)
        return _order([known.get(label, label) for label in present], present)
    if isinstance(asked, Mapping):
        return _order(list(asked.values()), _keys("classes", list(asked), present, known))
    _check_count("classes", asked, present, source)
    own = [known.get(label, label) for label in present]
    if (spelled := [canonical(name) for name in asked]) != own and set(spelled) == set(own):
        example = ", ".join(f"{name}: {name}" for name in asked[:3]) + (", ..." if len(asked) > 3 else "")
        raise SpecError(
            f"a list names the sorted labels, so this one would swap the names of {listing(own)}. "
            f"To set the order of the logits, write a map: {{{example}}}",
            ("dataset", "classes"),
        )
    return _order(asked, present)


def order_types(
    key: str,
    asked: Naming | None,
    present: list[str],
    known: dict[str, str],
    vocabulary: Collection[str] | None,
    source: str,
) -> Order:
    """As `order_classes`, for `node_types` or `edge_types`. `vocabulary` holds every type that the file could have."""
    if asked is None:
        labels = list(known) if known and set(present) <= set(known) else present
        return _order([known.get(label, label) for label in labels], labels)
    if isinstance(asked, Mapping):
        names, labels = list(asked.values()), _keys(key, list(asked), present, known)
    elif vocabulary or not all(map(is_number, present)) or (known and set(asked) <= {*known.values(), OTHER}):
        names, labels = list(asked), _keys(key, asked, present, known)
    else:
        _check_count(key, asked, present, source)
        return _order(asked, present)
    for i, label in enumerate(labels):
        if vocabulary is not None and label != OTHER and label not in vocabulary:
            alike = [word for word in vocabulary if word.lower() == label.lower()]
            hint = f"; did you mean {alike[0]!r}?" if alike else ""
            what = "an element's symbol" if key == "node_types" else "a bond type, such as 'single' or 'aromatic'"
            place = list(asked)[i] if isinstance(asked, Mapping) else i
            raise SpecError(f"{quoted(label)} is not {what}{hint}", ("dataset", key, place))
    return _order(names, labels, labels.index(OTHER) if OTHER in labels else -1)


def kept_classes(keep: Sequence[str] | None, classes: Sequence[str]) -> list[int]:
    """The positions of the classes that `keep` leaves, in the order that they had."""
    if keep is None:
        return list(range(len(classes)))
    position = {canonical(name): i for i, name in enumerate(classes)} | {name: i for i, name in enumerate(classes)}
    kept = set()
    for i, name in enumerate(keep):
        if (found := position.get(name, position.get(canonical(name)))) is None:
            hint = f"did you mean {match!r}? " if (match := nearest(name, classes)) else ""
            message = f"unknown class {quoted(name)}; {hint}the classes are {listing(classes)}"
            raise SpecError(message, ("dataset", "keep", i))
        kept.add(found)
    if len(kept) < 2:
        raise SpecError("keep must leave at least two classes", ("dataset", "keep"))
    return sorted(kept)


def _order(names: Sequence[str], labels: Sequence[str], rest: int = -1) -> Order:
    return Order(tuple(names), {label: i for i, label in enumerate(labels)}, rest)


def _keys(key: str, written: Sequence[str], present: list[str], known: dict[str, str]) -> list[str]:
    """The labels that the spec means: as the file spells them, or by their built-in names."""
    by_name = {name: label for label, name in known.items()}
    labels = [by_name.get(text, canonical(text)) for text in written]
    if twice := [label for label, count in Counter(labels).items() if count > 1]:
        raise SpecError(f"{key} lists the label {quoted(twice[0])} twice", ("dataset", key))
    unlisted = {label.casefold(): label for label in set(present) - set(labels)}
    for label in set(labels) - set(present):
        if label.casefold() in unlisted:
            raise SpecError(
                f"the file spells {quoted(label)} as {quoted(unlisted[label.casefold()])}", ("dataset", key)
            )
    return labels


def _check_count(key: str, asked: Sequence[str], present: list[str], source: str) -> None:
    if len(asked) != len(present):
        raise SpecError(
            f"{key} lists {len(asked)} names, but {source} has {len(present):,} labels: {listing(present)}. "
            "Name each, or write a map from label to name.",
            ("dataset", key),
        )


def _check_classes(present: list[str], source: str) -> None:
    """Refuse labels that cannot have been meant as classes, one each."""
    if is_number(present[0]) and (words := [label for label in present if not is_number(label)]):
        raise InputError(
            f"{source}: the labels are numbers, except for {listing(words)}. "
            "Mend those, or say what each label is in a map under dataset.classes and choose with dataset.keep."
        )
    fractional = any(is_number(label) and "." in label for label in present)
    if len(present) > (MAX_FRACTIONAL_CLASSES if fractional else MAX_CLASSES):
        raise TooManyClassesError(
            f"{source} has {len(present):,} different labels ({listing(present, 4)}), too many to be classes. "
            "For a numeric target set task: regression.",
            ("dataset",),
        )
    if pair := lookalikes(present):
        raise InputError(
            f"{source}: the labels {quoted(pair[0])} and {quoted(pair[1])} differ only in letter case or form. "
            "Spell them alike, or list both under dataset.classes."
        )


def lookalikes(labels: Sequence[str]) -> tuple[str, str] | None:
    """Two labels that may be one, spelt in two ways."""
    folded: dict[str, str] = {}
    for label in labels:
        if (first := folded.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)) != label:
            return first, label
    return None
