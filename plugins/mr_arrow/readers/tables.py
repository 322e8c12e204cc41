"""CSV: find every delimiter and quote of a block at once, and take the wanted cells."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial, reduce
from itertools import chain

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
from mrcore import decode, encode
from mrcore.model import true_text
from mrcore.model.importer import table_delimiter_of
from mrcore.seams import Batch, Layout, Parser, RecordReader, Split, Task, Text

_QUOTE, _LF = (number(byte, "B") for byte in b'"\n')
_ZERO, _ODD = number(0, "i"), number(1, "B")
_AT_QUOTE = kernels.MatchSubstringOptions(b'"')
_UNDOUBLE = kernels.ReplaceSubstringOptions(b'""', b'"')
_either = partial(call, "or")
_LONGEST_ROW = 1 << 20
_LOWEST_SOLID, _ABOVE_SOLID = one_value(b"!")[0], one_value(b"\x7f")[0]


def read(
    splits: Sequence[Split], layout: Layout, wanted: Sequence[int], task: Task, threads: int
) -> Iterator[Columns | Batch]:
    source = splits[0].source
    with ThreadPoolExecutor(threads) as pool:
        for text in (text for split in splits for text in split.texts(layout, task)):
            blocks = iter(text.blocks)
            first = next(blocks, b"")
            if text.state is None:
                header, lf, rest = first.partition(b"\n")
                line = text.first + 1
            else:
                # The split starts below the header, and its state is the lines down to that.
                header, lf, rest = encode("\n".join(text.state)), b"\n", first
                line = text.first
            table = _Table(header + lf, layout, wanted, source)
            if b"\n" in header or not table.is_plain(text):
                whole = text._replace(blocks=chain([first], blocks))
                yield from Parser(whole, layout, source, task).batches()
                continue
            # Blocks for the importer, which has to get whole rows.
            pending = b""
            for block, columns in _ahead(table, chain([rest], blocks), pool, threads):
                if columns and not pending:
                    task.tally.counts["parsed", source] += len(columns[0])
                    line += len(columns[0])
                    yield columns
                    continue
                pending += block
                if table.ends_a_row(pending):
                    yield from table.parsed(text, line, pending, task)
                    line += pending.count(b"\n")
                    pending = b""
            yield from table.parsed(text, line, pending, task)


def _ahead(
    table: "_Table", blocks: Iterable[bytes], pool: ThreadPoolExecutor, threads: int
) -> Iterator[tuple[bytes, Columns | None]]:
    """Yield each block with its columns. Threads cut it, if tasks are fewer than CPUs."""
    started: deque[tuple[bytes, Future[Columns | None]]] = deque()
    for block in filter(None, blocks):
        started.append((block, pool.submit(table.columns, block)))
        if len(started) > 2 * threads:
            block, columns = started.popleft()
            yield block, columns.result()
    yield from ((block, columns.result()) for block, columns in started)


class _Table:
    """Cuts the blocks of one file, which starts with the line `header`."""

    def __init__(self, header: bytes, layout: Layout, wanted: Sequence[int], source: int) -> None:
        assert layout.format is not None
        self.header = header
        self.layout = layout
        self.wanted = wanted
        self.source = source
        self.delimiter: str = table_delimiter_of(layout.format.build(layout.columns))
        delimiter = encode(self.delimiter)
        self.cutter = Cutter(len(layout.columns), sorted({0, *wanted}), delimiter)
        self.marks = _QUOTE, _LF, number(delimiter[0], "B")
        self.borders = flags(byte in b'"\n' + delimiter for byte in range(256))

    def is_plain(self, text: Text) -> bool:
        """Tell whether the header names just the fields, and the importer takes it as it is."""
        delimiter, names = self.delimiter, list(self.layout.columns)
        if not (delimiter.isascii() and names[1:] and self.header.endswith(b"\n")):
            return False
        line = decode(self.header)
        if line.startswith(("#", "sep=", '"sep=')) or f"{delimiter} " in line or "\r" in line:
            return False
        if self.header.count(b'"') % 2 or self._separators(octets(self.header)) is None:
            return False
        trial = RecordReader()
        records = list(self.parsed(text, 2, b"", trial.task))
        cells = next(csv.reader([line], delimiter=delimiter))
        return cells == names and not (records or trial.tally.notes or trial.tally.counts)

    def parsed(self, text: Text, line: int, block: bytes, task: Task) -> Iterator[Batch]:
        """Return what the importer makes of whole rows."""
        lines = text._replace(blocks=[self.header + block], first=line - 1, state=None)
        return Parser(lines, self.layout, self.source, task).batches()

    def ends_a_row(self, block: bytes) -> bool:
        if len(block) > 4 * _LONGEST_ROW or self._separators(octets(block + b"\n")) is None:
            raise ValueError("only the importer can tell where a row ends")
        return block.count(b'"') % 2 == 0

    def _separators(self, data: Array) -> tuple[Array, Array, int] | None:
        """Find the separators outside quotes: the place after each, and their characters.

        The third item is the number of lines. Return None unless quotes only open and close cells,
        or are doubled within them.
        """
        found = reduce(_either, (call("equal", data, mark) for mark in self.marks))
        ends = self.cutter.positions.after(found)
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
        escapes = b"\r" in block or b"\0" in block or b"\t" in block or true_text.has_marks(block)
        if escapes or block[-1:] != b"\n" or block[0] > 127 or len(block) > _LONGEST_ROW:
            return None
        data = octets(block)
        found = self._separators(data)
        if not found:
            return None
        ends, separators, lines = found
        cells = self.cutter.columns(data, ends, bytes_of(separators))
        if not cells or len(cells[0]) != lines:
            return None
        columns = dict(zip(self.cutter.wanted, map(_unquoted, cells), strict=True))
        if reduce(_either, map(self._is_solid, columns.values(), columns)).false_count:
            return None
        return [columns[position] for position in self.wanted]

    def _is_solid(self, cells: Array, position: int) -> Array:
        """Return where a cell shows that its row is neither blank nor the header again."""
        visible = call(
            "and", call("greater_equal", cells, _LOWEST_SOLID), call("less", cells, _ABOVE_SOLID)
        )
        name = one_value(encode(self.layout.columns[position]))[0]
        return call("and", visible, call("not_equal", cells, name))


def _unquoted(cells: Array) -> Array:
    if b'"' not in cells.buffers()[2].to_pybytes():
        return cells
    inner = call("replace_substring", cut(cells, 1, -1), options=_UNDOUBLE)
    return call("if_else", call("starts_with", cells, options=_AT_QUOTE), inner, cells)
