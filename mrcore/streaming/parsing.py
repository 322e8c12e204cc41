"""Run an importer over raw lines, so that each line is in a record, a reject, or no data."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, compress, count
from operator import not_
from typing import NamedTuple

from mrcore.errors import MRError, WrongFormat, printable, user_traceback
from mrcore.model import wire
from mrcore.model.importer import Format, Importer, Unparsable
from mrcore.streaming.batches import Batch, Origin, ParsedBatch
from mrcore.streaming.plan import Layout
from mrcore.streaming.tally import PARSED, UNPARSABLE, Reject, TaskFailure
from mrcore.streaming.task import Task

_ROWS_PER_BATCH = 500
_MOST_LINES_PROBED = 1000

# A line's number, the text that an importer gets, and what stood in the file.
_Line = tuple[int, str, str]


class Text(NamedTuple):
    """Consecutive lines of one file, from its byte `offset`, where they count from `first`."""

    file: str
    blocks: Iterable[bytes]
    offset: int = 0
    first: int = 1
    modified: float | None = None

    def failure(self, line: int, reason: str, record: str = "", trace: str = "") -> TaskFailure:
        return TaskFailure("", Reject("", 1, self.file, self.offset, line, reason, record, trace))


class Parser:
    def __init__(self, text: Text, layout: Layout, source: int, task: Task) -> None:
        assert layout.format is not None
        self.text, self.layout, self.source, self.task = text, layout, source, task
        self.format = layout.format
        # The number of the next line to be read.
        self.line = text.first

    @cached_property
    def importer(self) -> Importer:
        return self._started(self.format, self.layout.columns)

    @cached_property
    def _ordinary(self) -> Callable[[str], re.Match[str] | None] | None:
        """An importer's `mr_line_pattern` spares most lines the call of `parse`."""
        offer = getattr(self.importer, "mr_line_pattern", None)
        pattern = offer and offer(range(len(self.layout.columns)))
        return re.compile(f"(?=.){pattern}", re.ASCII | re.DOTALL).fullmatch if pattern else None

    def batches(self) -> Iterator[Batch]:
        importer = self.importer
        by_line = (
            getattr(importer.read, "__func__", None) is Importer.read and not self.format.wrapper
        )
        try:
            # A trial must not look beyond its records.
            yield from (
                self.parse(self.text.blocks)
                if by_line and not self.task.limit
                else self._read(importer)
            )
        except WrongFormat as error:
            raise WrongFormat(f"{printable(self.text.file)}: {error}", error.lines) from None
        except wire.LineTooLong as error:
            raise self.text.failure(self.line, str(error)) from None
        finally:
            self.task.tally.notes.update(importer.notes)

    def lines(self) -> Iterator[_Line]:
        """The lines that the importer gets: those of the file, less any wrapper."""
        texts = chain.from_iterable(map(wire.split_lines, self.text.blocks))
        lines = ((number, text, text) for number, text in zip(count(self.line), texts))
        if not self.format.wrapper:
            return lines
        wrapper = self._started(self.format.wrapper, None)
        payload = wrapper.names.index(wrapper.payload)
        records = self._records(wrapper, self.format.wrapper, lines)
        return (
            (number, wrapper.unwrapped(row[payload]), original) for number, row, original in records
        )

    def _started(self, format: Format, names: tuple[str, ...] | None) -> Importer:
        importer = format.build(names)
        vars(importer)["file_modified"] = self.text.modified
        return importer

    def parse(self, blocks: Iterable[bytes]) -> Iterator[Batch]:
        """For an importer that reads line by line: these lines, from number `line` on."""
        importer = self.importer
        parse, verbatim = importer.parse, importer.verbatim
        for block in blocks:
            lines = wire.split_lines(block)
            parsed: list[Sequence[str] | None] = [None] * len(lines)
            if self._ordinary and b"\\" not in block:
                parsed = [match and match.groups() for match in map(self._ordinary, lines)]
            # Pieces of lines that have no TAB or CR need no escaping.
            cut_only = all(parsed) and b"\t" not in block and b"\r" not in block
            for index in compress(count(), map(not_, parsed)):
                line = lines[index]
                try:
                    parsed[index] = parse(line) if line or verbatim else None
                except Exception as error:
                    self._refuse(importer, error, self.line + index, line)
            origin = _origin_among(parsed, lines, self.line)
            self.line += len(lines)
            if rows := list(filter(None, parsed)):
                yield self._batch(importer, rows, origin, len(rows), cut_only)

    def _read(self, importer: Importer) -> Iterator[Batch]:
        most = 1 if self.task.limit else _ROWS_PER_BATCH
        rows: list[Sequence[str]] = []
        origins: list[tuple[int, str]] = []
        size = lines = 0
        for number, row, original in self._records(importer, self.format, self.lines()):
            rows.append(row)
            origins.append((number, original))
            size, lines = size + len(original), lines + 1 + original.count("\n")
            if len(rows) >= most or size > wire.BLOCK_SIZE:
                yield self._batch(importer, rows, origins.__getitem__, lines)
                rows, origins, size, lines = [], [], 0, 0
        if rows:
            yield self._batch(importer, rows, origins.__getitem__, lines)

    def _records(
        self, importer: Importer, format: Format, lines: Iterator[_Line]
    ) -> Iterator[tuple[int, Sequence[str], str]]:
        """Give each record with its first line's number and its text, and reject the rest."""
        feed = _Feed(lines, importer.looks_ahead)
        try:
            for item in importer.read(feed.texts()):
                if item is not None and feed.looks_ahead is None:
                    feed.probe(item, self._started(format, importer.names))
                self.line, original = feed.account(self.line)
                if isinstance(item, Unparsable):
                    self._refuse(importer, item, self.line, original)
                elif item:
                    yield self.line, item, original
        except Exception as error:
            self.line, original = feed.account(self.line + 1)
            raise self._crash(importer, error, self.line, original) from error
        number, rest = feed.account(self.line)
        if rest.strip("\n"):
            self._refuse(importer, Unparsable("the file ends inside a record"), number, rest)

    def _refuse(self, importer: Importer, error: Exception, line: int, text: str) -> None:
        if not isinstance(error, Unparsable):
            raise self._crash(importer, error, line, text) from error
        place = self.text.file, self.text.offset, line
        self.task.reject(Reject(UNPARSABLE, 1, *place, str(error), text, source=self.source))

    def _crash(self, importer: Importer, error: Exception, line: int, text: str) -> MRError:
        if isinstance(error, MRError):
            return error
        reason = f"the importer {type(importer).__name__} failed"
        return self.text.failure(line, reason, text, user_traceback(error))

    def _batch(
        self,
        importer: Importer,
        rows: list[Sequence[str]],
        origin: Origin,
        lines: int,
        safe: bool = False,
    ) -> Batch:
        width, file, offset = len(self.layout.columns), self.text.file, self.text.offset
        if set(map(len, rows)) != {width}:
            index = next(i for i, row in enumerate(rows) if len(row) != width)
            line, text = origin(index)
            reason = f"{type(importer).__name__} gave {len(rows[index])} fields, not {width}"
            raise self.text.failure(line, reason, text)
        self.task.tally.counts[PARSED, self.source] += lines
        if importer.verbatim:
            batch = Batch(file, 0, dict(enumerate(map(list, zip(*rows, strict=True)))))
            vars(batch).update(offset=offset, origin=origin)
            return batch
        try:
            clean = wire.encode(wire.join_rows(rows)) if safe else wire.clean_block(rows, width)
        except TypeError:
            clean = None  # A value that is not text yet.
        parsed = ParsedBatch(
            file, offset, clean or self.task.encode(rows, width), self.layout, origin
        )
        parsed.rows = rows if clean else ()
        parsed.lines = len(rows)
        return parsed


class _Feed:
    """Hands lines to an importer's `read`, and tells which of them each item stands for."""

    def __init__(self, lines: Iterator[_Line], looks_ahead: bool | None) -> None:
        self._lines, self.looks_ahead = lines, looks_ahead
        self._taken: list[_Line] = []
        self._size, self._ended = 0, False
        # Until it is known whether the importer looks ahead: all its lines, and its items so far.
        self._history: list[str] = []
        self._items = 0

    def texts(self) -> Iterator[str]:
        for line in self._lines:
            self._taken.append(line)
            self._size += len(line[1]) + 1
            if self._size > wire.LINE_LIMIT + 1:
                raise wire.LineTooLong
            if self.looks_ahead is None:
                self._history.append(line[1])
            yield line[1]
        self._ended = True

    def probe(self, item: object, twin: Importer) -> None:
        """An importer looks ahead if the lines that it has taken make more items than it gave."""
        self._items += 1
        if len(self._taken) > 1 and not self._ended:
            try:
                self.looks_ahead = (
                    sum(i is not None for i in twin.read(iter(self._history))) > self._items
                )
            except Exception:
                self.looks_ahead = False
        elif not isinstance(item, Unparsable) or len(self._history) > _MOST_LINES_PROBED:
            self.looks_ahead = False

    def account(self, default: int) -> tuple[int, str]:
        """The first line's number and the text of the lines behind the latest item."""
        taken = self._taken
        self._taken = [taken.pop()] if self.looks_ahead and taken[1:] and not self._ended else []
        self._size = 0
        if len(taken) == 1:
            return taken[0][0], taken[0][2]
        return taken[0][0] if taken else default, "\n".join([line[2] for line in taken])


def _origin_among(parsed: Sequence[object], lines: list[str], first: int) -> Origin:
    kept: list[int] = []

    def origin(index: int) -> tuple[int, str]:
        if not kept:
            kept.extend(position for position, row in enumerate(parsed) if row)
        return first + kept[index], lines[kept[index]]

    return origin
