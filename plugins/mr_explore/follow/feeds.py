"""Turn the bytes of one log into batches as they come, with the parser of a map task."""

import threading
from collections.abc import Iterator
from queue import SimpleQueue

from mr_explore.follow.logs import Log
from mrcore.model.wire import LINE_LIMIT
from mrcore.seams import Batch, BoundMapper, Parser, Task, Text
from mrcore.storage.unpacking import clean
from mrcore.streaming.reader import RecordReader
from mrcore.streaming.reading import Lines


class Feed:
    """Parses one log for one source of a step. This one is for formats with a record on a line."""

    # Whether a record is known to be whole only when the next one starts.
    looks_ahead = False

    def __init__(self, log: Log, bound: BoundMapper, source: int, task: Task) -> None:
        self.log = log
        self.source = source
        self._layout = bound.layout
        self._wanted = bound.wanted
        self._task = task
        # The number of the next line, and the offset from which lines are counted.
        self._line = 1
        self._origin = log.start
        self._half_line = b""

    def push(self, chunk: bytes) -> list[Batch]:
        """Return the records that these bytes complete."""
        # A writer that did not open its file to append leaves NULs where it was truncated.
        data = self._half_line + chunk if self._half_line else chunk.lstrip(b"\0")
        end = data.rfind(b"\n") + 1
        if len(data) - end > LINE_LIMIT:
            end = len(data)  # For the parser to refuse.
        self._half_line = data[end:]
        return self._parse(data[:end])

    def pause(self) -> list[Batch]:
        """Return a record that was held back for further lines, now that none has come."""
        return []

    def close(self) -> list[Batch]:
        """Return what is left, as at the end of a file."""
        rest = self._half_line
        self._half_line = b""
        return self._parse(rest)

    def _parse(self, data: bytes) -> list[Batch]:
        if not data:
            return []
        lines = Lines(self._text(iter([data])), self.source)
        self._line += data.count(b"\n")
        return list(lines.batches(self._layout, self._wanted, self._task))

    def _text(self, chunks: Iterator[bytes]) -> Text:
        at_start = (self._origin, self._line) == (0, 1)
        blocks = clean(chunks, self._layout, self.log.name, at_start=at_start)
        return Text(self.log.name, blocks, self._origin, self._line, self.log.modified)


class _StatefulFeed(Feed):
    """Parses a format in which a line depends on those before: a header, or a record's start."""

    def __init__(self, log: Log, bound: BoundMapper, source: int, task: Task) -> None:
        super().__init__(log, bound, source, task)
        self.looks_ahead = _looks_ahead(bound)
        self._thread: _ParserThread | None = None
        self._is_within_line = False
        # Until its first record, --tail may give the last lines of an earlier one.
        self._is_before_first = self.looks_ahead and log.start > 0
        if log.start and not self.looks_ahead:
            self._read_skipped()

    def push(self, chunk: bytes) -> list[Batch]:
        batches = self._send(chunk, counted=not self._is_before_first)
        if batches:
            self._is_before_first = False
        return batches

    def pause(self) -> list[Batch]:
        return self.close() if self.looks_ahead and not self._is_within_line else []

    def close(self) -> list[Batch]:
        thread = self._thread
        self._thread = None
        self._is_before_first = self._is_before_first and thread is None
        return thread.send(None) if thread else []

    def _read_skipped(self) -> None:
        """Parse the lines that --tail skips, and drop their records: a header may be among them."""
        self._origin = 0
        remaining = self.log.start
        for chunk in self.log.preview():
            self._send(chunk[:remaining], counted=False)
            remaining -= len(chunk)
            if remaining <= 0:
                return

    def _send(self, chunk: bytes, counted: bool) -> list[Batch]:
        if self._thread is None:
            self._thread = _ParserThread()
            text = self._text(self._thread.chunks)
            self._thread.start(Parser(text, self._layout, self.source, self._task), self._wanted)
        self._thread.parser.task = self._task if counted else RecordReader().task
        self._line += chunk.count(b"\n")
        self._is_within_line = not chunk.endswith(b"\n")
        return self._thread.send(chunk)


class _ParserThread:
    """Lets bytes be pushed into a parser, which pulls them. It runs only while `send` waits."""

    def __init__(self) -> None:
        self.chunks = self._receive()
        self._inbox: SimpleQueue[bytes | None] = SimpleQueue()
        # Gets None each time that the parser has used up its input, or else the error.
        self._outbox: SimpleQueue[BaseException | None] = SimpleQueue()
        self._batches: list[Batch] = []
        self._has_failed = False

    def start(self, parser: Parser, wanted: list[int]) -> None:
        self.parser = parser
        threading.Thread(target=self._run, args=[wanted], daemon=True).start()

    def send(self, chunk: bytes | None) -> list[Batch]:
        """Give the parser a chunk, or None for the end, and return the records that come of it."""
        if self._has_failed:
            return []
        self._inbox.put(chunk)
        error = self._outbox.get()
        if error:
            self._has_failed = True
            raise error
        batches = [*self._batches, *self.parser.flush()]
        self._batches.clear()
        return batches

    def _receive(self) -> Iterator[bytes]:
        while (chunk := self._inbox.get()) is not None:
            yield chunk
            self._outbox.put(None)

    def _run(self, wanted: list[int]) -> None:
        try:
            for batch in self.parser.batches(wanted):
                self._batches.append(batch)
            for _ in self.chunks:  # An importer may stop before its input does.
                pass
        except BaseException as error:
            self._outbox.put(error)
        else:
            self._outbox.put(None)


def open_feed(log: Log, bound: BoundMapper, source: int, task: Task) -> Feed:
    """Return the feed that suits a source's format."""
    is_stateless = bound.layout.splittable and not _looks_ahead(bound)
    return (Feed if is_stateless else _StatefulFeed)(log, bound, source, task)


def _looks_ahead(bound: BoundMapper) -> bool:
    layout = bound.layout
    return bool(layout.format and layout.format.build(layout.columns).looks_ahead)
