"""The units of work that a worker performs: a streaming task with files around it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mr_local import sorting
from mr_local.sorting import SortedRun
from mrcore.model.wire import Write
from mrcore.shipping.tasks import Tasks
from mrcore.storage.splits import Split
from mrcore.streaming.reading import Readable, Shortcut
from mrcore.streaming.tally import Tally

Advance = Callable[[int], None]


class Outcome(NamedTuple):
    tally: Tally
    runs: dict[int, list[SortedRun]]
    # The file that holds them.
    rejects: str | None = None


class MapWork(NamedTuple):
    stage: int
    part: int
    # Temporary files take their names from this.
    prefix: str
    # A path, or in this process a function. Unused if the stage has a reducer.
    output: str | Write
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
                with _writing(self.output) as write:
                    tally = tasks.map(self.stage, splits, write, rejects.write, advance)
                return Outcome(tally, {}, rejects.name)
            spiller = sorting.Spiller(self.prefix, *self.shuffle, tasks.memory)
            tally = tasks.map(self.stage, splits, spiller.write, rejects.write, advance)
            spiller.spill()
            return Outcome(tally, spiller.runs, rejects.name)


class ReduceWork(NamedTuple):
    stage: int
    part: int
    prefix: str
    output: str | Write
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

        with _writing(self.output) as write:
            return Outcome(tasks.reduce(self.stage, blocks(), write), {})


@contextlib.contextmanager
def _writing(output: str | Write) -> Iterator[Write]:
    if callable(output):
        yield output
    else:
        with open(output, "wb") as file:
            yield file.write


Work = MapWork | ReduceWork
