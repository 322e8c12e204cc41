"""The units of work that a worker performs: a streaming task with files around it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mr_local import sorting
from mr_local.sorting import SortedRun
from mrcore.model.wire import Write
from mrcore.shipping.tasks import Tasks
from mrcore.storage.manifest import Part
from mrcore.storage.splits import Split
from mrcore.storage.writing import PartWriter
from mrcore.streaming.reading import Readable, Shortcut
from mrcore.streaming.tally import Tally

Advance = Callable[[int], None]


class Outcome(NamedTuple):
    tally: Tally
    runs: dict[int, list[SortedRun]]
    # The file that holds them.
    rejects: str | None = None
    # Those that went through a part writer.
    parts: Sequence[Part] = ()


class PartTarget(NamedTuple):
    """Where a task's output goes if a part writer takes it."""

    writer: PartWriter
    directory: str
    name: str


# The path of a plain file, a part writer, or in this process a function.
Target = str | PartTarget | Write


class MapWork(NamedTuple):
    stage: int
    part: int
    # Temporary files take their names from this.
    prefix: str
    # Unused if the stage has a reducer.
    output: Target
    splits: list[Split]
    # If it has one: the number of partitions, and of key fields.
    shuffle: tuple[int, int] | None
    shortcut: type[Shortcut] | None = None
    threads: int = 1

    @property
    def size(self) -> int:
        return sum(split.size for split in self.splits)

    def perform(self, tasks: Tasks, advance: Advance) -> Outcome:
        if self.shortcut:
            with contextlib.suppress(Exception):
                step = tasks.shipment.open()[self.stage - 1]
                return self._map([self.shortcut(step, self.splits, self.threads)], tasks, advance)
        return self._map(self.splits, tasks, advance)

    def _map(self, splits: Sequence[Readable], tasks: Tasks, advance: Advance) -> Outcome:
        with open(f"{self.prefix}-rejects", "wb") as rejects:
            if self.shuffle is None:
                with _writing(self.output, tasks.memory) as (write, parts):
                    tally = tasks.map(self.stage, splits, write, rejects.write, advance)
                return Outcome(tally, {}, rejects.name, parts)
            spiller = sorting.Spiller(self.prefix, *self.shuffle, tasks.memory)
            tally = tasks.map(self.stage, splits, spiller.write, rejects.write, advance)
            spiller.spill()
            return Outcome(tally, spiller.runs, rejects.name)


class ReduceWork(NamedTuple):
    stage: int
    part: int
    prefix: str
    output: Target
    runs: list[SortedRun]
    # The range of lines to take from the runs; None leaves an end open.
    low: bytes | None
    high: bytes | None
    size: int

    def perform(self, tasks: Tasks, advance: Advance) -> Outcome:
        def blocks() -> Iterator[bytes]:
            runs = [sorting.narrowed(run, self.low, self.high) for run in self.runs]
            for block in sorting.merge(runs, tasks.memory, self.prefix):
                advance(len(block))
                yield block

        with _writing(self.output, tasks.memory) as (write, parts):
            tally = tasks.reduce(self.stage, blocks(), write)
        return Outcome(tally, {}, None, parts)


class RewriteWork(NamedTuple):
    """Passes one finished file through the part writer."""

    writer: PartWriter
    split: Split
    directory: str

    @property
    def size(self) -> int:
        return self.split.size

    def perform(self, tasks: Tasks, advance: Advance) -> Outcome:
        parts = self.writer.rewrite(self.split, self.directory, tasks.memory)
        advance(self.size)
        return Outcome(Tally(), {}, None, parts)


@contextlib.contextmanager
def _writing(target: Target, memory: int) -> Iterator[tuple[Write, list[Part]]]:
    """Give the function that takes a task's output, and a list that gets a part writer's parts."""
    if isinstance(target, PartTarget):
        with target.writer.open(target.directory, target.name, memory) as output:
            yield output.write, output.parts
    elif isinstance(target, str):
        with open(target, "wb") as file:
            yield file.write, []
    else:
        yield target, []


Work = MapWork | ReduceWork | RewriteWork
