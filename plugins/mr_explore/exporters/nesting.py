"""Lists and dicts, in formats that have no place for them."""

from collections.abc import Iterable, Sequence
from typing import Any

from mrcore import Column, Json

Rows = Iterable[Sequence[Any]]


def flattened(columns: Sequence[Column], rows: Rows) -> Rows:
    """Return the rows, with the values of `Json` columns as JSON text."""
    import json

    nested = [column.type is Json for column in columns]
    if not any(nested):
        return rows
    return (
        [
            json.dumps(value, ensure_ascii=False) if is_json and value is not None else value
            for value, is_json in zip(row, nested, strict=True)
        ]
        for row in rows
    )
