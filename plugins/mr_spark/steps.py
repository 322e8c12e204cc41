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
from mr_spark.executor import (
    CHECKED,
    GET_MODULE,
    AbsoluteFile,
    Attempt,
    Checked,
    CheckTask,
    MapTask,
    NotShared,
    Places,
    ReduceTask,
    RewriteTask,
)
from mr_spark.payload import Payload
from mr_spark.session import SPARK_ERRORS
from mr_spark.submission import Submission
from mrcore import MRError, printable
from mrcore.seams import Output, Part, Replaced, Run, Split, Step, StoredFile, TaskFailure
from mrcore.shipping.serializing import JobPickler
from mrcore.storage.uploads import Destination
from mrcore.storage.writing import PartWriter

# Of a map task's input, as shares of --memory: 4 to 128 MB unless that is given.
_SMALLEST, _LARGEST = 128, 4
_REWRITES_FOR_A_CORE = 2


class StepRunner:
    """Runs the steps of one run in a Spark context.

    `output` is set if executors are to upload the output's parts themselves.
    """

    def __init__(
        self,
        run: Run,
        context: SparkContext,
        payload: Payload,
        workspace: Destination,
        output: Destination | None,
    ) -> None:
        self.run, self.context, self.payload = run, context, payload
        self.workspace, self.output = workspace, output
        self.uses_writer = payload.bundle.tasks.writer is not None
        self._bundle = context.broadcast(payload.files)
        # The working files of the inner stages' parts, by the paths that the driver has for them.
        self._inner_parts: dict[str, StoredFile] = {}

    def close(self) -> None:
        with contextlib.suppress(*SPARK_ERRORS, OSError):
            self._bundle.destroy()

    def check_executors(self, splits: Sequence[Split]) -> None:
        """Raise if an executor lacks what the job needs, or warn if the client can stand in."""
        required, reporter = self.payload.required, self.run.reporter
        remote = {type(s.store): s for s in splits if s.store.name != "file" and s.size}
        check = CheckTask(required.modules, list(remote.values()), self.output)
        if not (any(check) or self.payload.bundle.has_environment):
            return
        with self._submitted("trial: ", [check]) as attempts:
            (attempt,) = attempts
        found: Checked = attempt.tally.findings[CHECKED]
        if found.output_error:
            problem = f"{found.python}, an executor, cannot write the output: {found.output_error}"
            if self.workspace == self.output:
                raise MRError(
                    f"{problem}\nFor this machine to upload it, name a directory that all nodes"
                    " mount with --shared-dir."
                )
            reporter.warn(f"{problem}\nSo all of it must pass through this machine.")
            self.output = None
        can_write = required.judge(found.missing_modules, found.python, GET_MODULE, reporter)
        self.uses_writer = self.uses_writer and can_write

    def run_step(
        self, step: Step, splits: Sequence[Split], output: Output, is_output: bool
    ) -> list[Part]:
        """Run a step. With `is_output`, its parts are those of the run's output directory."""
        destination = self.output if is_output else None
        places = Places(self.workspace, destination, bool(output.writer), is_output)
        maps = self._map_tasks(step, splits, places)
        reduce = ReduceTask(step.number, places)
        partitions = step.reduction.partitions if step.reduction else 0
        stages = len(self.run.plan)
        title = f"stage {step.number} of {stages}: " if stages > 1 else ""
        done: list[Attempt] = []
        with self._submitted(title, maps, reduce, partitions, splits) as attempts:
            for attempt in attempts:
                output.report(attempt.tally, self._lines_of(attempt.rejects))
                done.append(attempt)
        if step is self.run.plan[-1] or output.kept:
            self._fetch(done, output.directory, is_needed_again=step is not self.run.plan[-1])
        if step is not self.run.plan[-1]:
            for part, file in _working_files(done):
                self._inner_parts[f"{output.directory}/{part.name}"] = file
        return [part for attempt in done for part in attempt.parts]

    def locate(self, split: Split) -> Split:
        """Return the split that reads an inner stage's part from its working file."""
        file = self._inner_parts.get(split.file.path)
        return attrs.evolve(split, store=self.workspace.store, file=file) if file else split

    def rewrite(self, writer: PartWriter, splits: Sequence[Split], directory: str) -> list[Part]:
        """Have tasks write parts again, with the column types that the writer has settled on."""
        places = Places(self.workspace, self.output, uses_writer=True)
        pickled = JobPickler(writer, "the part writer").pickled
        size = -(-len(splits) // (_REWRITES_FOR_A_CORE * self.context.defaultParallelism)) or 1
        tasks = [
            RewriteTask(places, list(splits[start : start + size]), pickled)
            for start in range(0, len(splits), size)
        ]
        with self._submitted("settling column types: ", tasks, splits=splits) as attempts:
            done = list(attempts)
        self._fetch(done, directory, is_needed_again=False)
        return [part for attempt in done for part in attempt.parts]

    def _lines_of(self, file: StoredFile | None) -> Iterator[bytes]:
        if file:
            with self.workspace.store.open(file) as stream:
                yield from stream

    def _fetch(self, attempts: Sequence[Attempt], directory: str, is_needed_again: bool) -> None:
        """Put the parts that are in working files into a local directory."""
        store = self.workspace.store
        for part, file in _working_files(attempts):
            path = os.path.join(directory, part.name)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if store.name == "file" and not is_needed_again:
                shutil.move(file.path, path)
            else:
                with store.open(file) as stream, open(path, "wb") as copy:
                    shutil.copyfileobj(stream, copy)
            if (size := os.path.getsize(path)) != file.size:
                raise MRError(
                    f"an executor wrote {file.size:,} bytes to {file.path}, but {size:,} have"
                    " reached this machine: the shared file system must show a file whole once it"
                    " is closed"
                )

    def _map_tasks(self, step: Step, splits: Sequence[Split], places: Places) -> list[MapTask]:
        reduction, memory = step.reduction, self.run.tasks.memory
        shuffle = reduction and (reduction.partitions, reduction.reducer.key_fields)
        sizes = Division(self.context.defaultParallelism, memory // _SMALLEST, memory // _LARGEST)
        tasks = []
        for number, own in enumerate(divide(splits, step, sizes)):
            shortcut = ShortcutName.of(choose_shortcut(self.run, step, own))
            shipped = [_for_executors(split) for split in own]
            tasks.append(MapTask(step.number, number, places, shipped, shuffle, shortcut))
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
        submission = Submission(self.context, self._bundle, tasks, reduce, partitions)
        with contextlib.closing(submission):
            reports = submission.reports(title, self.run.reporter)
            yield (self._read_report(host, report, splits) for host, report in reports)

    def _read_report(self, host: str, report: bytes, splits: Sequence[Split]) -> Attempt:
        """Return the attempt in a task's report, or raise its error with the user's own paths."""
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
        if split.store.name == "file" and os.path.realpath(split.file.path) == path:
            with split.open():
                raise NotShared(
                    f"the executor on {host} has no {printable(path)}, or another file of that"
                    " name. Put the input on HDFS, on S3, or where all nodes mount it at one path.",
                    f"on {host}",
                )


def _working_files(attempts: Sequence[Attempt]) -> Iterator[tuple[Part, StoredFile]]:
    """Yield each part that did not go straight to the output, with its file."""
    for attempt in attempts:
        if attempt.files:
            yield from zip(attempt.parts, attempt.files, strict=True)
