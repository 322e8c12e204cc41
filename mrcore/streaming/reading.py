"""The input of a map task: the lines of a split as blocks of records, parsed first if raw."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from mrcore import wire
from mrcore.components import overrides
from mrcore.errors import MRError, WrongFormat, printable, user_traceback
from mrcore.importer import Importer, Unparsable
from mrcore.stages.plan import Layout
from mrcore.streaming.tally import UNPARSABLE, Reject, TaskFailure
from mrcore.streaming.task import Task

PARSED = "parsed"
_ROWS_PER_BATCH = 500


class Split(NamedTuple):
    """Consecutive lines of one file, for the stage's source number `source`."""

    source: int
    file: str
    offset: int
    blocks: Iterable[bytes]
    # Lines that are read only for their header, since an earlier import has their records.
    skip: int = 0


class Batch(NamedTuple):
    block: bytes
    # From a record's index in the block to its line number in the split and its original text.
    origin: Callable[[int], tuple[int, str]]
    # The number of records, where the block is known to be well formed.
    rows: int | None = None


class SplitReader:
    def __init__(self, split: Split, layout: Layout, stage: int, task: Task) -> None:
        self.split = split
        self.layout = layout
        self.stage = stage
        self.task = task
        # Lines before the current block. Of TSV, the map task counts them as it splits them.
        self.lines = 0

    def rejection(self, kind: str, line: int, reason: str, text: str, trace: str = "") -> Reject:
        split = self.split
        return Reject(kind, self.stage, split.file, split.offset, line, reason, text, trace)

    def batches(self) -> Iterator[Batch]:
        try:
            if self.layout.format and self.layout.raw:
                yield from self._imported(self.layout.format.build(self.layout.names))
            else:
                yield from map(self._as_stored, self.split.blocks)
        except wire.LineTooLong as error:
            raise TaskFailure("", self.rejection("", self.lines + 1, str(error), "")) from None

    def _as_stored(self, block: bytes) -> Batch:
        first, lines = self.lines + 1, list[str]()

        def origin(index: int) -> tuple[int, str]:
            if not lines:
                lines.extend(wire.split_lines(block))
            return first + index, lines[index]

        return Batch(block if block.endswith(b"\n") else block + b"\n", origin)

    def _imported(self, importer: Importer) -> Iterator[Batch]:
        own_reader = overrides(importer, Importer, "read") or self.split.skip
        try:
            yield from self._read(importer) if own_reader else self._parse(importer)
        except WrongFormat as error:
            raise WrongFormat(f"{printable(self.split.file)}: {error}", error.lines) from None
        finally:
            self.task.tally.notes.update(importer.notes)

    def _parse(self, importer: Importer) -> Iterator[Batch]:
        parse = importer.parse
        for block in self.split.blocks:
            lines = wire.split_lines(block)
            parsed: list[Sequence[str] | None] = []
            append = parsed.append
            for line in lines:
                try:
                    append(parse(line) if line else None)
                except Exception as error:
                    append(None)
                    self._refused(importer, error, self.lines + len(parsed), line)
            origin = _origin_among(parsed, lines, self.lines + 1)
            self.lines += len(lines)
            if rows := list(filter(None, parsed)):
                yield self._batch(importer, rows, origin)

    def _read(self, importer: Importer) -> Iterator[Batch]:
        taken: list[str] = []
        rows: list[Sequence[str]] = []
        origins: list[tuple[int, str]] = []
        size = 0
        for item in self._items(importer, taken):
            first, text = self.lines + 1, "\n".join(taken)
            self.lines += len(taken)
            taken.clear()
            if self.lines <= self.split.skip:
                importer.notes.clear()
            elif isinstance(item, Unparsable):
                self._refused(importer, item, first, text)
            elif item:
                rows.append(item)
                origins.append((first, text))
                size += len(text)
            if len(rows) >= _ROWS_PER_BATCH or size > wire.BLOCK_SIZE:
                yield self._batch(importer, rows, origins.__getitem__)
                rows, origins, size = [], [], 0
        if rows:
            yield self._batch(importer, rows, origins.__getitem__)
        if any(taken):
            reason = Unparsable("the file ends inside a record")
            self._refused(importer, reason, self.lines + 1, "\n".join(taken))

    def _items(
        self, importer: Importer, taken: list[str]
    ) -> Iterator[Sequence[str] | Unparsable | None]:
        def lines() -> Iterator[str]:
            size = 0
            for block in self.split.blocks:
                for line in wire.split_lines(block):
                    size = size + 1 + len(line) if taken else len(line)
                    if size > wire.LINE_LIMIT:
                        raise wire.LineTooLong
                    taken.append(line)
                    yield line

        try:
            yield from importer.read(lines())
        except Exception as error:
            raise self._crash(importer, error, self.lines + 1, "\n".join(taken)) from error

    def _refused(self, importer: Importer, error: Exception, line: int, text: str) -> None:
        if not isinstance(error, Unparsable):
            raise self._crash(importer, error, line, text) from error
        self.task.reject(self.rejection(UNPARSABLE, line, str(error), text), self.split.source)

    def _crash(self, importer: Importer, error: Exception, line: int, text: str) -> MRError:
        if isinstance(error, MRError):
            return error
        reason = f"the importer {type(importer).__name__} failed"
        return TaskFailure("", self.rejection("", line, reason, text, user_traceback(error)))

    def _batch(
        self,
        importer: Importer,
        rows: list[Sequence[str]],
        origin: Callable[[int], tuple[int, str]],
    ) -> Batch:
        """Raw logs pass through the stored form, so a job cannot tell them from a dataset."""
        width = len(self.layout.names)
        if set(map(len, rows)) != {width}:
            index = next(i for i, row in enumerate(rows) if len(row) != width)
            line, text = origin(index)
            reason = f"{type(importer).__name__} gave {len(rows[index])} fields, not {width}"
            raise TaskFailure("", self.rejection("", line, reason, text))
        self.task.tally.counts[PARSED, self.split.source] += len(rows)
        return Batch(self.task.encode(rows, width), origin, len(rows))


def _origin_among(
    parsed: Sequence[object], lines: list[str], first: int
) -> Callable[[int], tuple[int, str]]:
    kept: list[int] = []

    def origin(index: int) -> tuple[int, str]:
        if not kept:
            kept.extend(position for position, row in enumerate(parsed) if row)
        return first + kept[index], lines[kept[index]]

    return origin
