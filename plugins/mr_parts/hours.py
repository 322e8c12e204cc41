"""Find the stretches of a block whose records lie in one hour, without splitting its lines.

Most logs are nearly in order, so a block has few. The time index and partitions by time then take
work for each hour, where they would for each record.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import attrs

from mrcore import decode
from mrcore.model.timestamps import Clock, find_clock

# With more than this, a block is too far from sorted to gain anything.
_MOST_STRETCHES = 64


class Stretch(NamedTuple):
    """Holds consecutive lines whose timestamps differ only in their minutes and seconds."""

    lines: bytes
    # That of the hour's first second, and where its minutes and seconds stand.
    timestamp: str
    clock: Clock


@attrs.frozen
class HourlySeconds:
    """A span's `seconds`, with what an encoding needs to compute them from its own columns."""

    by_record: Callable[[], list[str]]
    # The column of the timestamps.
    column: int
    # From the timestamp of an hour's first second to that second, or None if it is irregular.
    hour_start: Callable[[str, Clock], int | None]

    def __call__(self) -> list[str]:
        return self.by_record()


def stretches_of(block: bytes, column: int) -> list[Stretch] | None:
    """Divide a block of TSV by the timestamps in a column, or return None if it cannot be.

    Every line must have the same number of fields.
    """
    cells = block[: block.find(b"\n")].split(b"\t", column + 1)
    clock = find_clock(decode(cells[column])) if len(cells) > column else None
    if clock is None:
        return None
    same_hour = _same_hour_pattern(column, clock, is_last=len(cells) == column + 1)
    stretches: list[Stretch] = []
    position = 0
    while position < len(block):
        match = same_hour.match(block, position)
        if match is None or len(stretches) == _MOST_STRETCHES:
            return None
        timestamp = decode(match[1]) + clock.text("00:00", "0") + decode(match[2])
        stretches.append(Stretch(match[0], timestamp, clock))
        position = match.end()
    return stretches


@lru_cache(maxsize=16)
def _same_hour_pattern(column: int, clock: Clock, is_last: bool) -> re.Pattern[bytes]:
    """Match a line, and all that follow it with the same text around their clocks."""
    # Written out, this is three times as fast as a group with a count.
    before = r"[^\t]*\t" * column
    minutes_and_seconds = "[0-5][0-9]:[0-5][0-9]"
    if clock.point:
        digits = clock.end - clock.seconds_end - 1
        minutes_and_seconds += f"{re.escape(clock.point)}[0-9]{{{digits}}}"
    after = r"\n" if is_last else r"\t.*\n"
    first = f"{before}([ -~]{{{clock.start}}}){minutes_and_seconds}([ -~]*){after}"
    return re.compile(rf"{first}(?:{before}\1{minutes_and_seconds}\2{after})*".encode())
