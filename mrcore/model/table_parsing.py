"""The block parser of tables, whose lines are cells between delimiters."""

import csv
from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

from mrcore.model import wire
from mrcore.model.block_parsing import count_lines


class Table(NamedTuple):
    """How an importer reads the lines that come next: each is a row of `width` cells."""

    delimiter: str
    width: int
    # The position of each field's cell. With -1 the table lacks the field, which is then empty.
    sources: Sequence[int]
    # Whether cells may be quoted, as in RFC 4180.
    quoted: bool = False
    # A row that is no record if it comes again.
    header: Sequence[str] | None = None
    # A block with one of these is left to the importer. Every line has a LF on both sides.
    unless: Sequence[bytes] = ()


class TableParser:
    """Cuts a whole block into cells, or declines it. No cell that it takes needs escaping.

    `table_for` is the importer's method of that name. It is asked for each block, since a header
    may change how the lines below it are read.
    """

    def __init__(self, table_for: Callable[[bytes], Table | None], wanted: Sequence[int]) -> None:
        self._table_for = table_for
        self._wanted = wanted

    def __call__(self, block: bytes) -> list[list[str]] | None:
        table = self._table_for(block)
        if table is None or _has_odd_text(block, table):
            return None
        text, lines = wire.decode(block), count_lines(block)
        if table.quoted and '"' in text:
            cells = _quoted_cells(text, table.delimiter, lines)
        else:
            cells = _cells(text, table.delimiter)
        step = table.width + 1
        if len(cells) != lines * step or cells[table.width :: step].count("\n") != lines:
            return None
        if not _are_records(cells, table):
            return None
        sources = (table.sources[position] for position in self._wanted)
        return [cells[source::step] if source >= 0 else [""] * lines for source in sources]


def _has_odd_text(block: bytes, table: Table) -> bool:
    if b"\r" in block or b"\0" in block or (table.delimiter != "\t" and b"\t" in block):
        return True
    # One byte is found much faster than two.
    possible = [odd for odd in table.unless if all(byte in block for byte in odd)]
    return any(odd in b"\n" + block for odd in possible)


def _cells(text: str, delimiter: str) -> list[str]:
    """Return the cells of all lines, with a LF as one more cell after those of each line."""
    cells = text.replace("\n", f"{delimiter}\n{delimiter}").split(delimiter)
    cells.pop()
    return cells


def _quoted_cells(text: str, delimiter: str, lines: int) -> list[str]:
    """Return what `_cells` does for lines with quotes. Return none if a cell needs escaping."""
    pieces = text.split('"')
    if delimiter == "\t" and "\t" in "".join(pieces[1::2]):
        return []
    # Here each quoted cell is a single quote.
    outside = '"'.join(pieces[::2])
    if outside.count("\n") != lines:
        return []
    outside = outside.replace(delimiter, "\0").replace("\n", "\0\n\0")
    quoted = len(pieces) // 2
    if f"\0{outside}".count('\0"') == quoted == outside.count('"\0'):
        pieces[::2] = outside.split('"')
        return "".join(pieces).split("\0")[:-1]
    # A quote is doubled, or stands within a cell.
    try:
        rows = list(csv.reader(text.split("\n")[:-1], delimiter=delimiter, strict=True))
    except csv.Error:
        return []
    for row in rows:
        row.append("\n")
    cells = list(chain.from_iterable(rows))
    return [] if delimiter == "\t" and "\t" in "".join(cells) else cells


def _are_records(cells: list[str], table: Table) -> bool:
    """Tell whether no row is blank, or the header again. The first cells usually show that."""
    step = table.width + 1
    first = cells[::step]
    if all(map(str.strip, first)) and not (table.header and table.header[0] in first):
        return True
    rows = (cells[start : start + table.width] for start in range(0, len(cells), step))
    return all("".join(row).strip() and row != table.header for row in rows)
