"""The columns of a table: their widths and rounding, and which of them fit."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from mr_explore.cells import Cells, as_number, cut, decimals_for, is_numeric, rounded, width_of
from mrcore import MISSING, printable

GAP = "  "
MEASURED_ROWS = 1000

# In a pipe nothing is cut, but one long cell should not pad every row.
_WIDEST_PADDING = 100
# Up to the width of a time stamp, a cell is of no use unless it is whole.
_WIDEST_WHOLE = 26
_NARROWEST_CUT = 18
# The same goes for an IPv6 address, a stamp with a fraction or a UUID.
_IDENTIFIER = "[0-9A-Fa-fTZ:.+-]{0,40}"
_MOST_NAMED = 6


@dataclass
class _Column:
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
        width = min(_WIDEST_PADDING, max(width_of(printable(text)) for text in shown))
        whole = (
            numeric or width <= _WIDEST_WHOLE or all(re.fullmatch(_IDENTIFIER, c) for c in cells)
        )
        narrowest = width if whole else _NARROWEST_CUT
        blank = all(text in MISSING for text in cells)
        return cls(position, name, numeric, decimals, width, narrowest, blank)


class Grid:
    """Columns measured on some rows. Once fitted, long text is cut; numbers never are."""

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
        while self.width > room and (wide := [c for c in self.columns if c.width > c.narrowest]):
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

    def line(self, row: Cells) -> str:
        return GAP.join(self._cell(c, rounded(row[c.position], c.decimals)) for c in self.columns)

    def _cell(self, column: _Column, raw: str) -> str:
        text = printable(raw)
        is_long = width_of(text) > max(column.width, _NARROWEST_CUT)
        if self._cuts and is_long and as_number(text) is None:
            text = cut(text, max(column.width, _NARROWEST_CUT))
        padding = " " * (column.width - width_of(text))
        return padding + text if column.numeric else text + padding


def left_out_note(names: Sequence[str], advice: str) -> str:
    listed = ", ".join(printable(name, 40) for name in names[:_MOST_NAMED])
    others = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    return f"no room for {listed}{others}.\n{advice}"
