"""Lists and dicts, in formats that have no place for them."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from mrcore import Column, Json

Rows = Iterable[Sequence[Any]]


def flattened(columns: Sequence[Column], rows: Rows) -> Rows:
    """Return the rows, with the values of `Json` columns as JSON text."""
    nested = [column.type is Json for column in columns]
    if not any(nested):
        return rows
    return (
        [flat_json(value) if is_json else value for value, is_json in zip(row, nested, strict=True)]
        for row in rows
    )


def flat_json(value: object) -> str:
    """Return the value of a `Json` column as text, which is empty for a missing one."""
    return "" if value is None else json.dumps(value, ensure_ascii=False)
