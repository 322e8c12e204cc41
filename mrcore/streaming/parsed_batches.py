"""Batches of the columns that a block parser gave."""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from mrcore.model import wire
from mrcore.model.wire import Row
from mrcore.streaming.batches import Batch, Columns, Origin, ParsedBatch
from mrcore.streaming.plan import Key, Layout


class ColumnBatch(Batch):
    """Some columns of parsed records, which know the lines that they came from."""

    def __init__(
        self, file: str, offset: int, columns: dict[int, list[str]], origin: Origin
    ) -> None:
        super().__init__(file, 0, columns)
        self.offset = offset
        self._origin = origin

    def origin(self, index: int) -> tuple[int, str]:
        return self._origin(index)


class PartlyParsedBatch(Batch):
    """Lines that are all records. Any columns but those given are parsed when asked for."""

    def __init__(
        self,
        file: str,
        offset: int,
        first: int,
        block: bytes,
        columns: dict[int, list[str]],
        parse: Callable[[list[bytes], Sequence[int], Sequence[int]], list[list[str]]],
    ) -> None:
        super().__init__(file, first, columns)
        self.offset = offset
        self._unparsed = block
        self._parse = parse

    @cached_property
    def _lines(self) -> list[bytes]:
        return io.BytesIO(self._unparsed).readlines()

    def origin(self, index: int) -> tuple[int, str]:
        return self.first + index, wire.decode(self._lines[index][:-1])

    def cut(self, wanted: Sequence[int]) -> tuple[Columns, list[int]]:
        if not self._columns.keys() >= set(wanted):
            self._columns.update(self._parsed(wanted, range(len(self._lines))))
        return super().cut(wanted)

    def can_cut_rows(self, wanted: Sequence[int]) -> bool:
        return True

    def cut_rows(self, wanted: Sequence[int], indexes: Sequence[int]) -> dict[Key, list[str]]:
        return dict(self._parsed(wanted, indexes))

    def _parsed(
        self, wanted: Sequence[int], indexes: Sequence[int]
    ) -> Iterator[tuple[int, list[str]]]:
        lines = [self._lines[index][:-1] for index in indexes]
        numbers = [self.first + index for index in indexes]
        return zip(wanted, self._parse(lines, numbers, wanted), strict=True)


class WholeBatch(ParsedBatch):
    """All the columns of parsed records, none of which needs escaping, and the same as TSV."""

    def __init__(
        self, file: str, offset: int, columns: dict[int, list[str]], layout: Layout, origin: Origin
    ) -> None:
        self.file = file
        self.offset = offset
        self.layout = layout
        self.lines = len(columns[0])
        self._columns = columns
        self._origin = origin

    @cached_property
    def block(self) -> bytes:  # type: ignore[override]
        return wire.encode(wire.join_rows(zip(*self._columns.values(), strict=True)))

    def is_blank(self) -> bool:
        return len(self._columns) == 1 and super().is_blank()

    def cut(self, wanted: Sequence[int]) -> Any:
        if wanted[-1] < len(self._columns):
            return Batch.cut(self, wanted)
        return super().cut(wanted)


class RowBatch(ParsedBatch):
    """The fields of lines that are all records. They are copied out without making columns."""

    def __init__(
        self, file: str, offset: int, first: int, block: bytes, rows: Sequence[Row], layout: Layout
    ) -> None:
        self.file = file
        self.offset = offset
        self.first = first
        self.layout = layout
        self.rows = rows
        self.lines = len(rows)
        self._unparsed = block

    @cached_property
    def block(self) -> bytes:  # type: ignore[override]
        return wire.encode(wire.join_rows(self.rows))

    @cached_property
    def _originals(self) -> list[str]:
        return wire.split_lines(self._unparsed)

    def origin(self, index: int) -> tuple[int, str]:
        return self.first + index, self._originals[index]

    def is_blank(self) -> bool:
        return False
