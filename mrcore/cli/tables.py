"""Tables and bar charts that stream. Cells are only ever text: nothing in them is markup."""

import os
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from typing import IO

from mrcore import wire
from mrcore.errors import printable
from mrcore.numbers import Number, number
from mrcore.records import MISSING

Cells = Sequence[str]

_MEASURED_ROWS = 1000
_GAP = "  "
_NARROWEST = 4
# In a pipe nothing is cut, but one long cell should not pad every row.
_WIDEST_PADDING = 100
_EIGHTHS = " ▏▎▍▌▋▊▉"


def as_number(text: str) -> Number | None:
    try:
        return number(text)
    except ValueError:
        return None


def is_numeric(column: Iterable[str]) -> bool:
    present = [text for text in column if text not in MISSING]
    return bool(present) and all(as_number(text) is not None for text in present)


def spooled_rows(spool: IO[bytes]) -> Iterator[list[str]]:
    spool.seek(0)
    return (wire.decode(line[:-1]).split("\t") for line in spool)


def _screen_width() -> int:
    return (os.get_terminal_size().columns if sys.stdout.isatty() else 0) or 80


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _cut(text: str, width: int) -> str:
    from rich.cells import set_cell_size

    return set_cell_size(text, width - 1) + "…"


def _print(line: str, style: str = "") -> None:
    if style and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        line = f"\x1b[{style}m{line}\x1b[0m"
    sys.stdout.buffer.write(f"{line}\n".encode(sys.stdout.encoding, "replace"))


class _Columns:
    """Widths taken from the first rows. In a terminal the widest text is cut; numbers never are."""

    def __init__(self, names: Cells, sample: Sequence[Cells], reserved: int, wrap: bool) -> None:
        columns = [[row[i] for row in sample] for i in range(len(names))]
        self.numeric = [is_numeric(column) for column in columns]
        self.widths = [
            min(_WIDEST_PADDING, max(_width(printable(text)) for text in [name, *column]))
            for name, column in zip(names, columns, strict=True)
        ]
        self.cuts = sys.stdout.isatty()
        room = _screen_width() - reserved - len(_GAP) * (len(names) - 1)
        flexible = [i for i, numeric in enumerate(self.numeric) if not numeric]
        flexible = flexible[-1:] if wrap else flexible
        while self.cuts and flexible and sum(self.widths) > room:
            widest = max(flexible, key=self.widths.__getitem__)
            if self.widths[widest] <= _NARROWEST:
                break
            self.widths[widest] -= 1
        self.spare = room + reserved - sum(self.widths)
        if self.cuts and flexible and not reserved and flexible[-1] == len(names) - 1:
            self.widths[-1] += max(0, self.spare)

    def line(self, row: Cells) -> str:
        cells = []
        for raw, width, numeric in zip(row, self.widths, self.numeric, strict=True):
            text = printable(raw)
            if self.cuts and _width(text) > width and as_number(text) is None:
                text = _cut(text, width)
            padding = " " * (width - _width(text))
            cells.append(padding + text if numeric else text + padding)
        return _GAP.join(cells)


def print_table(names: Cells, rows: Iterable[Cells], *, wrap: bool = False) -> None:
    """With `wrap`, the last column goes on in further lines where others would be cut."""
    remaining = iter(rows)
    sample = list(islice(remaining, _MEASURED_ROWS))
    columns = _Columns(names, sample, 0, wrap)
    sys.stdout.flush()
    _print(columns.line(names).rstrip(), "1")
    for *first, last in chain(sample, remaining):
        pieces = textwrap.wrap(last, columns.widths[-1]) if wrap and columns.cuts else None
        for piece in pieces or [last]:
            _print(columns.line([*first, piece]).rstrip())
            first = [""] * len(first)
    sys.stdout.flush()


def print_chart(names: Cells, spool: IO[bytes], value: int) -> None:
    """The table, with a bar for field `value` after each row. A negative one is shaded."""
    sizes = (abs(Decimal(as_number(row[value]) or 0)) for row in spooled_rows(spool))
    longest = Decimal(max(sizes, default=0) or 1)
    sample = list(islice(spooled_rows(spool), _MEASURED_ROWS))
    least = _screen_width() // 3
    columns = _Columns(names, sample, least, wrap=False)
    room = max(least, columns.spare) - len(_GAP)
    _print(columns.line(names).rstrip(), "1")
    for row in spooled_rows(spool):
        size = Decimal(as_number(row[value]) or 0)
        full, eighths = divmod(max(round(abs(size) / longest * room * 8), size != 0), 8)
        bar = "░" * max(full, 1) if size < 0 else "█" * full + _EIGHTHS[eighths]
        _print(f"{columns.line(row)}{_GAP}{bar}".rstrip())
