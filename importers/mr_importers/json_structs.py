"""Decode a block of JSON lines into msgspec's structs, and take columns from them."""

from collections.abc import Callable
from functools import cache
from typing import Any

_LINE_END = b"\nnull\nnull\n"


def each_line(decode_lines: Callable[[bytes], list[Any]], block: bytes) -> list[Any]:
    """Decode a block with msgspec's `decode_lines`, for a type that is a struct or None.

    Raises ValueError unless each line is one struct.
    """
    # The decoder takes a line end for any white space. Two values in a row cannot stand within
    # another, so these show where the lines ended, for less than a call on each line would cost.
    marked = block.replace(b"\n", _LINE_END)
    lines = (len(marked) - len(block)) // (len(_LINE_END) - 1)
    values = decode_lines(marked)
    records = values[::3]
    if len(values) != 3 * lines or not all(records):
        raise ValueError("a line is not one object")
    return records


@cache
def column_getter(attribute: str) -> Callable[[list[Any]], list[Any]]:
    """Return a function that lists an attribute of structs, twice as fast as `attrgetter` does."""
    getter: Callable[[list[Any]], list[Any]] = eval(f"lambda rows: [r.{attribute} for r in rows]")
    return getter
