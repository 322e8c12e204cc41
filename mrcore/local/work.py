"""The units of work that a worker performs: a streaming task with files around it."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mrcore import wire
from mrcore.local import sorting
from mrcore.local.sorting import SortedRun
from mrcore.local.splits import FileSplit
from mrcore.stages.plan import Step
from mrcore.stages.shipping import Shipment
from mrcore.storage import files
from mrcore.storage.ledger import Fingerprint, Fingerprinter
from mrcore.streaming.map_task import run_map
from mrcore.streaming.reading import Split
from mrcore.streaming.reduce_task import run_reduce
from mrcore.streaming.tally import Tally
from mrcore.streaming.task import Task
from mrcore.wire import Write

Advance = Callable[[int], None]


class Context(NamedTuple):
    """What all the work of one run shares."""

    shipment: Shipment
    side_files: dict[str, str]
    max_bad: int | None
    memory: int
    limit: int | None = None
    salvage: bool = False
    fingerprint: bool = False

    @property
    def block_size(self) -> int:
        return max(64, min(wire.BLOCK_SIZE, self.memory // 64))


class Outcome(NamedTuple):
    tally: Tally
    runs: dict[int, list[SortedRun]]
    fingerprints: list[Fingerprint]


class MapWork(NamedTuple):
    stage: int
    # Temporary files take their names from this.
    prefix: str
    # A path, or in this process a function. Unused if the stage has a reducer.
    output: str | Write
    splits: list[FileSplit]

    @property
    def rejects(self) -> str:
        return f"{self.prefix}-rejects"

    @property
    def size(self) -> int:
        return sum(split.size for split in self.splits)

    def perform(self, context: Context, advance: Advance) -> Outcome:
        plan = context.shipment.open()
        step, printers = plan[self.stage - 1], list[Fingerprinter]()
        runs: dict[int, list[SortedRun]] = {}
        with open(self.rejects, "wb") as rejects:
            # Half for the fold, half for the sort behind it.
            task = Task(context.side_files, context.max_bad, context.memory // 2, rejects.write)
            splits = (self._open(s, step, context, task, advance, printers) for s in self.splits)
            limit = context.limit if self.stage == 1 else None
            if step.reduction is None:
                with _writing(self.output) as write:
                    run_map(step, splits, write, task, limit)
            else:
                keys, partitions = step.reduction.reducer.key_fields, step.reduction.partitions
                spiller = sorting.Spiller(self.prefix, partitions, keys, context.memory)
                run_map(step, splits, spiller.write, task, limit)
                spiller.spill()
                runs = spiller.runs
        return Outcome(task.tally, runs, [printer.result() for printer in printers])

    @staticmethod
    def _open(
        split: FileSplit,
        step: Step,
        context: Context,
        task: Task,
        advance: Advance,
        printers: list[Fingerprinter],
    ) -> Split:
        layout = step.sources[split.source].layout
        blocks = split.blocks(layout, context.block_size, advance, context.salvage)
        if context.salvage:
            blocks = files.salvaged(blocks, split.label, lambda n: task.tally.notes.update([n]))
        if context.fingerprint:
            printers.append(Fingerprinter(offset=split.start))
            blocks = printers[-1].watch(blocks)
        return Split(split.source, split.label, split.start, blocks, split.skip)


class ReduceWork(NamedTuple):
    stage: int
    prefix: str
    output: str | Write
    partition: int
    runs: list[SortedRun]
    # The range of lines to take from the runs; None leaves an end open.
    low: bytes | None
    high: bytes | None

    def perform(self, context: Context, advance: Advance) -> Outcome:
        plan = context.shipment.open()
        task = Task(context.side_files, context.max_bad, context.memory, lambda data: None)

        def blocks() -> Iterator[bytes]:
            runs = [sorting.narrowed(run, self.low, self.high) for run in self.runs]
            for block in sorting.merge(runs, context.memory, self.prefix):
                advance(len(block))
                yield block

        with _writing(self.output) as write:
            run_reduce(plan[self.stage - 1], blocks(), write, task)
        return Outcome(task.tally, {}, [])


@contextlib.contextmanager
def _writing(output: str | Write) -> Iterator[Write]:
    if callable(output):
        yield output
    else:
        with open(output, "wb") as file:
            yield file.write


Work = MapWork | ReduceWork
