"""Batches: some hundreds of consecutive records, from which a task takes the columns it wants."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress, count
from operator import itemgetter
from typing import NamedTuple, cast

from mrcore.errors import MRError
from mrcore.model import true_text, wire
from mrcore.model.projections import Projected, Projection
from mrcore.streaming.codegen import projection
from mrcore.streaming.plan import Key, Layout

# From a record's index in its batch to its line number and its original text.
Origin = Callable[[int], tuple[int, str]]
# Where a filter keeps fewer than one record in so many, it is quicker to pick those out.
_FEW = 4


class Columns(NamedTuple):
    """Some columns of some of a batch's records. `indexes` has each one's index in the batch."""

    columns: dict[Key, list[str]]
    indexes: Sequence[int]

    def keeping(self, mask: Sequence[object]) -> "Columns":
        """Return only the records whose entry in `mask` is true."""
        rows = list(compress(count(), mask))
        if len(rows) * _FEW < len(mask):
            columns = {key: [column[row] for row in rows] for key, column in self.columns.items()}
        else:
            columns = {key: list(compress(column, mask)) for key, column in self.columns.items()}
        return Columns(columns, list(compress(self.indexes, mask)))


class Batch:
    """Records of `file`, by column position. `first` is the number of the first in that file."""

    # The records as TSV, if the reader has them in that form.
    block: bytes | None = None
    # The byte of the file that line numbers start from.
    offset = 0
    # How often each record occurred, in a `Counted` batch only.
    times: Sequence[int] = ()
    # What each record's POSITION starts with. The map task sets it.
    position = ""

    def __init__(self, file: str, first: int, columns: dict[int, list[str]]) -> None:
        self.file = file
        self.first = first
        self._columns = columns

    def cut(self, wanted: Sequence[int]) -> tuple[Columns, list[int]]:
        """Return the wanted columns, and the indexes of the records that are too short for them."""
        columns: dict[Key, list[str]] = {position: self._columns[position] for position in wanted}
        return Columns(columns, range(len(columns[wanted[0]]))), []

    def as_lines(self, width: int) -> tuple[bytes, int] | None:
        """Return the records as TSV and their number, if that is quick and they have this width."""
        return None

    def can_cut_rows(self, wanted: Sequence[int]) -> bool:
        """Tell whether no record is too short, and `cut_rows` is quicker for a few than `cut`."""
        return False

    def cut_rows(self, wanted: Sequence[int], indexes: Sequence[int]) -> dict[Key, list[str]]:
        """Return the wanted columns of only these records."""
        raise NotImplementedError

    def origin(self, index: int) -> tuple[int, str]:
        """Return a record's line number and its original text, for a reject."""
        return self.first + index, "\t".join(column[index] for column in self._columns.values())

    def is_blank(self) -> bool:
        """Return whether there are only blank lines, and so no records."""
        return False

    def may_have_marks(self) -> bool:
        """Return False if it is quick to tell that no value is marked."""
        return self.block is None or true_text.has_marks(self.block)


class Counted(Batch):
    """Distinct records of any files and lines, and how many `times` each was there.

    A column may be that of a derived field, in place of those that it needs. If a record turns out
    to be bad, the task fails, since its line is not known: see `Shortcut`.
    """

    def __init__(self, columns: dict[Key, list[str]], times: Sequence[int]) -> None:
        self.file = ""
        self.times = times
        self._all = Columns(columns, range(len(times)))

    def cut(self, wanted: Sequence[int]) -> tuple[Columns, list[int]]:
        return self._all, []

    def origin(self, index: int) -> tuple[int, str]:
        raise MRError("a record is bad")


class Encoded(Batch):
    """Records that a `Shortcut` has itself put through a mapper that only copies.

    `texts` has the distinct values of each column of the output, or nothing if a filter has left
    no record. As with `Counted`, the task fails if one of them is bad.
    """

    def __init__(self, records: int, texts: list[Sequence[str]]) -> None:
        self.file = ""
        self.times = [records]
        self.texts = texts

    def groups(
        self, projections: Sequence[Projection]
    ) -> Iterator[tuple[list[str], dict[Projection, Projected]]]:
        """Yield keys, with their fields joined by TAB, and their groups under each projection."""
        raise NotImplementedError


class TsvBatch(Batch):
    """A block of TSV lines, which is split only when, and as far as, a strategy needs it."""

    block: bytes

    def __init__(self, file: str, offset: int, first: int, block: bytes, layout: Layout) -> None:
        self.file = file
        self.offset = offset
        self.first = first
        self.layout = layout
        self.block = block if block.endswith(b"\n") else block + b"\n"

    @cached_property
    def lines(self) -> int:
        """The number of lines. A method that learns it anyway sets it, which spares a pass."""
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
        """Return whether every line is a record of just that many fields."""
        if width == 1 and not self.layout.keeps_blank_lines:
            return False  # Some lines might be blank.
        rows = wire.count_rows(self.block, width)
        if rows is None:
            return False
        self.lines = rows
        return True

    def count_wider(self, width: int) -> int:
        """Return the number of lines that have more fields than this."""
        records = len(self._texts) - self._texts.count("")
        if self.block.count(b"\t") <= (width - 1) * records:
            return 0
        return sum(text.count("\t") >= width for text in self._texts)

    def cells(self, positions: Sequence[int]) -> list[bytes] | list[tuple[bytes, ...]] | None:
        """Return the bytes of one column or of several, or None if a line is too short."""
        try:
            cells = projection(tuple(positions))(io.BytesIO(self.block))
        except IndexError:
            return None
        self.lines = len(cells)
        return cells

    def cut(self, wanted: Sequence[int]) -> tuple[Columns, list[int]]:
        column = self._lone_column(wanted[0]) if len(wanted) == 1 else None
        if column is not None:
            return Columns({wanted[0]: column}, range(len(column))), []

        width = wanted[-1] + 1
        # One call splits all the lines, which is quicker if their last field is wanted anyway.
        if width == len(self.layout.columns) and self.has_width(width):
            cells = wire.cells_of(wire.decode(self.block))
            return Columns({i: cells[i::width] for i in wanted}, range(len(cells) // width)), []

        rows = [text.split("\t", width) for text in self._texts]
        self.lines = len(rows)
        if width > 1 and min(map(len, rows)) >= width:
            return _transposed(rows, wanted, range(len(rows))), []

        keeps_blank = self.layout.keeps_blank_lines
        records = [i for i, text in enumerate(self._texts) if text or keeps_blank]
        whole = [i for i in records if len(rows[i]) >= width]
        short = [i for i in records if len(rows[i]) < width]
        return _transposed([rows[i] for i in whole], wanted, whole), short

    def as_lines(self, width: int) -> tuple[bytes, int] | None:
        return (self.block, self.lines) if self.has_width(width) else None

    def can_cut_rows(self, wanted: Sequence[int]) -> bool:
        width = len(self.layout.columns)
        return wanted[-1] < width and self.has_width(width)

    def cut_rows(self, wanted: Sequence[int], indexes: Sequence[int]) -> dict[Key, list[str]]:
        rows = [self._texts[index].split("\t") for index in indexes]
        return _transposed(rows, wanted, indexes).columns

    def _lone_column(self, position: int) -> list[str] | None:
        """Decode one column and none of the others. Return None if a line is short or blank."""
        cells = cast(list[bytes] | None, self.cells([position]))
        if not cells:
            return None
        if position == 0 and not self.layout.keeps_blank_lines and b"\n" in cells:
            return None
        return wire.decode(b"\t".join(cells)).replace("\n", "").split("\t")


class ParsedBatch(TsvBatch):
    """Records that an importer parsed, as TSV, so that a job cannot tell them from a dataset's."""

    # The rows as the importer gave them, if that is what splitting the block would give.
    rows: Sequence[Sequence[str]] = ()

    def __init__(self, file: str, offset: int, block: bytes, layout: Layout, origin: Origin):
        super().__init__(file, offset, 0, block, layout)
        self._origin = origin

    def origin(self, index: int) -> tuple[int, str]:
        return self._origin(index)

    def has_width(self, width: int) -> bool:
        return width == len(self.layout.columns)

    def can_cut_rows(self, wanted: Sequence[int]) -> bool:
        return False

    def cut(self, wanted: Sequence[int]) -> tuple[Columns, list[int]]:
        if self.rows and wanted[-1] < len(self.layout.columns):
            return _transposed(self.rows, wanted, range(len(self.rows))), []
        return super().cut(wanted)


def _transposed(
    rows: Sequence[Sequence[str]], wanted: Iterable[int], indexes: Sequence[int]
) -> Columns:
    columns: dict[Key, list[str]] = {i: list(map(itemgetter(i), rows)) for i in wanted}
    return Columns(columns, indexes)


def batches_of(file: str, records: Iterable[Sequence[str]], size: int) -> Iterator[Batch]:
    """Gather a file's records into batches of about `size` characters."""
    rows: list[Sequence[str]] = []
    first, filled = 1, 0
    for record in records:
        rows.append(record)
        filled += sum(map(len, record)) + len(record)
        if filled >= size:
            yield Batch(file, first, dict(enumerate(map(list, zip(*rows, strict=True)))))
            first += len(rows)
            rows, filled = [], 0
    if rows:
        yield Batch(file, first, dict(enumerate(map(list, zip(*rows, strict=True)))))
