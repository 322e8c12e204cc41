"""Take a plan through its stages on this machine."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import pairwise

from mrcore import wire
from mrcore.engine import Run, refuse_wrong_format
from mrcore.local import sorting
from mrcore.local.pool import InlinePool, WorkerPool
from mrcore.local.rejects import Rejects
from mrcore.local.sorting import SortedRun
from mrcore.local.splits import Division, FileSplit, divide
from mrcore.local.work import Context, MapWork, Outcome, ReduceWork, Work
from mrcore.stages.plan import Step
from mrcore.stages.shipping import ship
from mrcore.storage import dataset, output
from mrcore.storage.ledger import Fingerprint
from mrcore.streaming.reduce_task import is_divisible
from mrcore.streaming.tally import Tally, TaskFailure
from mrcore.wire import Write

# A map-only task's output waits on disk for its turn, so those tasks are kept short.
_LARGEST_MAP_ONLY_TASK = 32 << 20
_LARGEST_TASK = 512 << 20
# Below this many blocks, one more process costs more than it saves.
_FEWEST_BLOCKS = 16
# Reducing a line takes about as long as mapping this many bytes.
_BYTES_WORTH_A_LINE = 1000


def run_job(run: Run) -> Tally:
    splits = [FileSplit.whole(source, file) for source, file in run.files]
    if run.outdir is None:
        return Execution(run, None).perform(splits)
    with replacing(run, run.outdir) as staging:
        tally = Execution(run, staging).perform(splits)
        dataset.seal(staging, dataset.DatasetSchema(run.plan[-1].emits))
    return tally


def show_plan(run: Run) -> Tally:
    """Make every check of a run, and describe it."""
    if run.outdir:
        _check_output(run, run.outdir)
    ship(run.plan)
    size = sum(file.size for _, file in run.files)
    lines = [f"input: {len(run.files):,} files, {size:,} bytes"]
    for step in run.plan:
        bound = [("map", source.mapper, source.fields, source.emits) for source in step.sources]
        lines += [
            f"stage {step.number} {phase}: {type(component).__name__}"
            f" ({', '.join(fields)}) -> ({', '.join(emits)})"
            for phase, component, fields, emits in (
                [*bound, ("reduce", *step.reduction[:3])] if step.reduction else bound
            )
        ]
    run.write(wire.encode("\n".join([*lines, f"output: {run.outdir or 'stdout'}", ""])))
    return Tally()


def _check_output(run: Run, outdir: str) -> None:
    output.refuse_dangerous(outdir, run.local_inputs + run.protected)
    if not run.settings.force:
        output.refuse_precious(outdir)


@contextlib.contextmanager
def replacing(run: Run, outdir: str) -> Iterator[str]:
    _check_output(run, outdir)

    def check() -> None:
        if not run.settings.force:
            output.refuse_precious(outdir)

    with output.replacing(outdir, check, run.reporter.say) as staging:
        yield staging


class Execution:
    """One run, into `directory`, or with None into `run.write`."""

    pool: InlinePool | WorkerPool
    scratch: str

    def __init__(
        self,
        run: Run,
        directory: str | None,
        *,
        salvage: bool = False,
        fingerprint: bool = False,
        earlier_lines: int = 0,
    ) -> None:
        settings = run.settings
        self.run, self.directory, self.earlier_lines = run, directory, earlier_lines
        shipment = ship(run.plan)
        piped = any(file.pipe for _, file in run.files)
        self.inline = bool(settings.debug or shipment.confined or piped)
        self.workers = 1 if self.inline else settings.worker_count
        memory = settings.memory_bytes // self.workers
        self.context = Context(
            shipment, run.side_files, settings.max_bad, memory, settings.limit, salvage, fingerprint
        )
        self.tally = Tally()
        self.rejects = Rejects(directory, run.reporter.say)
        # One for each file of the input, if asked for.
        self.fingerprints: list[Fingerprint] = []
        self._kept_stages = False

    def perform(self, splits: Sequence[FileSplit]) -> Tally:
        confined = self.context.shipment.confined
        if confined and sum(split.size for split in splits) > _LARGEST_MAP_ONLY_TASK:
            self.run.reporter.say(f"note: running in one process, since {confined}")
        with contextlib.ExitStack() as stack:
            self.scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="mr-"))
            if self.inline:
                self.pool = InlinePool(self.context)
            else:
                self.pool = WorkerPool(self.context, self.workers, self.scratch)
            stack.callback(self.pool.close)
            stack.enter_context(self.run.reporter.working())
            stack.callback(self._keep_stages_aside)
            for step in self.run.plan[:-1]:
                splits = self._inner_stage(step, splits)
            self._stage(self.run.plan[-1], splits, self.directory)
            if self.directory and self._kept_stages:
                shutil.move(self._stages, os.path.join(self.directory, dataset.STAGES))
                self._kept_stages = False
        return self.tally

    @property
    def _stages(self) -> str:
        return os.path.join(self.scratch, dataset.STAGES)

    def _keep_stages_aside(self) -> None:
        """For a run with no output directory, or one that failed."""
        if self._kept_stages:
            kept = tempfile.mkdtemp(prefix="mr-stages-")
            os.replace(self._stages, kept)
            self.run.reporter.say(f"the stages' output is kept in {kept}")

    def _inner_stage(self, step: Step, splits: Sequence[FileSplit]) -> list[FileSplit]:
        directory = os.path.join(self._stages, str(step.number))
        os.makedirs(directory)
        self._stage(step, splits, directory)
        dataset.seal(directory, dataset.DatasetSchema(step.emits))
        self._kept_stages = self.run.settings.keep_stages
        label = f"the output of stage {step.number}"
        return [
            FileSplit.of_own(part, f"{label} ({os.path.basename(part)})")
            for part in dataset.parts(directory)
        ]

    def _stage(self, step: Step, splits: Sequence[FileSplit], directory: str | None) -> None:
        with tempfile.TemporaryDirectory(dir=self.scratch) as spills:
            runs = self._map(step, splits, spills, directory)
            if step.reduction:
                self._reduce(step, runs, spills, directory)

    def _map(
        self, step: Step, splits: Sequence[FileSplit], spills: str, directory: str | None
    ) -> dict[int, list[SortedRun]]:
        largest = _LARGEST_TASK if step.reduction else _LARGEST_MAP_ONLY_TASK
        smallest = _FEWEST_BLOCKS * self.context.block_size
        if self.context.limit:
            smallest = sys.maxsize
        tasks = divide(splits, step.sources, Division(self.workers, smallest, largest))
        works = []
        for number, task in enumerate(tasks):
            prefix = os.path.join(spills, f"map{number}")
            works.append(
                MapWork(step.number, prefix, self._output(directory, number, prefix), task)
            )

        self.rejects.expect(splits)
        runs: dict[int, list[SortedRun]] = {}
        outcomes = self._outcomes(step, "map", works, sum(work.size for work in works))
        for work, outcome in zip(works, outcomes, strict=True):
            self.rejects.collect(work.rejects)
            for partition, found in outcome.runs.items():
                runs.setdefault(partition, []).extend(found)
            for split, fingerprint in zip(work.splits, outcome.fingerprints, strict=False):
                whole = self.fingerprints.pop().followed_by(fingerprint) if split.start else None
                self.fingerprints.append(whole or fingerprint)
            if directory is None and not step.reduction:
                _drain(work.output, self.run.write)
        if step.number == 1:
            refuse_wrong_format(self.run.plan, self.tally, self.context.max_bad, self.earlier_lines)
        return runs

    def _reduce(
        self, step: Step, runs: dict[int, list[SortedRun]], spills: str, directory: str | None
    ) -> None:
        assert step.reduction is not None
        works, total = [], 0
        for partition in range(step.reduction.partitions):
            own = runs.get(partition, [])
            size = sum(run.end - run.start for run in own)
            total += size
            worth = size + _BYTES_WORTH_A_LINE * sum(run.lines for run in own)
            ranges = min(
                -(-self.workers // step.reduction.partitions),
                worth // (_FEWEST_BLOCKS * self.context.block_size),
            )
            bounds: list[bytes] = []
            if ranges > 1 and is_divisible(step.reduction):
                bounds = sorting.key_ranges(own, step.reduction.reducer.key_fields, ranges)
            for piece, (low, high) in enumerate(pairwise([None, *bounds, None])):
                prefix = os.path.join(spills, f"reduce{partition}.{piece}")
                out = prefix if piece and directory else self._output(directory, partition, prefix)
                works.append(ReduceWork(step.number, prefix, out, partition, own, low, high))

        for work, _ in zip(works, self._outcomes(step, "reduce", works, total), strict=True):
            if directory is None:
                _drain(work.output, self.run.write)
            elif work.low is not None:
                with open(os.path.join(directory, dataset.part_name(work.partition)), "ab") as part:
                    _drain(work.output, part.write)

    def _output(self, directory: str | None, number: int, temporary: str) -> str | Write:
        if directory:
            return os.path.join(directory, dataset.part_name(number))
        return self.run.write if self.inline else temporary

    def _outcomes(
        self, step: Step, phase: str, works: Sequence[Work], size: int
    ) -> Iterator[Outcome]:
        if len(self.run.plan) > 1:
            phase = f"stage {step.number} of {len(self.run.plan)}: {phase}"
        done = 0

        def advance(amount: int) -> None:
            nonlocal done
            done += amount
            self.run.reporter.progress(phase, min(1, done / size) if size else 0)

        outcomes = self.pool.perform(works, advance)
        for _ in works:
            try:
                outcome = next(outcomes)
            except TaskFailure as failure:
                culprit = failure.culprit and self.rejects.locate(failure.culprit)
                raise TaskFailure(failure.advice, culprit, failure.samples) from failure.__cause__
            outcome.tally.samples[:] = map(self.rejects.locate, outcome.tally.samples)
            self.tally.absorb(outcome.tally)
            self.tally.enforce(self.context.max_bad)
            yield outcome


def _drain(output: str | Write, write: Write) -> None:
    """Pass on what a task left in a temporary file."""
    if isinstance(output, str):
        with open(output, "rb") as file:
            while chunk := file.read(wire.BLOCK_SIZE * 2):
                write(chunk)
        os.unlink(output)
