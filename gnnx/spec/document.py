"""YAML read into a tree that knows its positions. Scalars stay text, and nothing is ever constructed from a tag."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import yaml

from gnnx.errors import Key
from gnnx.spec import limits
from gnnx.spec.code import Unquoted
from gnnx.spec.wording import shown

Position = tuple[int, int]

START: Position = (1, 1)
PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
CORE = "tag:yaml.org,2002:"
TAGS = {None, "!", *(CORE + name for name in ("str", "int", "float", "bool", "null", "seq", "map"))}
NULLS = ("", "~", "null", "Null", "NULL")


class YamlError(Exception):
    """Text that cannot be read as one YAML document within the limits."""

    def __init__(self, position: Position, message: str) -> None:
        super().__init__(message)
        self.position = position


@dataclass(frozen=True)
class Node:
    """A value, where it starts, and where its key does. `size` and `height` count what aliases bring in."""

    value: "str | list[Node] | dict[str, Node] | None"
    position: Position
    key_position: Position | None = None
    size: int = 1
    height: int = 0

    def plain(self) -> Any:
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return self.value

    def child(self, part: str | int) -> "Node | None":
        if isinstance(self.value, dict):
            return self.value.get(str(part))
        if isinstance(self.value, list) and isinstance(part, int) and 0 <= part < len(self.value):
            return self.value[part]
        return None

    def locate(self, key: Key, *, at_key: bool = False) -> Position:
        """Where to point for `key`: at a scalar itself, otherwise at the nearest key that the file has."""
        if key and (child := self.child(key[0])):
            return child.locate(key[1:], at_key=at_key)
        if isinstance(self.value, str) and not at_key:
            return self.position
        return self.key_position or self.position


@dataclass(frozen=True)
class Document:
    """A tree, and the repeated keys in it, which do not stop it from being checked further."""

    root: Node
    repeats: list[tuple[Position, str]]


def position_of(mark: Any) -> Position:
    return (mark.line + 1, mark.column + 1) if mark else START


class Builder:
    """Builds nodes from the parser's events, so that a limit stops the parser as soon as it is passed."""

    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self.events = events
        self.anchors: dict[str, Node] = {}
        self.repeats: list[tuple[Position, str]] = []
        self.values = 0

    def document(self) -> Document:
        root = Node(None, START)
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self.node(next(self.events), 0)
                if root.value is None:
                    root = node
                elif node.value is not None:
                    raise YamlError(position_of(event.start_mark), "a second YAML document; a file holds one spec")
        return Document(root, self.repeats)

    def node(self, event: Any, depth: int) -> Node:
        position = position_of(event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise YamlError(position, f"the alias *{event.anchor} has no finished anchor before it")
            node = self.anchors[event.anchor]
            self.count(position, node.size, depth + node.height)
            return replace(node, position=position)
        if event.tag not in TAGS:
            raise YamlError(position, f"the tag {shown(event.tag.replace(CORE, '!!'))} is not allowed in a spec")
        self.count(position, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            if len(event.value) > limits.TEXT:
                raise YamlError(position, f"a value longer than the limit of {limits.TEXT:,} characters")
            null = event.tag == CORE + "null" or (event.implicit[0] and event.value in NULLS)
            node = Node(None if null else Unquoted(event.value) if event.implicit[0] else event.value, position)
        else:
            before = self.values
            value = self.entries(depth + 1) if isinstance(event, yaml.MappingStartEvent) else self.items(depth + 1)
            children = value.values() if isinstance(value, dict) else value
            height = 1 + max((child.height for child in children), default=0)
            node = Node(value, position, size=1 + self.values - before, height=height)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def count(self, position: Position, values: int, depth: int) -> None:
        self.values += values
        if depth > limits.NESTING:
            raise YamlError(position, f"nested deeper than the limit of {limits.NESTING} levels")
        if self.values > limits.VALUES:
            raise YamlError(position, f"past the limit of {limits.VALUES:,} values, with aliases expanded")

    def items(self, depth: int) -> list[Node]:
        items = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.append(self.node(event, depth))
        return items

    def entries(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key = self.node(event, depth)
            name = event.value if isinstance(event, yaml.ScalarEvent) else key.value
            if not isinstance(name, str):
                raise YamlError(key.position, "a key must be a name, not a list or a mapping")
            value = replace(self.node(next(self.events), depth), key_position=key.position)
            if name == "<<" and isinstance(event, yaml.ScalarEvent) and event.implicit[0]:
                merged = merge(value) | merged
            elif name in own:
                line, _ = own[name].locate((), at_key=True)
                self.repeats.append((key.position, f"repeated key {shown(name)}; it is already on line {line}"))
            else:
                own[name] = value
        return merged | own


def merge(node: Node) -> dict[str, Node]:
    """The entries that a `<<` key brings in. Earlier mappings win."""
    entries: dict[str, Node] = {}
    for source in node.value if isinstance(node.value, list) else [node]:
        if not isinstance(source.value, dict):
            raise YamlError(source.position, "'<<' merges a mapping, or a list of mappings")
        entries = source.value | entries
    return entries


def syntax_error(error: yaml.MarkedYAMLError, source: bytes) -> YamlError:
    line, column = position = position_of(error.problem_mark)
    text = b"".join(source.splitlines()[line - 1 : line])
    if b"\t" in text[: len(text) - len(text.lstrip())]:
        return YamlError(position, "invalid YAML: a tab in the indentation; indent with spaces")
    if text.startswith(b"```"):
        return YamlError(position, "invalid YAML: a Markdown code fence; remove this line")
    for number, earlier in enumerate(source.splitlines()[:line], 1):
        if number >= line - 1 and (at := earlier.partition(b"#")[0].find("\N{NO-BREAK SPACE}".encode())) >= 0:
            return YamlError((number, at + 1), "invalid YAML: a no-break space; type a plain one")
    opened = position_of(error.context_mark)
    context = f" ({error.context}, from line {opened[0]})" if error.context and opened != (line, column) else ""
    return YamlError(position, f"invalid YAML: {error.problem}{context}")


def read_document(source: bytes) -> Document:
    if len(source) > limits.FILE_BYTES:
        raise YamlError(START, f"larger than the limit of {limits.FILE_BYTES:,} bytes for a spec")
    try:
        return Builder(yaml.parse(source, PARSER)).document()
    except yaml.MarkedYAMLError as error:
        raise syntax_error(error, source) from None
    except yaml.reader.ReaderError as error:
        lines = source[: error.position].split(b"\n")
        message = f"not readable as text ({error.reason}); save the spec as UTF-8"
        raise YamlError((len(lines), len(lines[-1]) + 1), message) from None
