"""Rows of text on their way out: keep them on disk, and sort them, however many there are."""

import heapq
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import cache, lru_cache
from itertools import chain, islice, repeat
from operator import itemgetter
from typing import IO, Any, NamedTuple

from mrcore import MISSING, Number, decode, encode, number
from mrcore.model import wire
from mrcore.model.numbers import quantity
from mrcore.model.order_tokens import number_tokens, order_token

Cells = Sequence[str]

_MEMORY = 256 << 20
_LINES_PER_BLOCK = 500
_MOST_KEYS_CACHED = 1 << 14
_LONGEST_CACHED = 500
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


def sorted_rows(rows: Iterable[tuple[str, Cells]], reverse: bool = False) -> Iterator[list[str]]:
    """Sort pairs of a text and a row by the text, and yield the rows. Ties keep their order.

    Numbers and durations come first, then timestamps, other text and missing values.
    """
    remaining = iter(rows)
    batches = iter(lambda: list(islice(remaining, _LINES_PER_BLOCK)), [])
    keyed = (
        _with_keys([text for text, _ in batch], ["\t".join(row) for _, row in batch], reverse)
        for batch in batches
    )
    return wire.rows_of(sorted_blocks(keyed))


class SortKeys(NamedTuple):
    """Puts a sort key before each line of a block, in any process, for `sorted_blocks`.

    The key is made from the field at `column` or, where that is empty, from the one at `fallback`.
    The last `extra` fields are dropped.
    """

    column: int
    fallback: int
    extra: int
    reverse: bool

    def prefixed(self, block: bytes) -> bytes:
        """Return the lines of a block, each after its key."""
        lines = wire.split_lines(block)
        column, fallback, extra = self.column, self.fallback, self.extra
        if not lines:
            return b""
        pieces = list(map(str.rsplit, lines, repeat("\t"), repeat(extra))) if extra else []
        if extra and column == lines[0].count("\t"):
            texts = list(map(itemgetter(-1), pieces))
        else:
            texts = [line.split("\t", column + 1)[column] for line in lines]
        if fallback != column and "" in texts:
            pairs = zip(texts, lines, strict=True)
            texts = [text or line.split("\t")[fallback] for text, line in pairs]
        if extra:
            lines = list(map(itemgetter(0), pieces))
        return _with_keys(texts, lines, self.reverse)


def _with_keys(texts: Sequence[str], lines: Sequence[str], reverse: bool) -> bytes:
    """Return lines as a `%` template. Each starts with its key, and a gap for its position."""
    if "%" in "".join(lines):
        lines = [line.replace("%", "%%") for line in lines]
    keyed = map("%012d\t".join, zip(_sort_keys(texts, reverse), lines, strict=True))
    return encode("\n".join([*keyed, ""]))


def _sort_keys(texts: Sequence[str], reverse: bool) -> list[str]:
    """Do as `_sort_key` for a column. Plain numbers, such as exact times, are done at once."""
    pairs = zip(texts, number_tokens(texts, reverse), strict=True)
    return ["a" + token if token else _sort_key(text, reverse) for text, token in pairs]


def _sort_key(text: str, reverse: bool) -> str:
    """Return a text whose bytes sort as the value does."""
    make = _cached_key if len(text) <= _LONGEST_CACHED else _make_key
    return make(text, reverse)


def _make_key(text: str, reverse: bool) -> str:
    if (value := as_quantity(text)) is not None:
        rank = "a"
    elif (value := as_time(text)) is not None:
        rank = "b"
    else:
        rank = "d" if text in MISSING else "c"
    return rank + order_token(text if value is None else value, reverse)


_cached_key = lru_cache(maxsize=_MOST_KEYS_CACHED)(_make_key)


def sorted_blocks(keyed: Iterable[bytes], limit: int | None = None) -> Iterator[bytes]:
    """Sort the output of `SortKeys`, cut anywhere, and yield blocks of lines without the keys.

    Ties keep their order. With a `limit`, the lines after so many may be left out.
    """
    from mrcore.seams import sorted_lines

    blocks = _numbered(keyed)
    if limit is not None and limit <= _MOST_ROWS_HELD:
        lines = chain.from_iterable(block.split(b"\n")[:-1] for block in blocks)
        blocks = (line + b"\n" for line in heapq.nsmallest(limit, lines))
    else:
        blocks = sorted_lines(blocks, _MEMORY)
    for block in blocks:
        yield re.sub(rb"\n[^\t]*\t", b"\n", b"\n" + block)[1:]


def _numbered(keyed: Iterable[bytes]) -> Iterator[bytes]:
    """Fill in the position of each line, which the process that made its key could not know."""
    start = 0
    for block in wire.whole_lines(keyed):
        end = start + block.count(b"\n")
        yield block % tuple(range(start, end))
        start = end
