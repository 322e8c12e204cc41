"""TSV: find every separator of a block at once, and take the wanted cells."""

from collections.abc import Iterator, Sequence

from mr_arrow.vectors import (
    ONE,
    Array,
    Columns,
    Positions,
    bytes_of,
    call,
    cut,
    number,
    octets,
    pa,
    take,
)
from mrcore.seams import Batch, Layout, Split, Task, TsvBatch

# TAB and LF are below it. So are some control characters, which then spoil the pattern.
_ABOVE_SEPARATORS = number(11, "B")


class Cutter:
    """Takes columns out of a block, once its separators have been found."""

    def __init__(self, width: int, delimiter: bytes) -> None:
        self.positions = Positions()
        self._width = width
        self._pattern = delimiter * (width - 1) + b"\n"
        self._start = pa.repeat(number(0, "i"), 1)
        # For each column that has been asked for, the numbers of its cells.
        self._strides: dict[int, Array] = {}

    def cells(self, data: Array, ends: Array, separators: bytes) -> Array | None:
        """Return every cell with its separator, or None unless all lines have the one width.

        `ends` has the place after each separator.
        """
        if separators != self._pattern * (len(ends) // self._width):
            return None
        offsets = pa.concat_arrays([self._start, ends]).buffers()[1]
        return pa.Array.from_buffers(pa.binary(), len(ends), [None, offsets, data.buffers()[1]])

    def column(self, cells: Array, position: int) -> Array:
        """Return one column of a block's `cells`."""
        lines = len(cells) // self._width
        if position not in self._strides or len(self._strides[position]) < lines:
            ends = call("multiply", self.positions.up_to(2 * lines), number(self._width, "i"))
            self._strides[position] = call("add", ends, number(position - self._width, "i"))
        return cut(take(cells, self._strides[position].slice(0, lines)), 0, -1)


def read(
    splits: Sequence[Split], layout: Layout, wanted: Sequence[int], task: Task
) -> Iterator[Columns | Batch]:
    cutter = Cutter(len(layout.columns), b"\t")
    has_columns = wanted[-1] < len(layout.columns)
    skips_blank_lines = len(layout.columns) == 1 and not layout.keeps_blank_lines
    for text in (text for split in splits for text in split.texts(layout, task)):
        line = text.first
        for block in text.blocks:
            if has_columns and (cells := _cells(block, cutter, skips_blank_lines)):
                columns = [cutter.column(cells, position) for position in wanted]
                yield columns
                line += len(columns[0])
            else:
                batch = TsvBatch(text.file, text.offset, line, block, layout)
                yield batch
                line += batch.lines


def _cells(block: bytes, cutter: Cutter, skips_blank_lines: bool) -> Array | None:
    """Return all the cells, or None unless every line has just the dataset's fields."""
    if block[-1:] != b"\n" or (skips_blank_lines and b"\n\n" in b"\n" + block):
        return None
    data = octets(block)
    ends = cutter.positions.after(call("less", data, _ABOVE_SEPARATORS))
    return cutter.cells(data, ends, bytes_of(take(data, call("subtract", ends, ONE))))
