"""The block parser of JSON Lines: msgspec checks each line, and keeps the wanted values' text."""

import io
import re
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import msgspec

from mr_importers.apps.json_values import ODD_ESCAPE, SHALLOW, Keys, is_too_large
from mrcore import decode

_NULL = msgspec.Raw(b"null")
_NULL_LINE = re.compile(rb"^null$", re.MULTILINE)
_decode_text = msgspec.json.Decoder(str).decode


class JsonBlockParser:
    """Reads the lines that `parse` would read with no note, and declines the others.

    Raises ValueError for names that it cannot read.
    """

    def __init__(self, names: Sequence[str], wanted: Sequence[int], keys: Keys) -> None:
        paths = [name.split(".") for name in names]
        if keys == "chosen" and any(len(path) > 1 for path in paths):
            raise ValueError("a chosen name with dots may be a key, a path or an index")
        attributes = dict.fromkeys(wanted, "")
        line_type = _struct(dict(enumerate(paths)), keys, attributes, "")
        self._decode = msgspec.json.Decoder(line_type).decode
        self._getters = [attrgetter(attributes[position]) for position in wanted]

    def __call__(self, block: bytes) -> Sequence[Sequence[str | None]] | None:
        lines = io.BytesIO(block).readlines()
        if self._is_ordinary(block, lines):
            try:
                return self._columns(list(map(self._decode, lines)))
            except (ValueError, msgspec.DecodeError):
                pass
        records = list(map(self._attempt, lines))
        accepted = [record for record in records if record is not None]
        if not accepted:
            return None
        columns = map(iter, self._columns(accepted))
        return [[None if r is None else next(column) for r in records] for column in columns]

    def _is_ordinary(self, block: bytes, lines: list[bytes]) -> bool:
        """Tell whether the lines may be decoded with no look at each."""
        if b"\\" in block and ODD_ESCAPE.search(block):
            return False
        if max(map(len, lines)) <= SHALLOW:
            return True
        return not any(map(is_too_large, lines))

    def _columns(self, records: list[Any]) -> list[list[str]]:
        return [decode(_texts(b"\n".join(map(get, records)))).split("\n") for get in self._getters]

    def _attempt(self, line: bytes) -> Any:
        """Return one line's record, or None to decline it."""
        if is_too_large(line) or ODD_ESCAPE.search(line):
            return None
        try:
            record = self._decode(line)
            for get in self._getters:
                _texts(bytes(get(record)))
        except (ValueError, msgspec.DecodeError):
            return None
        return record


def _struct(paths: dict[int, list[str]], keys: Keys, attributes: dict[int, str], at: str) -> Any:
    """Return the type of the objects that `parse` reads with no note.

    Each of the `attributes` is set to where the value of that column is found, as it was written.
    """
    chosen = keys == "chosen"
    members: dict[str, dict[int, list[str]]] = {}
    for position, (key, *rest) in paths.items():
        members.setdefault(key, {})[position] = rest
    fields: list[Any] = []
    for number, below in enumerate(members.values()):
        name, position = f"f{number}", min(below)
        if all(below.values()):
            kind = _struct(below, keys, attributes, f"{at}{name}.")
            fields.append((name, kind, msgspec.field(default_factory=kind)))
        elif len(below) > 1:
            raise ValueError("a field lies within another")
        elif position in attributes:
            attributes[position] = at + name
            fields.append((name, msgspec.Raw) if chosen else (name, msgspec.Raw, _NULL))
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
