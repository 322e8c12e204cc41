"""The block parser of JSON Lines: msgspec checks each line, and keeps the wanted values' text."""

import io
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress, count
from typing import Any

import msgspec

from mr_importers.apps.json_values import ODD_ESCAPE, SHALLOW, Keys, is_too_large
from mr_importers.json_structs import column_getter, each_line
from mrcore import decode
from mrcore.model.block_parsing import count_lines

_NULL = msgspec.Raw(b"null")
_NULL_LINE = re.compile(rb"^null$", re.MULTILINE)
# Matches lines of at most SHALLOW bytes. Each step jumps that far and backs up to a line end.
_SHALLOW_LINES = re.compile(rb"(?s:.{0,%d}\n)*" % (SHALLOW - 1))
_decode_text = msgspec.json.Decoder(str).decode

# The keys that lead to each field, by its position.
_Paths = dict[int, list[str]]


class JsonBlockParser:
    """Reads the lines that `parse` would read with no note, and declines the others.

    Raises ValueError for names that it cannot read.
    """

    def __init__(self, names: Sequence[str], wanted: Sequence[int], keys: Keys) -> None:
        paths = [name.split(".") for name in names]
        if keys == "chosen" and any(len(path) > 1 for path in paths):
            raise ValueError("a chosen name with dots may be a key, a path or an index")
        self._paths = dict(enumerate(paths))
        self._keys = keys
        self._wanted = wanted
        self._as_written = _Decoder(self._paths, keys, wanted, ())
        # Decodes the columns that have held only strings so far, which is quicker than to cut them.
        self._typed: _Decoder | None = None

    def __call__(self, block: bytes) -> Sequence[Sequence[str | None]] | None:
        declined = _odd_lines(block)
        try:
            columns = self._columns(_without(block, declined))
        except (ValueError, msgspec.DecodeError):
            declined.update(
                index
                for index, line in enumerate(io.BytesIO(block))
                if index not in declined and not self._can_read(line)
            )
            columns = self._columns(_without(block, declined))
        if not declined:
            return columns
        indexes = range(count_lines(block))
        return [[None if i in declined else next(it) for i in indexes] for it in map(iter, columns)]

    def _columns(self, block: bytes) -> list[list[str]]:
        """Return the columns of all the lines, or raise an error if one must be declined."""
        if self._typed:
            # Besides values of other types, it refuses strings that are not valid UTF-8.
            with suppress(ValueError, msgspec.DecodeError):
                return self._typed.columns(self._typed.decode(block))
        records = self._as_written.decode(block)
        strings = [
            position
            for position in (self._typed.strings if self._typed else self._wanted)
            if all(map(_is_string, self._as_written.getters[position](records)))
        ]
        self._typed = _Decoder(self._paths, self._keys, self._wanted, strings)
        return self._as_written.columns(records)

    def _can_read(self, line: bytes) -> bool:
        try:
            self._as_written.columns(self._as_written.decode(line))
        except (ValueError, msgspec.DecodeError):
            return False
        return True


def _odd_lines(block: bytes) -> set[int]:
    """Return the indexes of the lines that must be declined without being decoded."""
    odd: set[int] = set()
    if b"\\" in block and ODD_ESCAPE.search(block):
        odd.update(compress(count(), map(ODD_ESCAPE.search, io.BytesIO(block))))
    shallow = _SHALLOW_LINES.match(block)
    if not shallow or shallow.end() < len(block):
        odd.update(compress(count(), map(is_too_large, io.BytesIO(block))))
    return odd


def _without(block: bytes, indexes: set[int]) -> bytes:
    if not indexes:
        return block
    return b"".join([line for i, line in enumerate(io.BytesIO(block)) if i not in indexes])


class _Decoder:
    """Decodes lines. The wanted values stay as they were written, but for those of `strings`."""

    def __init__(
        self, paths: _Paths, keys: Keys, wanted: Sequence[int], strings: Collection[int]
    ) -> None:
        attributes = dict.fromkeys(wanted, "")
        self.strings = strings
        line = _struct(paths, keys, attributes, strings, "")
        self.decode = partial(each_line, msgspec.json.Decoder(line | None).decode_lines)
        self.getters = {position: column_getter(name) for position, name in attributes.items()}

    def columns(self, records: list[Any]) -> list[list[str]]:
        return [
            get(records)
            if position in self.strings
            else decode(_texts(b"\n".join(get(records)))).split("\n")
            for position, get in self.getters.items()
        ]


def _is_string(value: msgspec.Raw) -> bool:
    """Tell whether a value is a string, or is absent."""
    return value is _NULL or bytes(value).startswith(b'"')


def _struct(
    paths: _Paths, keys: Keys, attributes: dict[int, str], strings: Collection[int], at: str
) -> Any:
    """Return the type of the objects that `parse` reads with no note.

    Each of the `attributes` is set to where the value of that column is found.
    """
    chosen = keys == "chosen"
    members: dict[str, _Paths] = {}
    for position, (key, *rest) in paths.items():
        members.setdefault(key, {})[position] = rest
    fields: list[Any] = []
    for number, below in enumerate(members.values()):
        name, position = f"f{number}", min(below)
        if all(below.values()):
            kind = _struct(below, keys, attributes, strings, f"{at}{name}.")
            fields.append((name, kind, msgspec.field(default_factory=kind)))
        elif len(below) > 1:
            raise ValueError("a field lies within another")
        elif position in attributes:
            attributes[position] = at + name
            kind, default = (str, "") if position in strings else (msgspec.Raw, _NULL)
            fields.append((name, kind) if chosen else (name, kind, default))
        else:
            fields.append((name, Any) if chosen else (name, Any, None))
    if keys == "some" and list(members) == ["0"]:
        return msgspec.defstruct("Items", fields, array_like=True, gc=False)
    renamed = {field[0]: key for field, key in zip(fields, members, strict=True)}
    return msgspec.defstruct(
        "Line", fields, rename=renamed, forbid_unknown_fields=keys == "all", gc=False
    )


def _texts(values: bytes) -> bytes:
    """Turn the JSON value on each line into its text. Numbers stay as they were written."""
    if any(mark in values and b"\n" + mark in b"\n" + values for mark in (b"[", b"{")):
        raise ValueError("`parse` writes arrays and objects in its own way")
    if b"null" in values:
        values = _NULL_LINE.sub(b"", values)
    if b"\\" not in values:
        return values.replace(b'"', b"")
    lines = values.split(b"\n")
    return b"\n".join([_decode_text(v).encode() if b"\\" in v else v.strip(b'"') for v in lines])
