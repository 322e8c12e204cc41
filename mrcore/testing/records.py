"""Turn the records that a test gives into names and lines."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mrcore.errors import UsageError
from mrcore.model import true_text, wire
from mrcore.model.records import Record, Schema, as_dict, checked_names, unique_names

Records = Iterable[Sequence[object] | Mapping[str, object] | Record]


def tabulate(
    records: Records, names: Sequence[str] | None, component: object
) -> tuple[tuple[str, ...], list[bytes]]:
    """Return the names of the records' fields, if they have any, and the records as lines."""
    if isinstance(records, str | bytes | Mapping):
        raise UsageError(f"expected a list of records or lines, not one {type(records).__name__}")
    rows = [as_dict(row) if isinstance(row, Record) else row for row in records]
    for row in rows:
        if not isinstance(row, Sequence | Mapping):
            raise UsageError(f"a record is a tuple, a dict or a line, not {row!r}")
    names = _names_for(rows, component) if names is None else checked_names(names, "names")
    return names, [_line(row, names) for row in rows]


def _names_for(rows: Sequence[Any], component: object) -> tuple[str, ...]:
    """Name the fields from the keys of dicts, or else from what the component declares."""
    if keys := dict.fromkeys(key for row in rows if isinstance(row, Mapping) for key in row):
        return checked_names(tuple(keys), "a record's keys")
    if rows and all(isinstance(row, str | bytes) for row in rows):
        return ()  # Raw lines bind by position, or through the job's format.
    declared = Schema(getattr(component, "fields", None) or ()).names
    width = max((len(row) for row in rows if not isinstance(row, str | bytes)), default=0)
    return unique_names([*declared, *(f"field{i}" for i in range(len(declared), width))])


def _line(row: Any, names: tuple[str, ...]) -> bytes:
    if isinstance(row, str | bytes):
        return (wire.encode(row) if isinstance(row, str) else row).removesuffix(b"\n") + b"\n"
    values = map(row.get, names) if isinstance(row, Mapping) else row
    return wire.encode(wire.join_rows([[true_text.mark(wire.text_of(value)) for value in values]]))
