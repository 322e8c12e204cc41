"""Records for the eye: in columns, or stacked where they are too wide for that."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, BinaryIO

from mr_explore.grid import (
    GAP,
    MEASURED_ROWS,
    Grid,
    Screen,
    cut,
    decimals_for,
    left_out_note,
    rounded,
    width_of,
)
from mr_explore.rows import Cells
from mrcore import Column, Exporter, printable
from mrcore.model import true_text, wire


class Table(Exporter):
    """Aligned columns. A terminal gets them fitted to its width, and long fractions rounded.

    Example: mr summarize -i logs --by status --as table
    """

    name = "table"
    for_terminal = True

    # Whether numbers are rounded in a pipe too.
    always_rounds = False
    # More records than this, if too wide, lose columns and are not stacked.
    most_stacked: int | None = None
    # A column that is not to be lost, besides the first.
    kept = ""

    def write(
        self, columns: Sequence[Column], rows: Iterable[Sequence[Any]], stream: BinaryIO
    ) -> None:
        names = [column.name for column in columns]
        screen = Screen(stream)
        remaining = iter(rows)
        page = list(islice(remaining, MEASURED_ROWS))
        grid = Grid(names, page, screen.is_terminal or self.always_rounds)
        if not screen.is_terminal:
            screen.print(grid.header().rstrip())
            for row in chain(page, remaining):
                screen.print(grid.line(row).rstrip())
        elif (
            page
            and not grid.can_fit(screen.width)
            and len(page) <= (self.most_stacked or len(page))
        ):
            _stack(names, chain(page, remaining), screen)
        else:
            _fit(names, chain(page, remaining), screen, self.kept)
        stream.flush()

    def _write_blocks(
        self, names: Cells, blocks: Iterable[bytes], types: Mapping[str, str], stream: BinaryIO
    ) -> None:
        """Do as `write` for blocks of marked TSV lines."""
        screen, remaining = Screen(stream), iter(blocks)
        if screen.is_terminal:
            self.write([Column(name) for name in names], _true_rows(remaining), stream)
            return
        first, lines = [], 0
        for block in remaining:
            first.append(block)
            lines += block.count(b"\n")
            if lines >= MEASURED_ROWS:
                break
        grid = Grid(names, list(islice(_true_rows(first), MEASURED_ROWS)), self.always_rounds)
        screen.print(grid.header().rstrip())
        for block in wire.small_blocks(chain(first, remaining)):
            screen.write(grid.lines(block))


def _true_rows(blocks: Iterable[bytes]) -> Iterator[list[str]]:
    return true_text.converted(wire.rows_of(blocks), true_text.unmark)


def _fit(names: Cells, rows: Iterable[Cells], screen: Screen, kept: str) -> None:
    """Print a table that fits the screen, a page at a time, with a new header if columns move."""
    from mrcore.cli.commanding import reporter
    from mrcore.wording import has_option

    needed = (0, names.index(kept) if kept in names else 0)
    header, left_out = "", dict[str, None]()
    while (page := list(islice(rows, MEASURED_ROWS))) or not header:
        grid = Grid(names, page, rounds=True)
        left_out |= dict.fromkeys(grid.fit(screen.width, needed))
        if header != grid.header() + GAP:
            header = grid.header() + GAP
            screen.print(screen.bold(header.rstrip()))
        for row in page:
            screen.print(grid.line(row).rstrip())
    if left_out:
        screen.stream.flush()
        if has_option("--fields"):
            advice = "Choose with --fields, or use --as csv."
        else:
            advice = "To see them all, send the output to a pipe or a file."
        reporter().note(left_out_note(list(left_out), advice))


def _stack(names: Cells, rows: Iterable[Cells], screen: Screen) -> None:
    """Print each record as a block, with a line for each field."""
    from rich.cells import chop_cells

    labels = [printable(name) for name in names]
    indent = min(max(map(width_of, labels)), screen.width // 2)
    labels = [cut(label, indent) if width_of(label) > indent else label for label in labels]
    room = max(screen.width - indent - len(GAP), 2)
    for count, row in enumerate(rows):
        if count:
            screen.print("")
        for label, text in zip(labels, row, strict=True):
            start = screen.bold(label) + " " * (indent - width_of(label))
            for piece in chop_cells(printable(rounded(text, decimals_for([text]))), room) or [""]:
                screen.print(f"{start}{GAP}{piece}".rstrip())
                start = " " * indent
