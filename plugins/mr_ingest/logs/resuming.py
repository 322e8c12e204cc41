"""Parse the new lines of a log, so that the dataset ends up as if it were imported whole."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import takewhile
from typing import IO, Any, NamedTuple

import attrs

from mr_ingest.logs.files import LogFile
from mr_ingest.logs.fingerprints import Comparison, Cursor
from mr_ingest.logs.ledger import Log
from mrcore import Importer, decode, encode
from mrcore.model import true_text
from mrcore.seams import Batch, Layout, Split, Store, StoredFile, Task, Text


class Resumption(Enum):
    """Tells how parsing can resume in the middle of a log of some format."""

    # Each line stands alone.
    ANYWHERE = auto()
    # Each line is one item, but earlier lines give it its meaning, as syslog's give its year.
    AFTER_CONTEXT = auto()
    # New lines may change the last items. So the old text and the whole are both parsed.
    BY_COMPARISON = auto()


class Changes(NamedTuple):
    """Lists what the dataset has from the old text, but which the whole text does not give."""

    records: Sequence[bytes] = ()
    rejects: Sequence[bytes] = ()
    # The first records that are new, which is where the longer forms of `records` are.
    successors: Sequence[bytes] = ()
    # Lines rejected at the text's very end, which more lines may yet make a record of.
    open_lines: int = 0


class _SideTask(Task):
    """Keeps counts apart from the real task's, and passes its rejects to a function."""

    def __init__(self, task: Task, on_reject: Callable[[Any], object]) -> None:
        super().__init__({}, None, task.memory, len, advance=task.advance)
        self._on_reject = on_reject

    def reject(self, reject: Any) -> None:
        self._on_reject(reject)


@attrs.define(slots=False, eq=False)
class SpooledSplit(Split):
    """Reads the new records from a copy of a log, which lacks its first `omitted_lines`.

    The dataset already has the records of the copy's first `old_length` bytes.
    """

    omitted_lines: int = 0
    old_length: int = 0
    resumption: Resumption = Resumption.ANYWHERE
    # The varying options that the log was begun with.
    options: Mapping[str, Any] = attrs.field(factory=dict)

    @property
    def can_be_cut(self) -> bool:
        return self.resumption is Resumption.ANYWHERE

    def changes(self) -> Changes:
        """Return what must be removed from the dataset. Call it once a task has read the split."""
        if not os.path.exists(self._changes_path):
            return Changes()
        with open(self._changes_path, "rb") as file:
            changes: Changes = pickle.load(file)
        return changes

    @property
    def _changes_path(self) -> str:
        return f"{self.file.path}.changes"

    def fresh_names(self, layout: Layout) -> Sequence[str]:
        """Return the fields that a dataset of this log alone would have."""
        assert layout.format is not None
        blocks = (block for text in self.peek(layout) for block in text.blocks)
        lines = (line for block in blocks for line in decode(block).split("\n")[:-1])
        return layout.format.build().field_names(lines)

    def batches(self, layout: Layout, wanted: Sequence[int], task: Task) -> Iterator[Batch]:
        assert layout.format is not None
        options = {**layout.format.options, **self.options}
        layout = layout._replace(format=layout.format._replace(options=options))
        if self.resumption is Resumption.BY_COMPARISON:
            return self._by_comparison(layout, task)
        return self._after_context(layout, task)

    def _parsed(
        self, layout: Layout, task: Task, blocks_of: Callable[[Cursor], Iterable[bytes]]
    ) -> Iterator[Batch]:
        """Parse the blocks that `blocks_of` chooses from the copy."""
        for text in self.texts(layout, task):
            text = text._replace(
                blocks=blocks_of(Cursor(text.blocks)), first=self.omitted_lines + 1
            )
            yield from _TextSplit(self.store, self.file, self.source, text=text).batches(
                layout, (), task
            )

    def _after_context(self, layout: Layout, task: Task) -> Iterator[Batch]:
        """Parse the old text for its context only, and yield the batches of the new.

        This relies on the parser being done with each block before it asks for the next.
        """
        if not self.old_length:
            yield from self._parsed(layout, task, Cursor.rest)
            return
        is_new = False

        def blocks(cursor: Cursor) -> Iterator[bytes]:
            nonlocal is_new
            yield from cursor.take(self.old_length)
            is_new = True
            listener.tally = task.tally
            yield from cursor.rest()

        def on_reject(reject: Any) -> None:
            if is_new:
                task.reject(reject)

        listener = _SideTask(task, on_reject)
        yield from (batch for batch in self._parsed(layout, listener, blocks) if is_new)

    def _by_comparison(self, layout: Layout, task: Task) -> Iterator[Batch]:
        """Parse the old text and then the whole, and yield the records from where they differ."""
        width = len(layout.columns)
        has_ended = False
        open_lines = 0

        def whole_text(cursor: Cursor) -> Iterator[bytes]:
            nonlocal has_ended
            yield from cursor.rest()
            has_ended = True

        def on_reject(reject: Any) -> None:
            nonlocal open_lines
            lines = reject.to_lines()
            if not rejects.skip(lines, together=True):
                if has_ended:
                    open_lines += lines.count(b"\n")
                task.reject(reject)

        with tempfile.TemporaryFile() as record_file, tempfile.TemporaryFile() as reject_file:
            before = _SideTask(task, lambda reject: reject_file.write(reject.to_lines()))
            before.advance = lambda size: None
            for batch in self._parsed(layout, before, lambda cursor: cursor.take(self.old_length)):
                record_file.write(_lines_of(batch, width))
            records, rejects = _EarlierLines(record_file), _EarlierLines(reject_file)
            after = _SideTask(task, on_reject)
            successors: list[bytes] = []
            for batch in self._parsed(layout, after, whole_text):
                lines = _lines_of(batch, width)
                same = records.skip(lines)
                if same < lines.count(b"\n"):
                    successors = successors or lines.split(b"\n")[same:-1]
                    yield _from_record(batch, same, width) if same else batch
            changes = Changes(records.rest(), rejects.rest(), successors, open_lines)
        with open(self._changes_path, "wb") as file:
            pickle.dump(changes, file)
        task.tally.counts.update(after.tally.counts - before.tally.counts)
        task.tally.counters.update(after.tally.counters - before.tally.counters)
        task.tally.notes.update(after.tally.notes - before.tally.notes)


@attrs.define(slots=False, eq=False)
class _TextSplit(Split):
    """Parses a text that is already open."""

    text: Text = attrs.field(kw_only=True)

    def texts(self, layout: Layout, task: Task) -> Iterator[Text]:
        yield self.text


class _EarlierLines:
    """Holds the old text's output, to find where that of the whole text departs from it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._has_diverged = file, False
        file.seek(0)

    def skip(self, lines: bytes, together: bool = False) -> int:
        """Skip the first of these lines that match, and count them. `together`: all or none."""
        if self._has_diverged:
            return 0
        start = self._file.tell()
        old = self._file.read(len(lines))
        if old != lines:
            self._has_diverged = True
            pairs = zip(old.split(b"\n")[:-1], lines.split(b"\n"), strict=False)
            same = () if together else takewhile(lambda pair: pair[0] == pair[1], pairs)
            old = b"".join(line + b"\n" for line, _ in same)
            self._file.seek(start + len(old))
        return old.count(b"\n")

    def rest(self) -> list[bytes]:
        return [line[:-1] for line in self._file]


def _lines_of(batch: Batch, width: int) -> bytes:
    """Return the records of a batch as TSV."""
    if batch.block is not None:
        return batch.block
    rows = zip(*batch.cut(range(width))[0].columns.values(), strict=True)
    return encode("".join(["\t".join(map(true_text.mark_separators, row)) + "\n" for row in rows]))


def _from_record(batch: Batch, first: int, width: int) -> Batch:
    """Return the batch less the records before number `first`."""
    columns = batch.cut(range(width))[0].columns.values()
    rest = {position: column[first:] for position, column in enumerate(columns)}
    return Batch(batch.file, batch.origin(first)[0], rest)


class _Taken(NamedTuple):
    """Measures what the dataset had of a log before this run."""

    lines: int
    length: int
    tail_length: int


class Spools:
    """Copies what must be parsed of each log that has grown, since it may change at any moment.

    `options` are the varying ones for a log that has none of its own.
    """

    def __init__(
        self, layout: Layout, options: Mapping[str, Any], store: Store, directory: str
    ) -> None:
        assert layout.format is not None
        self._format, self._columns = layout.format, layout.columns
        self._options, self._store, self._directory = options, store, directory
        self._taken: dict[int, _Taken] = {}
        self.splits: dict[int, SpooledSplit] = {}
        self._resumption = _resumption(self._format, self._columns)

    def importer(self) -> Importer:
        return self._format.build(self._columns)

    def write(
        self, number: int, log: Log, file: LogFile, known: Comparison, blocks: Iterator[bytes]
    ) -> None:
        """Copy the needed end of a file's `blocks`. A longer file of the log may replace it."""
        taken = _Taken(known.lines, log.taken.length, known.tail_length)
        taken = self._taken.setdefault(number, taken)
        omitted = taken if self._resumption is Resumption.ANYWHERE else _Taken(0, 0, 0)
        path = os.path.join(self._directory, f"spool-{number}")
        with open(path, "wb") as spool:
            block = b"\n"
            for block in Cursor(blocks).skip(omitted.length).rest():
                spool.write(block)
            if not block.endswith(b"\n"):
                spool.write(b"\n")
        self.splits[number] = SpooledSplit(
            self._store,
            StoredFile(path, os.path.getsize(path), None, file.modified),
            alias=file.label,
            omitted_lines=omitted.lines,
            old_length=taken.length + taken.tail_length - omitted.length,
            # A line that was half written gave a record or a reject which may no longer hold.
            resumption=Resumption.BY_COMPARISON if taken.tail_length else self._resumption,
            options=log.options or self._options,
        )


def _resumption(format: Any, columns: tuple[str, ...]) -> Resumption:
    """Return the cheapest way to resume that gives the right records for a format."""
    # A spool is in UTF-8, whatever its log is in.
    format = format._replace(options={**format.options, "encoding": "utf-8"})
    readers = [format.build(columns)]
    if format.wrapper:
        readers.append(format.wrapper.build())
    by_line = [getattr(reader.read, "__func__", None) is Importer.read for reader in readers]
    may_look_ahead = any(
        not plain and reader.looks_ahead is not False
        for plain, reader in zip(by_line, readers, strict=True)
    )
    if format.is_splittable(columns) and not may_look_ahead:
        return Resumption.ANYWHERE
    return Resumption.AFTER_CONTEXT if by_line == [True] else Resumption.BY_COMPARISON
