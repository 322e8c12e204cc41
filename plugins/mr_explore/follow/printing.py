"""Print rows a few at a time, so that together they read as one export."""

import contextlib
import io
import sys
from collections.abc import Callable, Sequence

from mr_explore.grid import MEASURED_ROWS, Grid, Screen, left_out_note
from mr_explore.rows import Cells
from mrcore.cli.commanding import reporter


class _StandIn(io.BytesIO):
    """Collects what is meant for stdout, and passes for a terminal if that is one."""

    def __init__(self) -> None:
        super().__init__()
        self._stdout = sys.stdout

    def isatty(self) -> bool:
        return self._stdout.isatty()

    def fileno(self) -> int:
        return self._stdout.fileno()


def captured(function: Callable[[], None]) -> bytes:
    """Return what a function writes to stdout."""
    collected = _StandIn()
    with contextlib.redirect_stdout(io.TextIOWrapper(collected, sys.stdout.encoding)):
        function()
        return collected.getvalue()


class LinePrinter:
    """Prints with an exporter that writes a line for each row. A header comes only once."""

    def __init__(self, write: Callable[[Cells, Sequence[Cells]], None]) -> None:
        self._write = write
        self._header: bytes | None = None

    def print(self, names: Cells, rows: Sequence[Cells]) -> None:
        text = captured(lambda: self._write(names, rows))
        if self._header is None:
            self._header = captured(lambda: self._write(names, []))
        else:
            text = text.removeprefix(self._header)
        sys.stdout.buffer.write(text)
        sys.stdout.buffer.flush()


class TablePrinter:
    """Prints a table whose columns are measured on the first rows that come.

    A terminal gets the header again when the columns move.
    """

    def __init__(self, always_rounds: bool) -> None:
        self._always_rounds = always_rounds
        self._measured: list[Cells] = []
        self._grid: Grid | None = None
        self._width = 0
        self._header: str | None = None
        self._left_out: list[str] = []

    def print(self, names: Cells, rows: Sequence[Cells]) -> None:
        screen = Screen(sys.stdout.buffer)
        if self._grid is None or len(self._measured) < MEASURED_ROWS or screen.width != self._width:
            self._measured += rows[: MEASURED_ROWS - len(self._measured)]
            self._width = screen.width
            self._grid = self._measure(names, screen)
        header = self._grid.header()
        if self._header is None or (screen.is_terminal and header != self._header):
            self._header = header
            screen.print(screen.bold(header.rstrip()))
        for row in rows:
            screen.print(self._grid.line(row).rstrip())
        screen.stream.flush()

    def _measure(self, names: Cells, screen: Screen) -> Grid:
        grid = Grid(names, self._measured, screen.is_terminal or self._always_rounds)
        left_out = grid.fit(screen.width, needed=[0]) if screen.is_terminal else []
        if left_out and not self._left_out:
            self._left_out = left_out
            reporter().note(left_out_note(left_out, "To see them all, use --as csv."))
        return grid
