"""Batches: some hundreds of consecutive records, which give only the columns that are wanted."""

import io
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import compress
from operator import itemgetter
from typing import NamedTuple

from mrcore.errors import MRError
from mrcore.model import wire
from mrcore.streaming.codegen import projection
from mrcore.streaming.plan import Key, Layout

# From a record's index in its batch to its line number and its original text.
Origin = Callable[[int], tuple[int, str]]


class Columns(NamedTuple):
    """Columns of a batch. `indexes` has each row's index in that batch."""

    columns: dict[Key, list[str]]
    indexes: Sequence[int]

    def keeping(self, mask: Sequence[object]) -> "Columns":
        columns = {key: list(compress(column, mask)) for key, column in self.columns.items()}
        return Columns(columns, list(compress(self.indexes, mask)))


class Batch:
    """Records of `file`, by column position. `first` is the number of the first in that file."""

    # The records as TSV, where a reader has them so.
    block: bytes | None = None
    # The byte of the file that line numbers start from.
    offset = 0
    # Of `Counted` records.
    times: Sequence[int] = ()

    def __init__(self, file: str, first: int, columns: dict[int, list[str]]) -> None:
        self.file, self.first, self._columns = file, first, columns

    def cut(self, wanted: Sequence[int]) -> tuple[Columns, list[int]]:
        """The wanted columns, and the indexes of the records that are too short for them."""
        columns: dict[Key, list[str]] = {position: self._columns[position] for position in wanted}
        return Columns(columns, range(len(columns[wanted[0]]))), []

    def origin(self, index: int) -> tuple[int, str]:
        return self.first + index, "\t".join(column[index] for column in self._columns.values())

    def is_blank(self) -> bool:
        return False


class Counted(Batch):
    """Distinct records of any files and lines, and how many `times` each was there.

    A column may be that of a derived field, in place of those that it needs. If a record turns out
    to be bad, the task fails, since no line can be blamed: see `Shortcut`.
    """

    def __init__(self, columns: dict[Key, list[str]], times: Sequence[int]) -> None:
        self.file, self.times, self._table = "", times, Columns(columns, range(len(times)))

    def cut(self, wanted: Sequence[int]) -> tuple[Columns, list[int]]:
        return self._table, []

    def origin(self, index: int) -> tuple[int, str]:
        raise MRError("a record is bad")


class TsvBatch(Batch):
    """A block of lines, which is split only when and as far as a path needs it."""

    block: bytes

    def __init__(self, file: str, offset: int, first: int, block: bytes, layout: Layout) -> None:
        self.file, self.offset, self.first, self.layout = file, offset, first, layout
        self.block = block if block.endswith(b"\n") else block + b"\n"

    @cached_property
    def lines(self) -> int:
        """Whoever splits the block sets this, which spares a pass over it."""
        return self.block.count(b"\n")

    @cached_property
    def _texts(self) -> list[str]:
        return wire.split_lines(self.block)

    def origin(self, index: int) -> tuple[int, str]:
        return self.first + index, self._texts[index]

    def is_blank(self) -> bool:
        starts_blank = self.block[:1] == b"\n" and not self.layout.keeps_blank_lines
        return starts_blank and not self.block.strip(b"\n")

    def has_width(self, width: int) -> bool:
        """Whether every line is a record of just that many fields."""
        if width == 1 and not self.layout.keeps_blank_lines:
            return False
        if (rows := wire.count_rows(self.block, width)) is not None:
            self.lines = rows
        return rows is not None

    def count_wider(self, width: int) -> int:
        texts = self._texts
        if self.block.count(b"\t") <= (width - 1) * (len(texts) - texts.count("")):
            return 0
        return sum(text.count("\t") >= width for text in texts)

    def cells(self, positions: Sequence[int]) -> list[bytes] | list[tuple[bytes, ...]] | None:
        """The bytes of one column or of several, unless a line is too short for them."""
        try:
            cells = projection(tuple(positions))(io.BytesIO(self.block))
        except IndexError:
            return None
        self.lines = len(cells)
        return cells

    def cut(self, wanted: Sequence[int]) -> tuple[Columns, list[int]]:
        keeps_blank, width = self.layout.keeps_blank_lines, wanted[-1] + 1
        cells: list[bytes] | None = self.cells(wanted) if len(wanted) == 1 else None  # type: ignore[assignment]
        if cells and (width > 1 or keeps_blank or b"\n" not in cells):
            # One column is decoded in one go.
            column = wire.decode(b"\t".join(cells)).replace("\n", "").split("\t")
            return Columns({wanted[0]: column}, range(len(column))), []
        rows = [text.split("\t", width) for text in self._texts]
        self.lines = len(rows)
        if width > 1 and min(map(len, rows)) >= width:
            return _table(rows, wanted, range(len(rows))), []
        records = [i for i, text in enumerate(self._texts) if text or keeps_blank]
        whole = [i for i in records if len(rows[i]) >= width]
        short = [i for i in records if len(rows[i]) < width]
        return _table([rows[i] for i in whole], wanted, whole), short


class ParsedBatch(TsvBatch):
    """Raw logs pass through the stored form, so a job cannot tell them from a dataset."""

    # As the importer gave them, if that is what splitting the block would give.
    rows: Sequence[Sequence[str]] = ()

    def __init__(self, file: str, offset: int, block: bytes, layout: Layout, origin: Origin):
        super().__init__(file, offset, 0, block, layout)
        self._origin = origin

    def origin(self, index: int) -> tuple[int, str]:
        return self._origin(index)

    def has_width(self, width: int) -> bool:
        return width == len(self.layout.columns)

    def cut(self, wanted: Sequence[int]) -> tuple[Columns, list[int]]:
        if self.rows and wanted[-1] < len(self.layout.columns):
            return _table(self.rows, wanted, range(len(self.rows))), []
        return super().cut(wanted)


def _table(rows: Sequence[Sequence[str]], wanted: Iterable[int], indexes: Sequence[int]) -> Columns:
    return Columns(
        {position: list(map(itemgetter(position), rows)) for position in wanted}, indexes
    )
