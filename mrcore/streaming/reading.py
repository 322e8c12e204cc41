"""The input of a map task: from a split to batches, through a part format or an importer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, BinaryIO, ClassVar, NamedTuple

from mrcore.model import wire
from mrcore.streaming.batches import Batch, TsvBatch
from mrcore.streaming.parsing import Parser, Text
from mrcore.streaming.plan import Layout, Step
from mrcore.streaming.task import Task


class Readable:
    """What a map task reads: a `Split`, or lines that an engine has fetched in its own way."""

    # The number of the step's mapper that takes it.
    source: int
    # The place of its file among those of the step's input.
    rank: int = 0

    def texts(self, layout: Layout, task: Task) -> Iterator[Text]:
        """Yield the lines of the file, or of each member of an archive."""
        raise NotImplementedError

    def batches(self, layout: Layout, wanted: Sequence[int], task: Task) -> Iterator[Batch]:
        """Yield the records, with at least the columns at the `wanted` positions."""
        if not layout.format:
            yield from (layout.parts or Tsv()).read(self, layout, wanted, task)
            return
        for text in self.texts(layout, task):
            yield from Parser(text, layout, self.source, task).batches(wanted)


class Lines(Readable):
    """Blocks of clean lines that an engine already has."""

    def __init__(self, text: Text, source: int = 0, rank: int = 0) -> None:
        self.text = text
        self.source = source
        self.rank = rank

    def texts(self, layout: Layout, task: Task) -> Iterator[Text]:
        yield self.text


class Shortcut(Readable):
    """A quicker reader of all the splits of one local task, which may give `Counted` batches.

    It may raise anything at any time: the task is then run again without it.
    """

    name: ClassVar[str]
    source = 0
    # Whether this process is a worker, in which nothing outlasts the run.
    in_worker: ClassVar[bool] = False

    def __init__(self, step: Step, splits: Sequence[Any], threads: int) -> None:
        self.step, self.splits, self.threads = step, splits, threads

    def fits(self) -> bool:
        """Return whether it can read these splits for this step.

        It is asked only if the step combines, and has one source and a pure or copying mapper.
        """
        raise NotImplementedError


class Span(NamedTuple):
    """Records that are written together, and can later be read or skipped on their own."""

    block: bytes
    # Gives each one's time, as seconds since the epoch, if the dataset has times.
    seconds: Callable[[], list[str]]


class PartFormat:
    """An encoding of a dataset's parts, chosen with `--parts`."""

    name: ClassVar[str]
    suffix: ClassVar[str] = ""
    # Whether a part is TSV once it is decompressed, so that it needs no `read` of its own.
    is_text: ClassVar[bool] = False
    # The compiled modules that it imports, which a cluster's nodes are asked for before a job.
    requires: ClassVar[Sequence[str]] = ()

    def prepare(self, manifest: Any, blocks: Iterable[bytes], timed: bool) -> dict[str, Any] | None:
        """Return the `part_options` to write these records with, such as their column types."""
        return None

    def merge(self, manifest: Any, options: Sequence[Any]) -> dict[str, Any] | None:
        """Return the dataset's `part_options`, from those that `prepare` gave for each part.

        With this method, each task prepares and writes its own parts. Without it, a format that has
        `prepare` must wait for all tasks, and is then shown all the records in one process.
        """
        return None

    def agrees(self, options: Any, merged: Any) -> bool:
        """Return whether a part that was written with `options` can be read with `merged`."""
        return bool(options == merged)

    def read(
        self, split: Any, layout: Layout, wanted: Sequence[int], task: Task
    ) -> Iterator[Batch]:
        """Give the records of a `Split`, with at least the columns at the `wanted` positions."""
        raise NotImplementedError

    def write(self, spans: Iterable[Span], manifest: Any, stream: BinaryIO) -> list[int]:
        """Write one part. If a split can start at a span, return the byte where each starts."""
        raise NotImplementedError


class Tsv(PartFormat):
    """Lines of TAB-separated UTF-8, as tasks write them."""

    name = "tsv"
    is_text = True

    def read(
        self, split: Any, layout: Layout, wanted: Sequence[int], task: Task
    ) -> Iterator[Batch]:
        for text in split.texts(layout, task):
            line = text.first
            try:
                for block in text.blocks:
                    batch = TsvBatch(text.file, text.offset, line, block, layout)
                    yield batch
                    line += batch.lines
            except wire.LineTooLong as error:
                raise text.failure(line, str(error)) from None

    def write(self, spans: Iterable[Span], manifest: Any, stream: BinaryIO) -> list[int]:
        offsets, size = [], 0
        for span in spans:
            offsets.append(size)
            size += stream.write(span.block)
        return offsets
