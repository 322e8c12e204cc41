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
    """Takes the wanted cells of a block, once its separators have been found."""

    def __init__(self, width: int, wanted: Sequence[int], delimiter: bytes) -> None:
        self.width = width
        self.wanted = wanted
        self.pattern = delimiter * (width - 1) + b"\n"
        self.positions = Positions()
        self.start = pa.repeat(number(0, "i"), 1)
        # For each wanted column, the numbers of its cells.
        self.strides: Columns = [self.start.slice(1)]

    def columns(self, data: Array, ends: Array, separators: bytes) -> Columns | None:
        """Return the wanted columns, or None unless all lines have the one width.

        `ends` has the place after each separator.
        """
        lines = len(ends) // self.width
        if separators != self.pattern * lines or not self.wanted[-1] < self.width:
            return None
        offsets = pa.concat_arrays([self.start, ends]).buffers()[1]
        cells = pa.Array.from_buffers(pa.binary(), len(ends), [None, offsets, data.buffers()[1]])
        return [cut(take(cells, stride), 0, -1) for stride in self._strides(lines)]

    def _strides(self, lines: int) -> Columns:
        if len(self.strides[0]) < lines:
            ends = call("multiply", self.positions.up_to(2 * lines), number(self.width, "i"))
            self.strides = [call("add", ends, number(i - self.width, "i")) for i in self.wanted]
        return [stride.slice(0, lines) for stride in self.strides]


def read(
    splits: Sequence[Split], layout: Layout, wanted: Sequence[int], task: Task
) -> Iterator[Columns | Batch]:
    cutter = Cutter(len(layout.columns), wanted, b"\t")
    skips_blank_lines = len(layout.columns) == 1 and not layout.keeps_blank_lines
    for text in (text for split in splits for text in split.texts(layout, task)):
        line = text.first
        for block in text.blocks:
            if columns := _columns(block, cutter, skips_blank_lines):
                yield columns
                line += len(columns[0])
            else:
                batch = TsvBatch(text.file, text.offset, line, block, layout)
                yield batch
                line += batch.lines


def _columns(block: bytes, cutter: Cutter, skips_blank_lines: bool) -> Columns | None:
    """Return the wanted columns, or None unless every line has just the dataset's fields."""
    if block[-1:] != b"\n" or (skips_blank_lines and b"\n\n" in b"\n" + block):
        return None
    data = octets(block)
    ends = cutter.positions.after(call("less", data, _ABOVE_SEPARATORS))
    return cutter.columns(data, ends, bytes_of(take(data, call("subtract", ends, ONE))))
