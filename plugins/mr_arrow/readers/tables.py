"""CSV: find every delimiter and quote of a block at once, and take the wanted cells."""

from array import array
from collections.abc import Iterator, Sequence

from mr_arrow.readers.table_blocks import Table, can_be_cut
from mr_arrow.readers.tsv import Cutter
from mr_arrow.vectors import (
    Array,
    Columns,
    bytes_of,
    call,
    cut,
    flags,
    keep,
    kernels,
    number,
    numbers,
    octets,
    one_value,
    pa,
    take,
)
from mrcore import encode
from mrcore.seams import Batch, Layout, Split, Task

_QUOTE = number(ord('"'), "B")
# From an opening quote to the byte before it, and from a closing one to the byte after.
_OUTWARDS = array("i", [-1, 1])
_AT_QUOTE = kernels.MatchSubstringOptions(b'"')
_UNDOUBLE = kernels.ReplaceSubstringOptions(b'""', b'"')
_LOWEST_SOLID, _ABOVE_SOLID = one_value(b"!")[0], one_value(b"\x7f")[0]


def read(
    splits: Sequence[Split], layout: Layout, wanted: Sequence[int], task: Task
) -> Iterator[Columns | Batch]:
    for split in splits:
        for text in split.texts(layout, task):
            table = Table(text, layout, split.source, task)
            yield from table.read(_RowCutter(layout.columns, wanted, table.delimiter).columns)


class _RowCutter:
    """Cuts the wanted columns from blocks of a table whose columns have these names."""

    def __init__(self, names: Sequence[str], wanted: Sequence[int], delimiter: str) -> None:
        self.names = names
        self.wanted = wanted
        separator = encode(delimiter)
        self.cutter = Cutter(len(names), separator)
        self.separator = separator
        self._separator_scalar = number(separator[0], "B")
        self._is_border = flags(byte in b'"\n' + separator for byte in range(256))

    def _separators(self, block: bytes, data: Array) -> tuple[Array, bytes, int] | None:
        """Find the separators outside quotes: their places, and their characters.

        The third item is the number of lines. Return None unless quotes only open and close cells,
        or are doubled within them.
        """
        # To make all three one character is quicker than to compare each byte with three.
        alike = block.replace(b"\n", self.separator).replace(b'"', self.separator)
        places = self.cutter.positions.of(call("equal", octets(alike), self._separator_scalar))
        marks = take(data, places)
        characters = bytes_of(marks)
        lines = characters.count(b"\n")
        if b'"' not in characters:
            return places, characters, lines
        # The byte before each quote that opens, and the byte after each that closes.
        is_quote = call("equal", marks, _QUOTE)
        quotes = keep(places, is_quote)
        outwards = numbers(_OUTWARDS * (len(quotes) // 2 + 1), "i").slice(0, len(quotes))
        beside = call("add", quotes, outwards)
        beside = beside.slice(1) if block.startswith(b'"') else beside
        if take(self._is_border, take(data, beside)).false_count:
            return None
        separates = _outside(is_quote)
        return keep(places, separates), bytes_of(keep(marks, separates)), lines

    def columns(self, block: bytes) -> Columns | None:
        """Return the wanted columns, or None if a row is odd or the block may start in a cell."""
        if not can_be_cut(block) or block[0] > 127:
            return None
        data = octets(block)
        found = self._separators(block, data)
        if not found:
            return None
        places, separators, lines = found
        borders = self.cutter.borders(places, separators)
        if not borders or len(places) != lines * len(self.names):
            return None
        columns = [_unquoted(self.cutter.column(data, borders, each)) for each in self.wanted]
        is_solid = self._is_solid(columns[0], self.wanted[0])
        for position in dict.fromkeys([0, *self.wanted[1:]]):
            if is_solid.false_count:
                column = _unquoted(self.cutter.column(data, borders, position))
                is_solid = call("or", is_solid, self._is_solid(column, position))
        return None if is_solid.false_count else columns

    def _is_solid(self, cells: Array, position: int) -> Array:
        """Return where a cell shows that its row is neither blank nor the header again."""
        visible = call(
            "and", call("greater_equal", cells, _LOWEST_SOLID), call("less", cells, _ABOVE_SOLID)
        )
        name = encode(self.names[position])
        if name not in cells.buffers()[2].to_pybytes():
            return visible
        return call("and", visible, call("not_equal", cells, one_value(name)[0]))


def _outside(is_quote: Array) -> Array:
    """Return where a mark is no quote, and has an even number of quotes before it."""
    bitmap = is_quote.buffers()[1]
    everywhere = (1 << 8 * len(bitmap)) - 1
    quotes = inside = int.from_bytes(bitmap, "little")
    # Each step doubles the number of earlier bits whose parity a bit holds.
    for step in range(len(is_quote).bit_length()):
        inside ^= inside << (1 << step) & everywhere
    outside = (everywhere ^ (inside | quotes)).to_bytes(len(bitmap), "little")
    return pa.Array.from_buffers(pa.bool_(), len(is_quote), [None, pa.py_buffer(outside)])


def _unquoted(cells: Array) -> Array:
    if b'"' not in cells.buffers()[2].to_pybytes():
        return cells
    inner = call("replace_substring", cut(cells, 1, -1), options=_UNDOUBLE)
    return call("if_else", call("starts_with", cells, options=_AT_QUOTE), inner, cells)
