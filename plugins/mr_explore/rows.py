"""Rows of text on their way out: keep them on disk, and sort them, however many there are."""

import heapq
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import cache, lru_cache
from itertools import islice
from typing import IO, Any

from mrcore import MISSING, Number, decode, encode, number
from mrcore.model.numbers import quantity

Cells = Sequence[str]

_MEMORY = 256 << 20
_LINES_PER_BLOCK = 500
_MOST_KEYS_CACHED = 1 << 14
# A larger --limit is sorted on disk.
_MOST_ROWS_HELD = 100_000
_TIME_OF_DAY = r"[0-9]:[0-9]{2}(?::[0-9]{2})*(?:[.,]([0-9]{1,9}))?"


class _Spool:
    """Reads rows back from a temporary file, from its start each time."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def __iter__(self) -> Iterator[list[str]]:
        self.file.seek(0)
        return (decode(line[:-1]).split("\t") for line in self.file)


@contextmanager
def spooled(rows: Iterable[Cells]) -> Iterator[Iterable[Cells]]:
    """Write rows to disk, so that they can be read several times, one time after the other."""
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.writelines(encode("\t".join(row) + "\n") for row in rows)
        yield _Spool(file)


def as_number(text: str) -> Number | None:
    """Return the number that a text holds, or None."""
    try:
        return number(text)
    except ValueError:
        return None


def as_quantity(text: str) -> Number | None:
    """Return the number that a text holds, or the seconds of a duration such as 20ms, or None."""
    try:
        return quantity(text)
    except ValueError:
        return None


def as_time(text: str) -> Number | None:
    """Return the seconds of a timestamp that has a time of day, or None for any other text."""
    clock = re.search(_TIME_OF_DAY, text[:64])
    if not clock:
        return None
    try:
        seconds: int = _timestamp_parser().parse(text[:64])
    except (ValueError, OverflowError):
        return None
    return seconds + Decimal(f"0.{clock[1] or 0}")


@cache
def _timestamp_parser() -> Any:
    from mr_fields import timestamp_seconds
    from mrcore.model.timestamps import TimestampParser

    return TimestampParser(timestamp_seconds)


def sorted_rows(
    rows: Iterable[tuple[str, Cells]], reverse: bool = False, limit: int | None = None
) -> Iterator[list[str]]:
    """Sort pairs of a text and a row by the text, and yield the rows. Ties keep their order.

    Numbers and durations come first, then timestamps, other text and missing values. With a
    `limit`, those that come after so many may be left out.
    """
    from mrcore.seams import order_token, sorted_lines

    @lru_cache(maxsize=_MOST_KEYS_CACHED)
    def key_of(text: str) -> str:
        if (value := as_quantity(text)) is not None:
            rank = "a"
        elif (value := as_time(text)) is not None:
            rank = "b"
        else:
            rank = "d" if text in MISSING else "c"
        return rank + order_token(text if value is None else value, reverse)

    if limit is not None and limit <= _MOST_ROWS_HELD:
        for _, row in heapq.nsmallest(limit, rows, key=lambda pair: key_of(pair[0])):
            yield list(row)
        return
    lines = (
        "\t".join([f"{key_of(text)}{position:012}", *row]) + "\n"
        for position, (text, row) in enumerate(rows)
    )
    blocks = iter(lambda: encode("".join(islice(lines, _LINES_PER_BLOCK))), b"")
    for block in sorted_lines(blocks, _MEMORY):
        yield from (text.split("\t")[1:] for text in decode(block).split("\n")[:-1])
