"""Batches of the columns that a block parser gave, and the checks of those columns."""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from mrcore.model import true_text, wire
from mrcore.model.block_parsing import BlockParser, PatternParser
from mrcore.model.table_parsing import TableParser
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


def is_trusted(parser: BlockParser) -> bool:
    """Tell whether a block parser's columns need no checking, which it may declare itself.

    They have an item for each line, and only a line with a TAB or CR gives a value to be escaped.
    """
    return type(parser) in (PatternParser, TableParser) or getattr(parser, "is_trusted", False)


def needs_escaping(columns: Sequence[Sequence[Any]]) -> bool:
    """Tell whether some value is not a text that a batch can hold as it is."""
    try:
        text = "\0".join(["\0".join(filter(None, column)) for column in columns])
    except TypeError:
        return True  # A value that is not text yet.
    return true_text.MARK in text or not wire.needs_no_escape(text)
