"""Run an importer over raw lines, so that each line is in a record, a reject, or no data.

There are three ways, which give the same records. A block parser cuts the wanted columns from many
lines at once. `parse` takes one line, and gets the lines that a block parser declines. `read` is
for records that span lines, and a record parser or an entry parser is its block parser.
"""

import io
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import accumulate, chain, compress, count
from typing import Any, NamedTuple

from mrcore.errors import MRError, WrongFormat, printable, user_traceback
from mrcore.model import true_text, wire
from mrcore.model.block_parsing import (
    BlockParser,
    EntryParser,
    PatternParser,
    RecordParser,
    count_lines,
    declined_lines,
    lines_with,
)
from mrcore.model.derived import FILE_DATE, WRAPPER_TIME
from mrcore.model.importer import (
    Format,
    Importer,
    Unparsable,
    block_parser_of,
    entry_parser_of,
    preset,
    reads_by_line,
    record_parser_of,
)
from mrcore.model.table_parsing import TableParser
from mrcore.streaming.batches import Batch, Origin, ParsedBatch
from mrcore.streaming.feeding import Line, LineFeeder
from mrcore.streaming.parsed_batches import ColumnBatch, PartlyParsedBatch, RowBatch, WholeBatch
from mrcore.streaming.plan import Layout
from mrcore.streaming.tally import ESCAPED, PARSED, UNPARSABLE, Reject, TaskFailure
from mrcore.streaming.task import Task
from mrcore.streaming.unwrapping import Unwrapped, Unwrapper, is_trusted, needs_escaping

_ROWS_PER_BATCH = 500
_MOST_BLOCKS_SKIPPED = 32
# From a longer record on, `read` has the file, and keeps it within the limits.
_LONGEST_RECORD_HELD = 1 << 20

# A record from `read`, with its first line's number and its text.
_Record = tuple[int, Sequence[str], str]
# Parses the start of a block. Returns how many bytes it took, which may be none, and their batches.
_Take = Callable[[bytes], tuple[int, Iterable[Batch]]]


class Text(NamedTuple):
    """Consecutive lines of one file, from its byte `offset`, where they count from `first`."""

    file: str
    blocks: Iterable[bytes]
    offset: int = 0
    first: int = 1
    modified: float | None = None
    # The importer's `split_state`.
    state: Any = None

    def failure(self, line: int, reason: str, record: str = "", trace: str = "") -> TaskFailure:
        """Return the error that ends a task at one of these lines."""
        return TaskFailure("", Reject("", 1, self.file, self.offset, line, reason, record, trace))


class Parser:
    """Turns the lines of one `Text` into batches, and rejects those that are no record."""

    def __init__(self, text: Text, layout: Layout, source: int, task: Task) -> None:
        assert layout.format is not None
        self.text = text
        self.layout = layout
        self.source = source
        self.task = task
        self.format = layout.format
        # The number of the next line to be read.
        self.line = text.first
        # The columns that follow the importer's own, and are the same all through a file.
        self._constants: list[str] = []
        if layout.columns[-1:] == (FILE_DATE,):
            self._constants.append(time.strftime("%Y-%m-%d", time.gmtime(text.modified)))
        self._width = len(layout.columns) - len(self._constants)
        # If the wrapper's time follows the importer's fields: that of each line that `read` holds.
        self._has_wrapper_time = WRAPPER_TIME in layout.columns
        self._wrapper_times: deque[tuple[int, str]] = deque()
        self._block_parsers: dict[tuple[int, ...], BlockParser | None] = {}
        self._unbatched: list[_Record] = []

    @cached_property
    def importer(self) -> Importer:
        return self._started(self.format, self.layout.columns)

    @cached_property
    def _unwrapper(self) -> Unwrapper | None:
        wrapper = self.format.wrapper
        return Unwrapper(self._started(wrapper, None)) if wrapper else None

    def batches(self, wanted: Sequence[int] | None = None) -> Iterator[Batch]:
        """Yield the records, with at least the columns at the `wanted` positions, or with all."""
        importer = self.importer
        try:
            # Under a limit, no line after the last record may be looked at, or rejected.
            if reads_by_line(importer) and not self.task.limit:
                yield from self.parse(self.text.blocks, wanted)
            elif not self.task.limit:
                yield from self._parse_records(wanted)
            else:
                yield from self._read()
        except WrongFormat as error:
            place = printable(self.text.file)
            if self.text.state is not None:
                place += f", counting from byte {self.text.offset:,}"
            raise WrongFormat(f"{place}: {error}", error.lines) from None
        except wire.LineTooLong as error:
            raise self.text.failure(self.line, str(error)) from None
        finally:
            self.task.tally.notes.update(importer.notes)

    def lines(self, blocks: Iterable[bytes] | None = None) -> Iterator[Line]:
        """Return the lines that the importer gets: those of the file, less any wrapper."""
        blocks = self.text.blocks if blocks is None else blocks
        texts = chain.from_iterable(map(wire.split_lines, blocks))
        lines = ((number, text, text) for number, text in zip(count(self.line), texts))
        return self._unwrapped(lines, self._unwrapper) if self._unwrapper else lines

    def _unwrapped(self, lines: Iterator[Line], unwrapper: Unwrapper) -> Iterator[Line]:
        assert self.format.wrapper is not None
        for number, row, original in self._records(unwrapper.wrapper, self.format.wrapper, lines):
            if self._has_wrapper_time:
                self._wrapper_times.append((number, unwrapper.time(row)))
            yield number, unwrapper.line(row), original

    def _started(self, format: Format, names: tuple[str, ...] | None) -> Importer:
        importer = format.build(names)
        preset(importer, "file_modified", self.text.modified)
        if not format.wrapper:
            preset(importer, "split_state", self.text.state)
        return importer

    # One record on each line

    def parse(
        self, blocks: Iterable[bytes], wanted: Sequence[int] | None = None
    ) -> Iterator[Batch]:
        """Parse these lines, from number `line` on, with an importer that reads line by line."""
        wants_own = bool(wanted and wanted[-1] < self._width)
        if not wanted or wanted[-1] >= len(self.layout.columns):
            wanted = range(len(self.layout.columns))
        if self._has_wrapper_time and wanted[0] == self._width - 1:
            wanted = [0, *wanted]  # A block parser gives at least one column.
        own = [position for position in wanted if position < self._width]
        block_parser = self._block_parser(own) if own else None
        blocks = iter(blocks)
        # Where a block parser declines most lines, trying it only adds to the time.
        blocks_to_skip = backoff = 0
        can_parse_twice = wants_own and self._is_stateless(block_parser, wanted)
        wants_all = len(own) == len(self.layout.columns) and not self.importer.verbatim
        was_regular = False
        for block in blocks:
            columns = None
            if blocks_to_skip:
                blocks_to_skip -= 1
            elif block_parser and _is_plain(block):
                # The task's columns may be those of a filter on another input.
                tested = set(self.task.filter_columns)
                batch: Batch | None = None
                if was_regular and can_parse_twice and tested and tested < set(wanted):
                    batch = self._filter_batch(block)
                elif was_regular and wants_all and type(block_parser) is PatternParser:
                    batch = self._row_batch(block_parser, block)
                if batch:
                    yield batch
                    continue
                columns = self._parse_block(block_parser, block, len(own))
                declined = len(declined_lines(columns[0])) if columns else 0
                was_regular = columns is not None and not declined
                if columns is None or 2 * declined > len(columns[0]):
                    blocks_to_skip, backoff = backoff, min(2 * backoff + 1, _MOST_BLOCKS_SKIPPED)
                else:
                    backoff = 0
            if columns is not None:
                yield from self._from_columns(block, columns, wanted)
            elif self._unwrapper:
                yield from self._from_wrapped(self._unwrapper.whole_records(block, blocks))
            else:
                yield from self._from_lines(block)

    def _is_stateless(self, parser: BlockParser | None, wanted: Sequence[int]) -> bool:
        """Tell whether the wanted fields of a line are the same whatever lines came before it."""
        if self._has_wrapper_time and wanted[-1] == self._width - 1:
            return False  # A wrapper may work out the year as it goes.
        return self.importer.splittable or type(parser) is PatternParser

    def _filter_batch(self, block: bytes) -> PartlyParsedBatch | None:
        """Parse only the columns that a filter needs. Return None if some line is declined."""
        tested = self.task.filter_columns
        parser = self._block_parser(tested) if tested[-1] < self._width else None
        columns = self._parse_block(parser, block, len(tested)) if parser else None
        if columns is None or declined_lines(columns[0]):
            return None
        by_position = dict(zip(tested, columns, strict=True))
        batch = PartlyParsedBatch(
            self.text.file, self.text.offset, self.line, block, by_position, self._parse_again
        )
        self.line += len(columns[0])
        self.task.tally.counts[PARSED, self.source] += len(columns[0])
        return batch

    def _row_batch(self, parser: PatternParser, block: bytes) -> RowBatch | None:
        """Parse all the fields of a block. Return None if some line is declined."""
        rows = parser.rows(block)
        if rows is None:
            return None
        batch = RowBatch(self.text.file, self.text.offset, self.line, block, rows, self.layout)
        self.line += len(rows)
        self.task.tally.counts[PARSED, self.source] += len(rows)
        return batch

    def _parse_again(
        self, lines: list[bytes], numbers: Sequence[int], wanted: Sequence[int]
    ) -> list[list[str]]:
        """Return further columns of lines that are known to be records."""
        parser, block = self._block_parser(wanted), b"\n".join([*lines, b""])
        columns = self._parse_block(parser, block, len(wanted)) if parser and lines else None
        columns = columns or [[None] * len(lines) for _ in wanted]
        for index in declined_lines(columns[0]):
            line = wire.decode(lines[index])
            if not self._fill_in(columns, wanted, index, line, numbers[index]):
                owner = type(self.importer).__name__
                reason = f"the block parser of {owner} took a line that parse() does not"
                raise self.text.failure(numbers[index], reason, line)
        return columns

    def _block_parser(self, wanted: Sequence[int]) -> BlockParser | None:
        """Return the importer's block parser for these positions, behind that of any wrapper."""
        key = tuple(wanted)
        if key not in self._block_parsers:
            with_time = self._has_wrapper_time and key[-1] == self._width - 1
            parser = block_parser_of(self.importer, list(key[:-1] if with_time else key))
            if self._unwrapper:
                parser = self._unwrapper.block_parser(parser, with_time)
            self._block_parsers[key] = parser
        return self._block_parsers[key]

    def _parse_block(self, parser: BlockParser, block: bytes, width: int) -> list[list[Any]] | None:
        """Call a block parser, and mark as declined the lines that it must not decide."""
        try:
            found = parser(block)
        except Exception as error:
            raise self._crash(self.importer, error, self.line, "") from error
        if found is None:
            return None
        columns = [column if type(column) is list else list(column) for column in found]
        if self.importer.verbatim or type(parser) is TableParser:
            return columns  # Nothing is escaped.
        if not is_trusted(parser) and not self._is_usable(columns, block, width):
            return None
        # A TAB or CR is escaped and counted in any field, wanted or not.
        for index in lines_with(block, b"\t\r"):
            columns[0][index] = None
        return columns

    def _is_usable(self, columns: list[list[Any]], block: bytes, width: int) -> bool:
        """Check what a block parser gave. Return False if some value needs escaping."""
        lines = count_lines(block)
        if [len(column) for column in columns] != [lines] * width:
            owner = type(self.importer).__name__
            reason = f"the block parser of {owner} did not give {width} columns of {lines} lines"
            raise self.text.failure(self.line, reason)
        return not needs_escaping(columns)

    def _from_columns(
        self, block: bytes, columns: list[list[Any]], wanted: Sequence[int]
    ) -> Iterator[Batch]:
        """Make a batch of a block parser's columns, with the lines that it declined filled in."""
        first, size = self.line, len(columns[0])
        lines = cache(lambda: wire.split_lines(block))
        is_record = [True] * size
        declined = declined_lines(columns[0])
        for index in declined:
            is_record[index] = self._fill_in(columns, wanted, index, lines()[index], first + index)
        if declined:
            columns = [list(compress(column, is_record)) for column in columns]
        self.line += size
        records = len(columns[0])
        if not records:
            return
        self.task.tally.counts[PARSED, self.source] += records
        kept = cache(lambda: list(compress(count(), is_record)))

        def origin(index: int) -> tuple[int, str]:
            return first + kept()[index], lines()[kept()[index]]

        yield self._column_batch(columns, wanted, origin)

    def _fill_in(
        self, columns: list[list[Any]], wanted: Sequence[int], index: int, line: str, number: int
    ) -> bool:
        """Parse a declined line into its place in the columns. Return False if it is no record."""
        row = self._parse_line(line, number)
        if not row:
            return False
        if len(row) != self._width:
            raise self._wrong_width(row, number, line)
        row = self.task.escaped(row, true_text.mark)
        for column, position in zip(columns, wanted, strict=False):
            column[index] = row[position]
        return True

    def _column_batch(
        self, columns: list[list[str]], wanted: Sequence[int], origin: Origin
    ) -> Batch:
        """Make a batch of the importer's own wanted columns, and add those that the file gives."""
        for position in wanted[len(columns) :]:
            columns.append([self._constants[position - self._width]] * len(columns[0]))
        by_position = dict(zip(wanted, columns, strict=True))
        if len(wanted) < len(self.layout.columns) or self.importer.verbatim:
            return ColumnBatch(self.text.file, self.text.offset, by_position, origin)
        return WholeBatch(self.text.file, self.text.offset, by_position, self.layout, origin)

    def _from_lines(self, block: bytes) -> Iterator[Batch]:
        """Make a batch by calling `parse` for each line. This is the reference."""
        first, lines = self.line, wire.split_lines(block)
        parse, verbatim = self.importer.parse, self.importer.verbatim
        rows, numbers = [], []
        for number, line in enumerate(lines, first):
            try:
                row = parse(line) if line or verbatim else None
            except Exception as error:
                self._reject(self.importer, error, number, line)
                continue
            if row:
                rows.append(row)
                numbers.append(number)
        self.line += len(lines)
        if rows:
            yield self._batch(rows, lambda i: (numbers[i], lines[numbers[i] - first]), len(rows))

    def _from_wrapped(self, blocks: Iterable[bytes]) -> Iterator[Batch]:
        """Make batches by calling `read` for the wrapper and the importer: the reference."""
        end = self.line

        def counted() -> Iterator[bytes]:
            nonlocal end
            for block in blocks:
                end += count_lines(block)
                yield block

        yield from self._read(counted())
        self.line = end

    def _parse_line(self, line: str, number: int) -> Sequence[str] | None:
        """Return the fields of one line, or None if it is no record."""
        unwrapper = self._unwrapper
        if not unwrapper:
            return self._parsed(self.importer, line, number, line)
        outer = self._parsed(unwrapper.wrapper, line, number, line)
        if not outer:
            return None
        row = self._parsed(self.importer, unwrapper.line(outer), number, line)
        return (*row, unwrapper.time(outer)) if row and self._has_wrapper_time else row

    def _parsed(
        self, importer: Importer, text: str, number: int, original: str
    ) -> Sequence[str] | None:
        try:
            return importer.parse(text) if text or importer.verbatim else None
        except Exception as error:
            self._reject(importer, error, number, original)
            return None

    # Records that may span lines

    def _parse_records(self, wanted: Sequence[int] | None) -> Iterator[Batch]:
        """Parse blocks of whole records with the importer's record parser, if it has one."""
        width = self._width - self._has_wrapper_time
        if not wanted or wanted[-1] >= len(self.layout.columns):
            wanted = range(len(self.layout.columns))
        if wanted[0] >= width:
            wanted = [0, *wanted]  # A parser gives at least one column.
        own = [position for position in wanted if position < width]
        importer = self.importer
        if not self._unwrapper:
            if table_parser := block_parser_of(importer, own):
                return self._between_items(partial(self._take_rows, table_parser, wanted))
            if entry_parser := entry_parser_of(importer, own):
                take = partial(self._take_entries, entry_parser, wanted)
                return (self._between_starts if importer.looks_ahead else self._between_items)(take)
        if record_parser := record_parser_of(importer, own):
            return self._between_starts(partial(self._take_records, record_parser, wanted))
        return self._read()

    def _between_starts(self, take: _Take) -> Iterator[Batch]:
        """Offer blocks of whole records. Each one that is declined gets a `read` of its own."""
        blocks = iter(self.text.blocks)
        # The last record so far, which may go on in the next block.
        held = b""
        for block in blocks:
            start = self._last_record_start(held, block)
            if start is None:
                held += block
                if len(held) > _LONGEST_RECORD_HELD:
                    break
                continue
            whole, held = held + block[:start], block[start:]
            if whole:
                end = self.line + count_lines(whole)
                size, batches = take(whole) if _is_plain(whole) else (0, ())
                yield from batches if size else self._read([whole])
                self.line = end
        yield from self._read(chain([held], blocks))

    def _between_items(self, take: _Take) -> Iterator[Batch]:
        """Offer the lines that follow an item of `read`. One `read` gets all that are not taken."""
        blocks = filter(None, self.text.blocks)
        rest = io.BytesIO()
        unread: deque[Line] = deque()
        next_line = last_item = self.line
        passed_over = 0

        def more(read: Callable[[io.BytesIO], bytes]) -> bytes:
            nonlocal rest
            if found := read(rest):
                return found
            rest = io.BytesIO(next(blocks, b""))
            return read(rest)

        def leave_to_read(block: bytes) -> None:
            nonlocal next_line
            texts = wire.split_lines(block)
            unread.extend(zip(count(next_line), texts, texts))
            next_line += len(texts)

        def lines() -> Iterator[Line]:
            while unread:
                yield unread.popleft()
                if not unread:
                    leave_to_read(more(io.BytesIO.readline))

        items = self._items(self.importer, self.format, lines())

        def records_left() -> Iterator[_Record]:
            for item in items:
                if item:
                    yield item
                if not unread and not self.importer.inside_record:
                    return

        # The first line is often a header, so it is offered alone.
        for block in chain([more(io.BytesIO.readline)], iter(lambda: more(io.BytesIO.read), b"")):
            size, batches = take(block) if _is_plain(block) else (0, ())
            yield from batches
            passed_over += self.line - next_line
            preset(self.importer, "lines_passed_over", passed_over)
            next_line = self.line
            if size < len(block):
                leave_to_read(block[size:])
                yield from self._batched(records_left())
                last_item, self.line = self.line, next_line
        self.line = last_item  # An item that takes no line has the number of the one before.
        yield from self._batched(filter(None, items))

    def _take_rows(
        self, parser: BlockParser, wanted: Sequence[int], block: bytes
    ) -> tuple[int, Iterable[Batch]]:
        """Take a block of a table, if it has a row on each line."""
        columns: Any = parser(block)
        if columns is None:
            return 0, ()
        return len(block), self._from_columns(block, columns, wanted)

    def _take_entries(
        self, parser: EntryParser, wanted: Sequence[int], block: bytes
    ) -> tuple[int, Iterable[Batch]]:
        """Take the records that an entry parser finds at the start of a block.

        A record with no text shares the line of the one before, as in `read`.
        """
        found = parser(block)
        if found is None:
            return 0, ()
        first, texts = self.line, found.texts
        columns: list[list[Any]] = list(map(list, found.columns))
        left = range(len(texts)) if needs_escaping(columns) else declined_lines(columns[0])
        for index in left:
            self._put_record(columns, wanted, index, found.row(index))
        sharing = texts.count(b"")
        size = sum(map(len, texts)) + len(texts) - sharing
        self.line += count_lines(block[:size])
        self.task.tally.counts[PARSED, self.source] += self.line - first + sharing

        @cache
        def starts() -> list[int]:
            lines = (text.count(b"\n") + 1 if text else 0 for text in texts)
            return list(accumulate(lines, initial=first))

        def origin(index: int) -> tuple[int, str]:
            text = texts[index]
            return starts()[index] if text else starts()[index] - 1, wire.decode(text)

        return size, [self._column_batch(columns, wanted, origin)]

    def _put_record(
        self, columns: list[list[Any]], wanted: Sequence[int], index: int, row: Sequence[str]
    ) -> None:
        """Put a record's wanted fields into the columns, and count the escapes in all of them."""
        if separators := wire.count_separators("".join(row)):
            self.task.tally.counters[ESCAPED] += separators
        for column, position in zip(columns, wanted, strict=False):
            column[index] = true_text.mark(row[position])

    def _last_record_start(self, held: bytes, block: bytes) -> int | None:
        """Return the offset of the last line of a block that starts a record."""
        unwrapper = self._unwrapper
        end = len(block)
        while end:
            start = block.rfind(b"\n", 0, end - 1) + 1
            line = block[start:end]
            if not unwrapper:
                if self.importer.record_start(iter(()), iter([line])):
                    return start
            elif unwrapper.starts_record(self.importer, line):
                is_clear = unwrapper.lines_to_finish([held, block[:start]], [line]) == 0
                return start if is_clear else None
            end = start
        return None

    def _take_records(
        self, parser: RecordParser, wanted: Sequence[int], original: bytes
    ) -> tuple[int, Iterable[Batch]]:
        """Take a block of whole records, whose further lines join their first."""
        first, size = self.line, count_lines(original)
        with_time = self._has_wrapper_time and self._width - 1 in wanted
        within: Unwrapped | None = Unwrapped(original, ())
        if self._unwrapper:
            within = self._unwrapper.unwrap_all(original, with_time)
        found = parser(within.block) if within else None
        if within is None or found is None:
            return 0, ()
        block = within.block
        columns, further = found
        lines = cache(lambda: wire.split_lines(block))
        originals = cache(lambda: wire.split_lines(original))

        @cache
        def starts() -> list[int]:
            """List the index of each record's first line."""
            return list(
                accumulate([1 + text.count("\n") if text else 1 for text in further], initial=0)
            )

        # Records with further lines, or with a TAB or CR, are parsed whole, to count their escapes.
        special = set(compress(count(), further))
        if b"\t" in block or b"\r" in block:
            first_lines = map(lines().__getitem__, starts()[:-1])
            special.update(i for i, line in enumerate(first_lines) if "\t" in line or "\r" in line)
        for index in special:
            row = self.importer.parse(lines()[starts()[index]])
            assert row is not None
            row = self.importer.join_lines(row, further[index])
            self._put_record(columns, wanted, index, row)
        if with_time:
            columns.append([within.times[start] for start in starts()[:-1]])
        self.task.tally.counts[PARSED, self.source] += size

        def origin(index: int) -> tuple[int, str]:
            start, end = starts()[index : index + 2]
            return first + start, "\n".join(originals()[start:end])

        return len(original), [self._column_batch(columns, wanted, origin)]

    def _read(self, blocks: Iterable[bytes] | None = None) -> Iterator[Batch]:
        """Make batches of what the importer's `read` yields."""
        return self._batched(self._records(self.importer, self.format, self.lines(blocks)))

    def _batched(self, records: Iterable[_Record]) -> Iterator[Batch]:
        most = 1 if self.task.limit else _ROWS_PER_BATCH
        size = 0
        for record in records:
            if self._has_wrapper_time:
                record = self._with_wrapper_time(*record)
            self._unbatched.append(record)
            size += len(record[2])
            if len(self._unbatched) >= most or size > wire.BLOCK_SIZE:
                yield from self.flush()
                size = 0
        yield from self.flush()

    def _with_wrapper_time(
        self, number: int, row: Sequence[str], original: str
    ) -> tuple[int, Sequence[str], str]:
        """Add to a record the wrapper's time of its first line."""
        times = self._wrapper_times
        while len(times) > 1 and times[1][0] <= number:
            times.popleft()
        return number, (*row, times[0][1]), original

    def flush(self) -> list[Batch]:
        """Return the records that wait for their batch to fill, as when the input pauses."""
        records = self._unbatched
        if not records:
            return []
        self._unbatched = []
        numbers, rows, originals = zip(*records, strict=True)
        lines = len(originals) + "".join(originals).count("\n")
        return [self._batch(list(rows), lambda i: (numbers[i], originals[i]), lines)]

    def _records(
        self, importer: Importer, format: Format, lines: Iterator[Line]
    ) -> Iterator[_Record]:
        """Return the records that `read` makes of some lines, and reject the rest."""
        return filter(None, self._items(importer, format, lines))

    def _items(
        self, importer: Importer, format: Format, lines: Iterator[Line]
    ) -> Iterator[_Record | None]:
        """Yield a record or None for each item of `read`."""
        feed = LineFeeder(lines, importer.looks_ahead)
        try:
            for item in importer.read(feed.texts()):
                if item is not None and feed.looks_ahead is None:
                    feed.probe(item, self._started(format, importer.names))
                self.line, original = feed.account(self.line)
                if isinstance(item, Unparsable):
                    self._reject(importer, item, self.line, original)
                    yield None
                else:
                    yield (self.line, item, original) if item else None
        except Exception as error:
            self.line, original = feed.account(self.line + 1)
            raise self._crash(importer, error, self.line, original) from error
        number, rest = feed.account(self.line)
        if rest.strip("\n"):
            self._reject(importer, Unparsable("the file ends inside a record"), number, rest)

    # What the ways share

    def _reject(self, importer: Importer, error: Exception, line: int, text: str) -> None:
        """Reject a line that is `Unparsable`. Any other error is the importer's, and is fatal."""
        if not isinstance(error, Unparsable):
            raise self._crash(importer, error, line, text) from error
        place = self.text.file, self.text.offset, line
        self.task.reject(Reject(UNPARSABLE, 1, *place, str(error), text, source=self.source))

    def _crash(self, importer: Importer, error: Exception, line: int, text: str) -> MRError:
        if isinstance(error, MRError):
            return error
        reason = f"the importer {type(importer).__name__} failed"
        return self.text.failure(line, reason, text, user_traceback(error))

    def _wrong_width(self, row: Sequence[str], line: int, text: str) -> TaskFailure:
        reason = f"{type(self.importer).__name__} gave {len(row)} fields, not {self._width}"
        return self.text.failure(line, reason, text)

    def _batch(self, rows: list[Sequence[str]], origin: Origin, lines: int) -> Batch:
        """Make a batch of whole records, which came from so many `lines`."""
        if set(map(len, rows)) != {self._width}:
            index = next(i for i, row in enumerate(rows) if len(row) != self._width)
            raise self._wrong_width(rows[index], *origin(index))
        self.task.tally.counts[PARSED, self.source] += lines
        if self._constants:
            rows = [(*row, *self._constants) for row in rows]
        if self.importer.verbatim:
            columns = dict(enumerate(map(list, zip(*rows, strict=True))))
            for position, column in columns.items():
                if true_text.MARK in "".join(map(str, column)):
                    columns[position] = list(map(true_text.mark_marks, column))
            return ColumnBatch(self.text.file, self.text.offset, columns, origin)
        width = len(self.layout.columns)
        try:
            clean = wire.clean_block(rows, width)
        except TypeError:
            clean = None  # A value that is not text yet.
        if clean and true_text.has_marks(clean):
            clean = None
        block = clean or wire.encode(
            wire.join_rows(self.task.escaped(row, true_text.mark) for row in rows)
        )
        parsed = ParsedBatch(self.text.file, self.text.offset, block, self.layout, origin)
        parsed.rows = rows if clean else ()
        parsed.lines = len(rows)
        return parsed


def _is_plain(block: bytes) -> bool:
    """Tell whether a block may be offered to a parser."""
    return block.endswith(b"\n") and not true_text.has_marks(block)
