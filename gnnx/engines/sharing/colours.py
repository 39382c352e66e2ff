"""Weisfeiler–Lehman colours across a batch. Keys are compared in full, so no collision of hashes can merge two."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gnnx.graphs.graph import Ints
from gnnx.jit import inlined, kernel

_NOTHING = np.zeros(0, dtype=np.int64)


class Inbox(NamedTuple):
    """Item v's messages are `ptr[v]:ptr[v + 1]`. Each has its sender, its label, and its number among the arcs."""

    ptr: Ints
    senders: Ints
    labels: Ints
    arcs: Ints
    stride: int = 1  # how far back an item is most likely to have its like: the size of a graph

    @classmethod
    def of(cls, node_ptr: Ints, arcs: Ints, labels: Ints | None) -> "Inbox":
        senders, own_labels, numbers = np.empty((3, arcs.shape[1]), np.int64)
        inbox = cls(np.zeros(node_ptr[-1] + 2, np.int64), senders, own_labels, numbers, int(node_ptr[1]))
        sources, targets = np.ascontiguousarray(arcs[0], np.int64), np.ascontiguousarray(arcs[1], np.int64)
        _deliver(inbox, sources, targets, _NOTHING if labels is None else labels)
        return inbox._replace(ptr=inbox.ptr[:-1])


@dataclass(frozen=True, eq=False)
class Colouring:
    """Item i has the colour `of[i]`, and `firsts[c]` is the first item of colour c."""

    of: Ints
    firsts: Ints

    def __len__(self) -> int:
        return len(self.firsts)

    @classmethod
    def by_key(cls, keys: Ints) -> "Colouring":
        """Equal numbers, none negative, share a colour."""
        if (most := int(keys.max(initial=0))) < 4 * len(keys):
            colours, firsts = np.empty((2, len(keys)), dtype=np.int64)
            found = _number(np.ascontiguousarray(keys, np.int64), np.full(most + 1, -1), colours, firsts)
            return cls(colours, firsts[:found])
        return _coloured(keys, Inbox(np.zeros(len(keys) + 1, np.int64), _NOTHING, _NOTHING, _NOTHING))

    @classmethod
    def by_row(cls, rows: NDArray[Any]) -> "Colouring":
        """Equal rows share a colour."""
        void = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel().tolist()
        numbers: dict[bytes, int] = {}
        return cls.by_key(np.array([numbers.setdefault(row, len(numbers)) for row in void], dtype=np.int64))

    def refined(self, inbox: Inbox) -> "Colouring":
        """Nodes share a colour if they did, and get the same multiset of (sender's colour, label)."""
        return _coloured(self.of, inbox)


class _Palette(NamedTuple):
    """An open hash table of colours, each one more than its number. Colour c has `keys[ptr[c]:ptr[c + 1]]`."""

    slots: NDArray[np.int32]
    ptr: Ints
    keys: Ints


def _coloured(own: Ints, inbox: Inbox) -> Colouring:
    count = len(own)
    slots = np.zeros(2 << count.bit_length(), dtype=np.int32)
    palette = _Palette(slots, np.empty(count + 1, np.int64), np.empty(count + len(inbox.senders), np.int64))
    colours, firsts = np.empty((2, count), dtype=np.int64)
    found = _colour(np.ascontiguousarray(own, dtype=np.int64), inbox, palette, colours, firsts)
    return Colouring(colours, firsts[:found])


@kernel
def _deliver(inbox: Inbox, sources: Ints, targets: Ints, labels: Ints) -> None:
    for v in targets:
        inbox.ptr[v + 2] += 1
    for v in range(2, len(inbox.ptr)):
        inbox.ptr[v] += inbox.ptr[v - 1]
    for arc in range(len(targets)):
        place = inbox.ptr[targets[arc] + 1]
        inbox.ptr[targets[arc] + 1] = place + 1
        inbox.senders[place], inbox.arcs[place] = sources[arc], arc
        inbox.labels[place] = labels[arc] if len(labels) else 0


@kernel
def _number(keys: Ints, numbers: Ints, colours: Ints, firsts: Ints) -> int:
    found = 0
    for item in range(len(keys)):
        if numbers[keys[item]] < 0:
            numbers[keys[item]], firsts[found], found = found, item, found + 1
        colours[item] = numbers[keys[item]]
    return found


@inlined
def _is_like(own: Ints, inbox: Inbox, v: int, u: int) -> bool:
    """Whether two items have one colour and get the same messages in the same order, which spares a look-up."""
    first, other = np.uint64(inbox.ptr[v]), np.uint64(inbox.ptr[u])
    count = np.uint64(inbox.ptr[v + 1]) - first
    if own[v] != own[u] or np.uint64(inbox.ptr[u + 1]) - other != count:
        return False
    differences = 0
    for i in range(count):
        differences |= own[np.uint64(inbox.senders[first + i])] ^ own[np.uint64(inbox.senders[other + i])]
        differences |= inbox.labels[first + i] ^ inbox.labels[other + i]
    return differences == 0


@kernel
def _colour(own: Ints, inbox: Inbox, palette: _Palette, colours: Ints, firsts: Ints) -> int:
    slots, ptr, keys = palette
    found, ptr[0], start = 0, 0, 0
    for v in range(len(own)):
        if v >= inbox.stride and _is_like(own, inbox, v, v - inbox.stride):
            colours[v] = colours[v - inbox.stride]
            continue
        keys[start], end, mixed = own[v], start + 1, own[v] * 0x2545F4914F6CDD1D
        for message in range(inbox.ptr[v], inbox.ptr[v + 1]):
            key, place = (inbox.labels[message] << 32) | own[inbox.senders[message]], end
            while place > start + 1 and keys[place - 1] > key:
                keys[place] = keys[place - 1]
                place -= 1
            keys[place], end = key, end + 1
            key = (key + 1) * 0x5851F42D4C957F2D
            mixed += key ^ (key >> 29)
        slot = (((mixed ^ (mixed >> 32)) * 0x2545F4914F6CDD1D) >> 32) & (len(slots) - 1)
        while slots[slot]:
            other = ptr[slots[slot] - 1]
            same = ptr[slots[slot]] - other == end - start
            for i in range(end - start if same else 0):
                same &= keys[other + i] == keys[start + i]
            if same:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] == 0:
            firsts[found], ptr[found + 1], start = v, end, end
            slots[slot] = found = found + 1
        colours[v] = slots[slot] - 1
    return found
