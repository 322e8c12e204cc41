"""The local engine: divide a step into work for this machine's processes."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import pairwise

from mr_local import sorting
from mr_local.division import Division, divide, weight
from mr_local.pool import InlinePool, WorkerPool, usable_cpus
from mr_local.sorting import SortedRun
from mr_local.work import (
    Advance,
    MapWork,
    Outcome,
    PartTarget,
    ReduceWork,
    RewriteWork,
    ShortcutName,
    Target,
    Work,
    with_shortcut,
)
from mrcore.model import wire
from mrcore.model.wire import Write
from mrcore.seams import (
    Engine,
    Output,
    Part,
    Run,
    Shortcut,
    Split,
    Step,
    StoredFile,
    Tally,
    Tasks,
    Transaction,
    Trial,
    part_name,
)
from mrcore.storage.writing import PartWriter
from mrcore.streaming.map_task import takes_counted
from mrcore.streaming.reduce_task import is_divisible
from mrcore.streaming.tally import WRITTEN
from mrcore.streaming.task import block_size

# A map-only task's output waits on disk for its turn, so those tasks are kept short.
_LARGEST_MAP_ONLY_TASK = 32 << 20
_LARGEST_TASK = 512 << 20
# Below this many blocks, one more process costs more than it saves.
_FEWEST_BLOCKS = 16
# A shortcut's libraries take time to load, and memory of their own.
_SHORTCUT_MIN_INPUT = 16 << 20
_SHORTCUT_MIN_MEMORY = 256 << 20
# Reducing a line takes about as long as mapping this many bytes.
_BYTES_WORTH_A_LINE = 1000

Runs = dict[int, list[SortedRun]]


class LocalEngine(Engine):
    """Worker processes on this machine, and a sort that spills to disk."""

    name = "local"
    uses_part_writer = True

    @contextlib.contextmanager
    def started(self, run: Run, transaction: Transaction) -> Iterator[None]:
        settings, local_only_reason = run.settings, run.tasks.shipment.local_only_reason
        if local_only_reason and sum(split.size for split in run.splits) > _LARGEST_MAP_ONLY_TASK:
            run.reporter.note(f"running in one process, since {local_only_reason}")
        self._inline = bool(
            settings.debug or local_only_reason or any(s.is_pipe for s in run.splits)
        )
        self._workers = 1 if self._inline or settings.limit else settings.workers or usable_cpus()
        # Files that components put there are removed with the run's, even if it is killed.
        config = {**run.tasks.config, "mapreduce.task.tmp.dir": transaction.scratch}
        tasks = run.tasks._replace(memory=settings.memory_bytes // self._workers, config=config)
        self._smallest = _FEWEST_BLOCKS * block_size(tasks.memory // 2)
        self._scratch = transaction.scratch
        self._pool = (
            InlinePool(tasks)
            if self._inline
            else WorkerPool(tasks, self._workers, self._scratch, run.registry.own_packages)
        )
        with contextlib.closing(self._pool):
            yield

    def run_step(self, run: Run, step: Step, splits: Sequence[Split], output: Output) -> list[Part]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as spills:
            maps = self._map_works(run, step, splits, spills, output)
            outcomes = self._perform(run, step, "map", maps, output)
            if not step.reduction:
                return _gather(step, maps, outcomes, output)

            runs: Runs = {}
            for outcome in outcomes:
                for partition, found in outcome.runs.items():
                    runs.setdefault(partition, []).extend(found)
            reduces = list(self._reduce_works(step, runs, spills, output))
            if not (output.writer and len(reduces) > step.reduction.partitions):
                outcomes = self._perform(run, step, "reduce", reduces, output)
                return _gather(step, reduces, outcomes, output)

            # A reducer makes one part, so the output of its key ranges is first joined as TSV.
            plain = output._replace(directory=spills, writer=None)
            reduces = list(self._reduce_works(step, runs, spills, plain))
            parts = _gather(
                step, reduces, self._perform(run, step, "reduce", reduces, plain), plain
            )
            files = [StoredFile(os.path.join(spills, p.name), p.size or 0) for p in parts]
            joined = [Split(run.store(None), file, alias=file.path) for file in files]
            return self.rewrite(run, output.writer, joined, output.directory)

    def rewrite(
        self, run: Run, writer: PartWriter, splits: Sequence[Split], directory: str
    ) -> list[Part]:
        works = [RewriteWork(writer, split, directory) for split in splits]
        outcomes = self._pool.perform(works, _progress(run, "write", works))
        return [part for outcome in outcomes for part in outcome.parts]

    def scan(
        self,
        run: Run,
        tasks: Tasks,
        step: Step,
        splits: Sequence[Split],
        convert: Callable[[bytes], bytes],
    ) -> Generator[bytes | Tally, None, None] | None:
        """Read records for a `Dataset`, in several processes."""
        from mr_local.scanning import scan

        return scan(run, tasks, step, splits, convert)

    def convert_file(
        self, run: Run, tasks: Tasks, path: str, convert: Callable[[bytes], bytes]
    ) -> Generator[bytes | Tally, None, None] | None:
        """Convert the lines of a temporary file for a `Dataset`, in several processes."""
        from mr_local.scanning import convert_file

        return convert_file(run, tasks, path, convert)

    def _map_works(
        self, run: Run, step: Step, splits: Sequence[Split], spills: str, output: Output
    ) -> list[MapWork]:
        """Divide the splits into map tasks."""
        # Each task makes a part in every partition that it meets, so fewer tasks make fewer files.
        is_partitioned = output.writer and output.writer.manifest.partition
        largest = _LARGEST_TASK if step.reduction or is_partitioned else _LARGEST_MAP_ONLY_TASK
        smallest = sys.maxsize if run.settings.limit else self._smallest
        shuffle = step.reduction and (step.reduction.partitions, step.reduction.reducer.key_fields)
        tasks = divide(splits, step, Division(self._workers, smallest, largest))
        works = []
        for number, task in enumerate(tasks):
            prefix = os.path.join(spills, f"map{number}")
            out = self._target(output, number, prefix)
            threads = max(1, self._workers // len(tasks))
            shortcut = ShortcutName.of(self._shortcut(run, step, task))
            works.append(
                MapWork(step.number, number, prefix, out, task, shuffle, shortcut, threads)
            )
        return works

    def _shortcut(self, run: Run, step: Step, splits: list[Split]) -> type[Shortcut] | None:
        return None if self._inline else choose_shortcut(run, step, splits)

    def _reduce_works(
        self, step: Step, runs: Runs, spills: str, output: Output
    ) -> Iterator[ReduceWork]:
        """Yield a task for each partition, or for each of its key ranges if workers would idle."""
        assert step.reduction is not None
        for partition in range(step.reduction.partitions):
            own = runs.get(partition, [])
            size = sum(run.end - run.start for run in own)
            worth = size + _BYTES_WORTH_A_LINE * sum(run.lines for run in own)
            ranges = min(-(-self._workers // step.reduction.partitions), worth // self._smallest)
            bounds: list[bytes] = []
            if ranges > 1 and is_divisible(step.reduction):
                bounds = sorting.key_ranges(own, step.reduction.reducer.key_fields, ranges)
            for piece, (low, high) in enumerate(pairwise([None, *bounds, None])):
                prefix = os.path.join(spills, f"reduce{partition}.{piece}")
                out = prefix if piece else self._target(output, partition, prefix)
                share = size // (len(bounds) + 1)
                yield ReduceWork(step.number, partition, prefix, out, own, low, high, share)

    def _target(self, output: Output, number: int, temporary: str) -> Target:
        """Return where the task of that number writes: its part, a `temporary` file, or stdout."""
        if output.writer:
            return PartTarget(output.writer, output.directory, part_name(number))
        if not output.stream:
            return os.path.join(output.directory, part_name(number))
        return output.stream if self._inline else temporary

    def _perform(
        self, run: Run, step: Step, phase: str, works: Sequence[Work], output: Output
    ) -> Iterator[Outcome]:
        """Run tasks, report each to the driver, and yield their outcomes in order."""
        if len(run.plan) > 1:
            phase = f"stage {step.number} of {len(run.plan)}: {phase}"
        for outcome in self._pool.perform(works, _progress(run, phase, works)):
            with open(outcome.rejects or os.devnull, "rb") as rejects:
                output.report(outcome.tally, rejects)
            yield outcome

    def diagnose(self, trial: Trial | None) -> Iterator[tuple[str, str]]:
        spills = tempfile.gettempdir()
        yield "workers", str(usable_cpus())
        yield "spills", f"{spills} ({shutil.disk_usage(spills).free >> 30:,} GB free)"


def choose_shortcut(run: Run, step: Step, splits: list[Split]) -> type[Shortcut] | None:
    """Return the first fast path that fits a map task, if the task is large enough to repay it."""
    if run.settings.limit or run.settings.memory_bytes < _SHORTCUT_MIN_MEMORY:
        return None
    if not takes_counted(step):
        return None
    # A binary encoding has to load its library anyway.
    encodings = (step.mappers[split.source].layout.parts for split in splits)
    is_text = all(encoding is None or encoding.is_text for encoding in encodings)
    if is_text and sum(weight(s, s.is_packed()) for s in splits) < _SHORTCUT_MIN_INPUT:
        return None
    kinds: list[type[Shortcut]] = run.registry.components("shortcut")
    for kind in kinds:
        if with_shortcut(kind, step, splits, 1) != splits:
            return kind
    return None


def _progress(run: Run, phase: str, works: Sequence[Work]) -> Advance:
    """Return the function that the works report the bytes that they have read to."""
    return run.reporter.meter(phase, sum(work.size for work in works))


def _gather(
    step: Step, works: Sequence[MapWork | ReduceWork], outcomes: Iterator[Outcome], output: Output
) -> list[Part]:
    """Wait for a step's last tasks. Print their output, or return their parts."""
    if output.writer:
        return [part for outcome in outcomes for part in outcome.parts]
    records: dict[str, int] = {}
    for work, outcome in zip(works, outcomes, strict=True):
        name = part_name(work.part)
        if output.stream:
            _drain(work.output, output.stream)
            continue
        if name in records:
            with open(os.path.join(output.directory, name), "ab") as part:
                _drain(work.output, part.write)
        records[name] = records.get(name, 0) + outcome.tally.counts[WRITTEN, step.number]
    paths = {name: os.path.join(output.directory, name) for name in records}
    return [Part(name, records[name], os.path.getsize(path)) for name, path in paths.items()]


def _drain(output: Target, write: Write) -> None:
    """Pass on what a task left in a temporary file."""
    if isinstance(output, str):
        with open(output, "rb") as file:
            while chunk := file.read(wire.BLOCK_SIZE * 2):
                write(chunk)
        os.unlink(output)
