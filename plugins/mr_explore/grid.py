"""Lay rows out as a table: round numbers, measure columns, and fit them to the screen."""

import os
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import BinaryIO

from mr_explore.rows import Cells, as_number
from mrcore import MISSING, printable
from mrcore.model import true_text, wire

GAP = "  "
MEASURED_ROWS = 1000

# In a pipe nothing is cut, but one long cell should not pad every row.
_WIDEST_PADDING = 100
# Up to the width of a timestamp, a cell is of no use unless it is whole.
_WIDEST_WHOLE = 26
_NARROWEST_CUT = 18
# The same goes for an IPv6 address, a timestamp with a fraction or a UUID.
_IDENTIFIER = "[0-9A-Fa-fTZ:.+-]{0,40}"
_MOST_NAMED = 6
# More digits than anything is logged with: what a division or a binary float leaves.
_LONG_FRACTION = r"-?(?=(?:0\.0*)?[1-9][0-9.]{10})[0-9]+\.[0-9]{4,}"
_FEWEST_DECIMALS = 2
_DIGITS = 4
_PRINTABLE_LINES = b"\t\n" + bytes(range(ord(" "), ord("~") + 1))


class Screen:
    """Prints lines to a terminal, where a table must fit, or to a pipe, where nothing is cut."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        self.is_terminal = stream.isatty()
        self.width = 80
        if self.is_terminal:
            self.width = os.get_terminal_size(stream.fileno()).columns or 80
        self._has_bold = self.is_terminal and not os.environ.get("NO_COLOR")

    def bold(self, text: str) -> str:
        return f"\x1b[1m{text}\x1b[0m" if self._has_bold else text

    def print(self, line: str) -> None:
        self.write(f"{line}\n")

    def write(self, text: str) -> None:
        self.stream.write(text.encode(sys.stdout.encoding or "utf-8", "replace"))


def is_numeric(column: Iterable[str]) -> bool:
    """Tell whether a column has values, and all of them are numbers."""
    present = [text for text in column if text not in MISSING]
    return bool(present) and all(as_number(text) is not None for text in present)


def decimals_for(column: Cells) -> int | None:
    """Return how many decimals to round a column to, or None if it needs no rounding."""
    if not any(re.fullmatch(_LONG_FRACTION, text) for text in column):
        return None
    largest = max(Decimal(as_number(text) or 0).copy_abs() for text in column)
    return max(_FEWEST_DECIMALS, _DIGITS - 1 - max(largest.adjusted(), 0))


def rounded(text: str, decimals: int | None) -> str:
    if decimals is None or (value := as_number(text)) is None or "e" in text.lower():
        return text
    exact = Decimal(value)
    # A rare error must not look like none: a small number keeps two digits.
    return f"{exact:.{max(decimals, 1 - exact.adjusted()) if exact else decimals}f}"


def width_of(text: str) -> int:
    """Return how many cells of a terminal a text takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def cut(text: str, width: int) -> str:
    """Shorten a text to a width, ending it with an ellipsis."""
    from rich.cells import set_cell_size

    return set_cell_size(text, width - 1) + "…"


@dataclass
class _Column:
    """The measurements of one column. It can be narrowed as far as `narrowest`."""

    position: int
    name: str
    numeric: bool
    decimals: int | None
    width: int
    narrowest: int
    is_blank: bool

    @classmethod
    def measured(cls, position: int, name: str, cells: Cells, rounds: bool) -> "_Column":
        numeric = is_numeric(cells)
        decimals = decimals_for(cells) if numeric and rounds else None
        shown = [name, *(rounded(text, decimals) for text in cells)]
        width = min(
            _WIDEST_PADDING, max(width_of(printable(true_text.escaped(text))) for text in shown)
        )
        whole = (
            numeric or width <= _WIDEST_WHOLE or all(re.fullmatch(_IDENTIFIER, c) for c in cells)
        )
        narrowest = width if whole else _NARROWEST_CUT
        blank = all(text in MISSING for text in cells)
        return cls(position, name, numeric, decimals, width, narrowest, blank)


class Grid:
    """Formats rows in columns that are measured on a sample. `fit` cuts text, but no number."""

    def __init__(self, names: Cells, sample: Sequence[Cells], rounds: bool) -> None:
        self.columns = [
            _Column.measured(i, name, [row[i] for row in sample], rounds)
            for i, name in enumerate(names)
        ]
        self._cuts = False

    @property
    def width(self) -> int:
        return sum(column.width + len(GAP) for column in self.columns) - len(GAP)

    def can_fit(self, room: int) -> bool:
        return sum(column.narrowest + len(GAP) for column in self.columns) - len(GAP) <= room

    def fit(self, room: int, needed: Collection[int]) -> list[str]:
        """Narrow the widest text, and leave out what has no room. Return the names left out."""
        self._cuts = True
        kept, used = set(), -len(GAP)
        useful = [c for c in self.columns if c.position in needed or not c.is_blank]
        candidates = self.columns if self.can_fit(room) else useful
        for column in sorted(candidates, key=lambda column: column.position not in needed):
            if column.position in needed or used + len(GAP) + column.narrowest <= room:
                kept.add(column.position)
                used += len(GAP) + column.narrowest
        left_out = [column.name for column in self.columns if column.position not in kept]
        self.columns = [column for column in self.columns if column.position in kept]
        while self.width > room:
            wide = [column for column in self.columns if column.width > column.narrowest]
            if not wide:
                break
            max(wide, key=lambda column: column.width).width -= 1
        if (
            self.columns
            and not self.columns[-1].numeric
            and self.columns[-1].width == _WIDEST_PADDING
        ):
            self.columns[-1].width += max(0, room - self.width)
        return left_out

    def header(self) -> str:
        return GAP.join(self._cell(column, column.name) for column in self.columns)

    @cached_property
    def _template(self) -> str | None:
        """The format of a row of printable ASCII, unless cells are to be rounded."""
        if any(column.decimals is not None for column in self.columns):
            return None
        return GAP.join(f"%{'' if c.numeric else '-'}{c.width}s" for c in self.columns)

    def line(self, row: Cells) -> str:
        if not self._cuts and self._template:
            line = self._template % tuple(row)
            if line.isascii() and line.isprintable():
                return line
        return GAP.join(self._cell(c, rounded(row[c.position], c.decimals)) for c in self.columns)

    def lines(self, block: bytes) -> str:
        """Return what `line` gives for each of a block of marked TSV lines, stripped and ended."""
        template, width = self._template, len(self.columns)
        if template and not self._cuts and not block.translate(None, _PRINTABLE_LINES):
            cells = wire.cells_of(block.decode())
            # The last column's padding would only be stripped again.
            template = re.sub(r"%-[0-9]+s$", "%s", template) + "\n"
            text = template * (len(cells) // width) % tuple(cells)
            if all(last and last[-1] != " " for last in cells[width - 1 :: width]):
                return text
            return "\n".join([line.rstrip() for line in text.split("\n")])
        rows = true_text.converted(wire.rows_of([block]), true_text.unmark)
        return "".join([self.line(row).rstrip() + "\n" for row in rows])

    def _cell(self, column: _Column, raw: str) -> str:
        text = printable(true_text.escaped(raw))
        is_long = width_of(text) > max(column.width, _NARROWEST_CUT)
        if self._cuts and is_long and as_number(text) is None:
            text = cut(text, max(column.width, _NARROWEST_CUT))
        padding = " " * (column.width - width_of(text))
        return padding + text if column.numeric else text + padding


def left_out_note(names: Sequence[str], advice: str) -> str:
    """Return the note that names the columns for which there was no room."""
    listed = ", ".join(printable(name, 40) for name in names[:_MOST_NAMED])
    others = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    return f"no room for {listed}{others}.\n{advice}"
