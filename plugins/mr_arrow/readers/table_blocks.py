"""Divide the blocks of a CSV file between the native reader and the importer.

A block of plain rows is cut into columns at once. Any other goes to the importer, below a copy of
the header.
"""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, repeat

from mr_arrow.vectors import Columns
from mrcore.model import true_text, wire
from mrcore.model.importer import table_delimiter_of
from mrcore.streaming.batches import Batch
from mrcore.streaming.parsing import Parser, Text
from mrcore.streaming.plan import Layout
from mrcore.streaming.tally import PARSED
from mrcore.streaming.task import Task

# A longer row, or one that spans more blocks, is left to the importer with all that follows it.
_LONGEST_ROW = 1 << 20
_MOST_BLOCKS_HELD = 16


class Table:
    """The rows of one `Text`. `line` is the number of the next to be read."""

    def __init__(self, text: Text, layout: Layout, source: int, task: Task) -> None:
        assert layout.format is not None
        self.delimiter = table_delimiter_of(layout.format.build(layout.columns))
        self._text = text
        self._layout = layout
        self._source = source
        self._task = task
        self.line = text.first
        unread = iter(text.blocks)
        with self._placing_errors():
            first = next(unread, b"")
        if text.state is None:
            header, line_end, first = first.partition(b"\n")
            self._header = self._top = header + line_end
            self.line += 1
        else:
            # The split starts below the header, and its state is the lines down to that.
            self._header = wire.encode("\n".join(text.state)) + b"\n"
            self._top = b""
        self._first_row = self.line
        self._blocks: Iterator[bytes] = filter(None, chain([first], unread))

    def read(self, cut: Callable[[bytes], Columns | None]) -> Iterator[Batch | Columns]:
        """Yield the columns of plain blocks, and the importer's batches of all other rows.

        `cut` returns a block's columns, or None if it is not plain.
        """
        if not self._has_plain_header():
            yield from self._rest(self._blocks)
            return
        held: list[bytes] = []
        with self._placing_errors():
            for block in self._blocks:
                columns = None if held else cut(block)
                if columns:
                    self._task.tally.counts[PARSED, self._source] += len(columns[0])
                    yield columns
                    self.line += len(columns[0])
                    continue
                held.append(block)
                rows = b"".join(held)
                ends_a_row = self._ends_a_row(rows)
                if ends_a_row:
                    yield from self._parsed(rows, self._task)
                    self.line += rows.count(b"\n")
                    held = []
                elif ends_a_row is None or len(held) > _MOST_BLOCKS_HELD:
                    break
        if held:
            yield from self._rest(chain(held, self._blocks))

    @contextmanager
    def _placing_errors(self) -> Iterator[None]:
        try:
            yield
        except wire.LineTooLong as error:
            raise self._text.failure(self.line, str(error)) from None

    def _has_plain_header(self) -> bool:
        """Tell whether the header names just the fields, and the importer takes it as it is."""
        names, line = list(self._layout.columns), wire.decode(self._header)
        if not (self.delimiter.isascii() and names[1:] and line.count("\n") == 1):
            return False
        if line.startswith(("#", "sep=", '"sep=')) or f"{self.delimiter} " in line or "\r" in line:
            return False
        if not self._ends_a_row(self._header) or self._rows([line]) != [names]:
            return False
        trial = Task({}, None, self._task.memory, lambda rejected: None)
        records = list(self._parsed(b"", trial))
        return not (records or trial.tally.notes or trial.tally.counts)

    def _rows(self, lines: Iterable[str]) -> list[list[str]]:
        return list(csv.reader(lines, delimiter=self.delimiter, strict=True))

    def _ends_a_row(self, block: bytes) -> bool | None:
        """Tell whether lines end outside quotes, or return None if only the importer can tell."""
        if len(block) > _LONGEST_ROW:
            return None
        try:
            self._rows(wire.split_lines(block))
        except csv.Error as error:
            return False if "end of data" in str(error) else None
        return True

    def _parsed(self, rows: bytes, task: Task) -> Iterator[Batch]:
        """Return what the importer makes of whole rows."""
        text = self._text._replace(blocks=[self._header + rows], first=self.line - 1, state=None)
        return Parser(text, self._layout, self._source, task).batches()

    def _rest(self, blocks: Iterable[bytes]) -> Iterator[Batch]:
        """Return what the importer makes of all the remaining lines.

        Blank lines stand for those that have been read, since its messages count lines.
        """
        whole, part = divmod(self.line - self._first_row, wire.BLOCK_SIZE)
        blanks = chain(repeat(b"\n" * wire.BLOCK_SIZE, whole), [b"\n" * part])
        text = self._text._replace(blocks=filter(None, chain([self._top], blanks, blocks)))
        return Parser(text, self._layout, self._source, self._task).batches()


def can_be_cut(block: bytes) -> bool:
    """Tell whether a block is whole lines of no great length, with nothing to be escaped."""
    if b"\r" in block or b"\0" in block or b"\t" in block or true_text.has_marks(block):
        return False
    return block.endswith(b"\n") and len(block) <= _LONGEST_ROW
