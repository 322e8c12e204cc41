"""TSV: find every separator of a block at once, and take the wanted cells."""

from collections.abc import Iterator, Sequence

from mr_arrow.vectors import (
    Array,
    Columns,
    Positions,
    bytes_of,
    call,
    number,
    numbers,
    octets,
    pa,
    take,
)
from mrcore.seams import Batch, Layout, Split, Task, TsvBatch

# TAB and LF are below it. So are some control characters, which then spoil the pattern.
_ABOVE_SEPARATORS = number(11, "B")
_BEFORE_BLOCK = numbers([-1], "i")


class Cutter:
    """Takes columns out of a block, once its separators have been found."""

    def __init__(self, width: int, delimiter: bytes) -> None:
        self.positions = Positions()
        self._width = width
        self._pattern = delimiter * (width - 1) + b"\n"
        # For each column that has been asked for: which borders lie before and after its cells.
        self._around: dict[int, Array] = {}
        # 1, 0, 1, 0... turns those borders into offsets; 0, 2, 4... picks the cells from the gaps.
        self._to_cells = self._evens = numbers([], "i")

    def borders(self, places: Array, separators: bytes) -> Array | None:
        """Return the places around the cells, or None unless all lines have the one width."""
        if separators != self._pattern * (len(places) // self._width):
            return None
        return pa.concat_arrays([_BEFORE_BLOCK, places])

    def column(self, data: Array, borders: Array, position: int) -> Array:
        """Return one column of a block."""
        lines = (len(borders) - 1) // self._width
        if len(self._evens) < lines:
            self._around.clear()
            self._to_cells = numbers([1, 0] * 2 * lines, "i")
            self._evens = numbers(range(0, 4 * lines, 2), "i")
        if position not in self._around:
            cells = range(position, len(self._evens) * self._width, self._width)
            self._around[position] = numbers([n + side for n in cells for side in (0, 1)], "i")
        around = take(borders, self._around[position].slice(0, 2 * lines))
        # As offsets, these give each wanted cell and then all that lies before the next.
        offsets = call("add", around, self._to_cells.slice(0, 2 * lines)).buffers()[1]
        both = pa.Array.from_buffers(pa.binary(), 2 * lines - 1, [None, offsets, data.buffers()[1]])
        return take(both, self._evens.slice(0, lines))


def read(
    splits: Sequence[Split], layout: Layout, wanted: Sequence[int], task: Task
) -> Iterator[Columns | Batch]:
    cutter = Cutter(len(layout.columns), b"\t")
    has_columns = wanted[-1] < len(layout.columns)
    skips_blank_lines = len(layout.columns) == 1 and not layout.keeps_blank_lines
    for text in (text for split in splits for text in split.texts(layout, task)):
        line = text.first
        for block in text.blocks:
            data = octets(block)
            if has_columns and (borders := _borders(block, data, cutter, skips_blank_lines)):
                columns = [cutter.column(data, borders, position) for position in wanted]
                yield columns
                line += len(columns[0])
            else:
                batch = TsvBatch(text.file, text.offset, line, block, layout)
                yield batch
                line += batch.lines


def _borders(block: bytes, data: Array, cutter: Cutter, skips_blank_lines: bool) -> Array | None:
    """Return the places around the cells, or None unless every line has the dataset's fields."""
    if block[-1:] != b"\n" or (skips_blank_lines and b"\n\n" in b"\n" + block):
        return None
    places = cutter.positions.of(call("less", data, _ABOVE_SEPARATORS))
    return cutter.borders(places, bytes_of(take(data, places)))
