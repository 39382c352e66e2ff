"""Weisfeiler–Lehman colours across a batch. Keys are compared in full, so no collision of hashes can merge two."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gnnx.graphs.graph import Ints
from gnnx.jit import kernel

_NOTHING = np.zeros(0, dtype=np.int64)


class Inbox(NamedTuple):
    """Item v's messages are `ptr[v]:ptr[v + 1]`. Each has its sender, its label, and its number among the arcs."""

    ptr: Ints
    senders: Ints
    labels: Ints
    arcs: Ints

    @classmethod
    def of(cls, nodes: int, arcs: Ints, labels: Ints | None) -> "Inbox":
        count = arcs.shape[1]
        inbox = cls(np.zeros(nodes + 2, np.int64), *np.empty((3, count), np.int64))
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
        """Equal numbers share a colour."""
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
def _colour(own: Ints, inbox: Inbox, palette: _Palette, colours: Ints, firsts: Ints) -> int:
    slots, ptr, keys = palette
    found, ptr[0], start = 0, 0, 0
    for v in range(len(own)):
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
