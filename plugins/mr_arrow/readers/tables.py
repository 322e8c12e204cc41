"""CSV: find every delimiter and quote of a block at once, and take the wanted cells."""

from collections.abc import Iterator, Sequence

from mr_arrow.readers.table_blocks import Table, can_be_cut
from mr_arrow.readers.tsv import Cutter
from mr_arrow.vectors import (
    ONE,
    Array,
    Columns,
    bytes_of,
    call,
    cast,
    cut,
    flags,
    keep,
    kernels,
    number,
    octets,
    one_value,
    pa,
    take,
)
from mrcore import encode
from mrcore.seams import Batch, Layout, Split, Task

_QUOTE, _LF = (number(byte, "B") for byte in b'"\n')
_ZERO, _ODD = number(0, "i"), number(1, "B")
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
        self.borders = flags(byte in b'"\n' + separator for byte in range(256))

    def _separators(self, block: bytes, data: Array) -> tuple[Array, Array, int] | None:
        """Find the separators outside quotes: the place after each, and their characters.

        The third item is the number of lines. Return None unless quotes only open and close cells,
        or are doubled within them.
        """
        # To make all three one character is quicker than to compare each byte with three.
        alike = block.replace(b'"', self.separator).replace(b"\n", self.separator)
        is_mark = call("equal", octets(alike), number(self.separator[0], "B"))
        ends = self.cutter.positions.after(is_mark)
        marks = take(data, call("subtract", ends, ONE))
        lines, is_quote = call("equal", marks, _LF).true_count, call("equal", marks, _QUOTE)
        if not is_quote.true_count:
            return ends, marks, lines
        # The byte before each quote that opens, and the byte after each that closes.
        after = keep(ends, is_quote)
        opens = call("bit_wise_and", self.cutter.positions.up_to(len(after)), ONE)
        beside = call("max_element_wise", call("subtract", after, call("add", opens, opens)), _ZERO)
        if take(self.borders, take(data, beside)).false_count:
            return None
        quotes_so_far = call("cumulative_sum", cast(is_quote, pa.uint8()))
        is_outside = call("not_equal", call("bit_wise_and", quotes_so_far, _ODD), _ODD)
        separates = call("and_not", is_outside, is_quote)
        return keep(ends, separates), keep(marks, separates), lines

    def columns(self, block: bytes) -> Columns | None:
        """Return the wanted columns, or None if a row is odd or the block may start in a cell."""
        if not can_be_cut(block) or block[0] > 127:
            return None
        data = octets(block)
        found = self._separators(block, data)
        if not found:
            return None
        ends, separators, lines = found
        cells = self.cutter.cells(data, ends, bytes_of(separators))
        if not cells or len(cells) != lines * len(self.names):
            return None
        columns = [_unquoted(self.cutter.column(cells, position)) for position in self.wanted]
        is_solid = self._is_solid(columns[0], self.wanted[0])
        for position in dict.fromkeys([0, *self.wanted[1:]]):
            if is_solid.false_count:
                column = _unquoted(self.cutter.column(cells, position))
                is_solid = call("or", is_solid, self._is_solid(column, position))
        return None if is_solid.false_count else columns

    def _is_solid(self, cells: Array, position: int) -> Array:
        """Return where a cell shows that its row is neither blank nor the header again."""
        visible = call(
            "and", call("greater_equal", cells, _LOWEST_SOLID), call("less", cells, _ABOVE_SOLID)
        )
        name = one_value(encode(self.names[position]))[0]
        return call("and", visible, call("not_equal", cells, name))


def _unquoted(cells: Array) -> Array:
    if b'"' not in cells.buffers()[2].to_pybytes():
        return cells
    inner = call("replace_substring", cut(cells, 1, -1), options=_UNDOUBLE)
    return call("if_else", call("starts_with", cells, options=_AT_QUOTE), inner, cells)
