"""Run a step as one Spark job, and put the parts of the attempts that count in their place."""

import contextlib
import os
import pickle
import shutil
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
from pyspark import SparkContext

from mr_local.division import Division, divide
from mr_local.engine import choose_shortcut
from mr_local.work import ShortcutName
from mr_spark.executor import AbsoluteFile, Attempt, MapTask, ReduceTask
from mr_spark.payload import Payload, make_shared_directory
from mr_spark.submission import Submission
from mrcore import MRError, printable
from mrcore.seams import (
    Output,
    Part,
    Replaced,
    Run,
    Split,
    Step,
    TaskFailure,
    Transaction,
    part_name,
)
from mrcore.streaming.tally import WRITTEN

# Of a map task's input, as shares of --memory: 4 to 128 MB unless that is given.
_SMALLEST, _LARGEST = 128, 4


class StepRunner:
    """Runs the steps of one run in a Spark context."""

    def __init__(
        self, run: Run, context: SparkContext, payload: Payload, transaction: Transaction
    ) -> None:
        self.run, self.context, self.payload, self.transaction = run, context, payload, transaction

    def check_executors(self) -> None:
        """Raise if an executor lacks something that the job needs."""
        if self.payload.check:
            with self._submitted("trial: ", [self.payload.check]) as attempts:
                for _ in attempts:
                    pass  # A failed check raises.

    def run_step(self, step: Step, splits: Sequence[Split], output: Output) -> list[Part]:
        directory = os.path.join(self.payload.shared, f"attempts-{step.number}")
        make_shared_directory(directory)
        os.makedirs(output.directory, exist_ok=True)
        maps = self._map_tasks(step, splits, directory)
        reduce = ReduceTask(step.number, directory)
        partitions = step.reduction.partitions if step.reduction else 0
        stages = len(self.run.plan)
        title = f"stage {step.number} of {stages}: " if stages > 1 else ""
        done: list[Attempt] = []
        with self._submitted(title, maps, reduce, partitions, splits) as attempts:
            for attempt in attempts:
                with open(attempt.rejects or os.devnull, "rb") as rejects:
                    output.report(attempt.tally, rejects)
                done.append(attempt)
        writers = done[len(maps) :] if step.reduction else done
        parts = [_commit(attempt, step, output.directory, n) for n, attempt in enumerate(writers)]
        if output.kept and step is not self.run.plan[-1]:
            # The driver looks for a stage that it keeps among its own files.
            place = os.path.relpath(output.directory, self.payload.shared)
            kept = os.path.join(self.transaction.scratch, place)
            shutil.copytree(output.directory, kept, dirs_exist_ok=True)
        return parts

    def _map_tasks(self, step: Step, splits: Sequence[Split], directory: str) -> list[MapTask]:
        reduction, memory = step.reduction, self.run.tasks.memory
        shuffle = reduction and (reduction.partitions, reduction.reducer.key_fields)
        sizes = Division(self.context.defaultParallelism, memory // _SMALLEST, memory // _LARGEST)
        tasks = []
        for number, own in enumerate(divide(splits, step, sizes)):
            shortcut = ShortcutName.of(choose_shortcut(self.run, step, own))
            shipped = [_for_executors(split) for split in own]
            tasks.append(MapTask(step.number, number, directory, shipped, shuffle, shortcut))
        return tasks

    @contextlib.contextmanager
    def _submitted(
        self,
        title: str,
        tasks: Sequence[Any],
        reduce: ReduceTask | None = None,
        partitions: int = 0,
        splits: Sequence[Split] = (),
    ) -> Iterator[Iterator[Attempt]]:
        """Run a Spark job for the length of the block, and give its tasks' attempts in order."""
        submission = Submission(self.context, self.payload.shared, tasks, reduce, partitions)
        with contextlib.closing(submission):
            reports = submission.reports(title, self.run.reporter)
            yield (self._read_report(host, report, splits) for host, report in reports)

    def _read_report(self, host: str, report: bytes | None, splits: Sequence[Split]) -> Attempt:
        """Return the attempt in a task's report, or raise its error with the user's own paths."""
        if report is None:
            raise MRError(
                f"the executor on {host} cannot read and write {self.payload.shared}. Spark needs a"
                " directory that all nodes mount at one path, and that the executors' user may"
                " write to: put the output there with -o, or name it with --shared-dir."
            )
        outcome = pickle.loads(report)
        if isinstance(outcome, Attempt):
            outcome.tally.samples[:] = map(self._own_reject, outcome.tally.samples)
            return outcome
        if isinstance(outcome, TaskFailure):
            raise TaskFailure(
                self.payload.bundle.with_own_paths(outcome.advice),
                outcome.culprit and self._own_reject(outcome.culprit),
                list(map(self._own_reject, outcome.samples)),
            )
        if isinstance(outcome, Replaced):
            _refuse_unshared(host, outcome.args[0], splits)
        elif type(outcome) is MRError:
            raise MRError(self.payload.bundle.with_own_paths(str(outcome)))
        raise outcome

    def _own_reject(self, reject: Any) -> Any:
        return reject._replace(traceback=self.payload.bundle.with_own_paths(reject.traceback))


def _for_executors(split: Split) -> Split:
    """Return a split that reads the same bytes on another machine, and when run again."""
    if split.store.name != "file":
        return split
    # A log may grow, and a task that is run again must read what it read before.
    end = split.file.size if split.end is None and not split.is_packed() else split.end
    return attrs.evolve(split, store=AbsoluteFile(split.store, split.file.path), end=end)


def _refuse_unshared(host: str, path: str, splits: Sequence[Split]) -> None:
    """Raise if an executor did not find a listed file that is still there for the client."""
    for split in splits:
        if os.path.realpath(split.file.path) == path:
            with split.open():
                raise MRError(
                    f"the executor on {host} has no {printable(path)}, or another file of that"
                    " name. Put the input on a file system that all nodes mount at one path."
                )


def _commit(attempt: Attempt, step: Step, directory: str, number: int) -> Part:
    """Move an attempt's file into the output, as the part of that number."""
    assert attempt.part is not None
    name = part_name(number)
    size = os.path.getsize(shutil.move(attempt.part, os.path.join(directory, name)))
    if size != attempt.size:
        raise MRError(
            f"an executor wrote {attempt.size:,} bytes to {attempt.part}, but {size:,} have reached"
            " this machine: the shared file system must show a file whole once it is closed"
        )
    return Part(name, attempt.tally.counts[WRITTEN, step.number], size)
