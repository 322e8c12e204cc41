"""Bar charts: a table with a bar after each row."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import islice

from mr_explore.grid import GAP, MEASURED_ROWS, Grid, Screen, is_numeric, left_out_note
from mr_explore.rows import Cells, as_number
from mrcore import MISSING, MRError, printable

_EIGHTHS = " ▏▎▍▌▋▊▉"


def first_numeric(names: Cells, rows: Iterable[Cells], candidates: Sequence[int]) -> int:
    """Return the position of the first of the candidate columns that holds numbers."""
    sample = list(islice(rows, MEASURED_ROWS))
    for i in candidates:
        if not sample or is_numeric(row[i] for row in sample):
            return i
    for i in candidates:  # The first thousand periods may all be empty.
        if is_numeric(islice((row[i] for row in rows if row[i] not in MISSING), MEASURED_ROWS)):
            return i
    raise MRError(f"there is nothing to chart: no numbers follow the field {names[0]!r}")


def draw_chart(
    names: Cells, rows: Iterable[Cells], value: int, screen: Screen, *, for_reading: bool = False
) -> None:
    """Print the rows, each with a bar for its column `value`. A negative bar is shaded.

    `rows` is read several times. `for_reading` rounds numbers in a pipe too, and names the field
    above its bars.
    """
    from mrcore.cli.commanding import reporter

    longest = max((_size(row[value]).copy_abs() for row in rows), default=0) or Decimal(1)
    grid = Grid(names, _widest_sample(rows), screen.is_terminal or for_reading)
    least, left_out = screen.width // 3, []
    if screen.is_terminal:
        # Short bars are better than fewer columns.
        least = least if grid.can_fit(screen.width - least) else screen.width // 6
        left_out = grid.fit(screen.width - least, needed=(0, value))
    elif for_reading:
        least = screen.width // 6
    room = max(least, screen.width - grid.width) - len(GAP)
    title = printable(names[value])[:room] if for_reading and len(grid.columns) > 2 else ""
    screen.print(screen.bold(f"{grid.header()}{GAP}{title}".rstrip()))
    for row in rows:
        size = _size(row[value])
        full, eighths = divmod(max(round(abs(size) / longest * room * 8), size != 0), 8)
        bar = "░" * max(full, 1) if size < 0 else "█" * full + _EIGHTHS[eighths]
        screen.print(f"{grid.line(row)}{GAP}{bar}".rstrip())
    screen.stream.flush()
    if left_out:
        reporter().note(left_out_note(left_out, "Leave out --chart to see them."))


def _size(text: str) -> Decimal:
    return Decimal(as_number(text) or 0)


def _widest_sample(rows: Iterable[Cells]) -> list[Cells]:
    """Return the first rows, and each later one with a longer cell, so that the bars line up."""
    sample: list[Cells] = []
    lengths: dict[int, int] = {}
    for row in rows:
        longer = {i: len(text) for i, text in enumerate(row) if len(text) > lengths.get(i, 0)}
        if longer or len(sample) < MEASURED_ROWS:
            sample.append(row)
            lengths |= longer
    return sample
