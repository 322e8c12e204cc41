"""The task runner, for the local engine and Spark: a streaming task with files around it.

A map task tries a fast path, and spills sorted runs. A reduce task merges runs. An engine decides
where each runs, and how the runs get from one to the other.
"""

import contextlib
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from mr_local import sorting
from mr_local.sorting import SortedRun
from mrcore.model.wire import BLOCK_SIZE, Write, whole_lines
from mrcore.seams import Part, Shortcut, Split, Step, Tally, Tasks
from mrcore.storage.writing import PartWriter
from mrcore.streaming.reading import Readable

Advance = Callable[[int], None]


class Outcome(NamedTuple):
    """What a finished task sends back."""

    tally: Tally
    # What a map task spilled, by partition.
    runs: dict[int, list[SortedRun]]
    # The file of the records that it rejected.
    rejects: str | None = None
    # Those that went through a part writer.
    parts: Sequence[Part] = ()


class PartTarget(NamedTuple):
    """Where a task's output goes if a part writer takes it."""

    writer: PartWriter
    directory: str
    name: str


class ConvertedTarget(NamedTuple):
    """A file that gets what `convert` makes of each block of a task's output."""

    path: str
    convert: Callable[[bytes], bytes]


# The path of a plain file, one of the above, or in this process a function.
Target = str | PartTarget | ConvertedTarget | Write


class ShortcutName(NamedTuple):
    """Names a `Shortcut`, so that a task which cannot import it can still run without it."""

    name: str
    reference: str

    @classmethod
    def of(cls, kind: type[Shortcut] | None) -> "ShortcutName | None":
        return cls(kind.name, f"{kind.__module__}:{kind.__qualname__}") if kind else None


def with_shortcut(
    kind: type[Shortcut], step: Step, splits: Sequence[Split], threads: int
) -> list[Readable]:
    """Return the splits, with a shortcut in place of those of each source that it fits."""
    readers: list[Readable] = []

    def read_together(split: Split) -> tuple[int, int]:
        return split.source, split.rank if step.mappers[split.source].reports_files else 0

    for (source, rank), group in groupby(splits, read_together):
        own = list(group)
        shortcut = kind(step._replace(mappers=(step.mappers[source],)), own, threads)
        shortcut.source = source
        shortcut.rank = rank
        readers += [shortcut] if shortcut.fits() else own
    return readers


class MapWork(NamedTuple):
    """One map task."""

    stage: int
    # Its number within the stage.
    part: int
    # Temporary files take their names from this.
    prefix: str
    # Unused if the stage has a reducer.
    output: Target
    splits: list[Split]
    # If it has one: the number of partitions, and of key fields.
    shuffle: tuple[int, int] | None
    shortcut: ShortcutName | None = None
    threads: int = 1

    @property
    def size(self) -> int:
        return sum(split.size for split in self.splits)

    def perform(self, tasks: Tasks, advance: Advance) -> Outcome:
        """Run the task. If its shortcut fails in any way, run it again without."""
        if not self.shortcut:
            return self._map(self.splits, tasks, advance)
        with contextlib.suppress(Exception):
            kind = pkgutil.resolve_name(self.shortcut.reference)
            step = tasks.shipment.open()[self.stage - 1]
            readers = with_shortcut(kind, step, self.splits, self.threads)
            outcome = self._map(readers, tasks, advance)
            outcome.tally.fast_paths[self.shortcut.name] += 1
            return outcome
        outcome = self._map(self.splits, tasks, advance)
        outcome.tally.fallbacks[self.shortcut.name] += 1
        return outcome

    def _map(self, splits: Sequence[Readable], tasks: Tasks, advance: Advance) -> Outcome:
        with open(f"{self.prefix}-rejects", "wb") as rejects:
            run = partial(
                tasks.map,
                self.stage,
                splits,
                reject=rejects.write,
                advance=advance,
                number=self.part,
            )
            if self.shuffle is None:
                with _writing(self.output, tasks.memory) as (write, parts):
                    tally = run(write)
                return Outcome(tally, {}, rejects.name, parts)
            spiller = sorting.Spiller(self.prefix, *self.shuffle, tasks.memory)
            tally = run(spiller.write)
            spiller.spill()
            return Outcome(tally, spiller.runs, rejects.name)


class ReduceWork(NamedTuple):
    """One reduce task: a partition, or a range of its keys."""

    stage: int
    # The partition.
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
            tally = tasks.reduce(self.stage, blocks(), write, number=self.part)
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


class ConvertWork(NamedTuple):
    """Converts a range of whole lines of a temporary file."""

    output: ConvertedTarget
    path: str
    start: int
    size: int

    def perform(self, tasks: Tasks, advance: Advance) -> Outcome:
        with open(self.path, "rb") as file, _writing(self.output, tasks.memory) as (write, _):
            file.seek(self.start)
            sizes = (min(BLOCK_SIZE, left) for left in range(self.size, 0, -BLOCK_SIZE))
            for block in whole_lines(map(file.read, sizes)):
                write(block)
                advance(len(block))
        return Outcome(Tally(), {})


@contextlib.contextmanager
def _writing(target: Target, memory: int) -> Iterator[tuple[Write, list[Part]]]:
    """Give the function that takes a task's output, and a list that gets a part writer's parts."""
    if isinstance(target, PartTarget):
        with target.writer.open(target.directory, target.name, memory) as output:
            yield output.write, output.parts
    elif isinstance(target, ConvertedTarget):
        with open(target.path, "wb") as file:
            yield lambda block: file.write(target.convert(block)), []
    elif isinstance(target, str):
        with open(target, "wb") as file:
            yield file.write, []
    else:
        yield target, []


Work = MapWork | ReduceWork | RewriteWork | ConvertWork
