"""The process of one task on an executor, which `relay` starts.

The tasks are those of `mr_local.work`. What is added here carries their sorted runs through Spark's
shuffle, and uploads what they write, under names that no other attempt has. Its TMPDIR is the
task's own, and `relay` removes it.
"""

import contextlib
import os
import pickle
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

from mr_local import sorting
from mr_local.work import MapWork, Outcome, PartTarget, ReduceWork, ShortcutName, Target
from mr_spark.relay import DONE, FAILED, WORTH_RETRYING
from mrcore import MRError
from mrcore.hadoop.starter import USER_VARIABLE
from mrcore.seams import (
    Part,
    Shortcut,
    Split,
    Store,
    StoredFile,
    Tally,
    Tasks,
    part_name,
    tune_collector,
)
from mrcore.shipping.requirements import missing_modules
from mrcore.storage.uploads import Destination
from mrcore.storage.writing import blocks_in, store_plain_part
from mrcore.streaming.tally import MARKED, WRITTEN

# Takes a partition's number and a block of lines to shuffle.
Send = Callable[[int, bytes], None]


# How the names start of the files that are not parts of the output.
WORKING_FILE = "_mr-spark"
# The key of a check's answer in `Tally.findings`.
CHECKED = "checked"
GET_MODULE = "Install it for the executors, or name a Python that has it with --python."


class NotShared(MRError):
    """An executor lacks a local file or directory that it was to share with the client."""

    def __init__(self, message: str, python: str) -> None:
        super().__init__(message, python)
        self.python = python

    def __str__(self) -> str:
        return str(self.args[0])


class Attempt(NamedTuple):
    """What one attempt at a task did."""

    tally: Tally
    rejects: StoredFile | None = None
    parts: Sequence[Part] = ()
    # The working file of each part, unless the parts went straight to the output.
    files: Sequence[StoredFile] = ()


class Places(NamedTuple):
    """Says where the tasks of a step write, and how."""

    workspace: Destination
    # Set if the parts go straight to the output.
    output: Destination | None = None
    uses_writer: bool = False
    # Whether the parts are those of the output directory.
    is_output: bool = False

    def check(self) -> None:
        store, directory, _ = self.workspace
        if store.name == "file" and not os.access(directory, os.R_OK | os.W_OK | os.X_OK):
            raise NotShared(
                f"the executor on {os.uname().nodename} cannot read and write {directory}. Spark"
                " needs a place that all nodes reach: hdfs://, s3://, or a directory that they"
                " mount at one path and that the executors' user may write to. Put the output"
                " there with -o, or name it with --shared-dir.",
                _this_python(),
            )

    def target(self, tasks: Tasks, directory: str, number: int) -> Target:
        """Return where the task of that number writes, in a local directory."""
        if self.uses_writer:
            return PartTarget(tasks.load_writer(), directory, part_name(number))
        return os.path.join(directory, part_name(number))

    def upload_parts(self, tally: Tally, directory: str, parts: Sequence[Part]) -> Attempt:
        if self.output:
            return Attempt(tally, None, self.output.upload(directory, parts))
        return Attempt(tally, None, parts, self.keep(directory, [part.name for part in parts]))

    def upload(self, outcome: Outcome, stage: int, target: Target, directory: str) -> Attempt:
        """Upload what a task has written to its `target`."""
        parts = outcome.parts
        if isinstance(target, str):
            records = outcome.tally.counts[WRITTEN, stage]
            parts = [Part(os.path.basename(target), records, os.path.getsize(target))]
            if self.is_output and outcome.tally.counts[MARKED, stage]:
                parts = [store_plain_part(blocks_in(target), target, parts[0])]
        return self.upload_parts(outcome.tally, directory, parts)

    def keep(self, directory: str, names: Sequence[str]) -> list[StoredFile]:
        """Upload local files as working files, which lie in no folder that another user made."""
        self.check()
        flat = [f"{WORKING_FILE}-{number}" for number in range(len(names))]
        sizes = []
        for name, flat_name in zip(names, flat, strict=True):
            os.rename(os.path.join(directory, name), os.path.join(directory, flat_name))
            sizes.append(os.path.getsize(os.path.join(directory, flat_name)))
        uploaded = self.workspace.upload_files(directory, flat)
        paths = (f"{self.workspace.directory}/{name}" for name in uploaded)
        return list(map(StoredFile, paths, sizes))


class MapTask(NamedTuple):
    """Maps splits. It sends its sorted runs to Spark, or in a map-only stage writes parts."""

    stage: int
    number: int
    places: Places
    splits: list[Split]
    # If the stage has a reducer: the number of partitions, and of key fields.
    shuffle: tuple[int, int] | None
    shortcut: ShortcutName | None

    def perform(self, tasks: Tasks, received: Iterator[Any], send: Send) -> Attempt:
        self.places.check()
        directory = tempfile.mkdtemp()
        prefix = os.path.join(directory, "map")
        target = prefix if self.shuffle else self.places.target(tasks, directory, self.number)
        work = MapWork(
            self.stage, self.number, prefix, target, self.splits, self.shuffle, self.shortcut
        )
        outcome = work.perform(tasks, _no_progress)
        for partition, runs in outcome.runs.items():
            for run in runs:
                for block in sorting.blocks_of(run):
                    send(partition, block)
        rejects = None
        if outcome.rejects and os.path.getsize(outcome.rejects):
            (rejects,) = self.places.keep(directory, [outcome.rejects])
        if self.shuffle:
            return Attempt(outcome.tally, rejects)
        return self.places.upload(outcome, self.stage, target, directory)._replace(rejects=rejects)


class ReduceTask(NamedTuple):
    """Reduces a partition. It receives the partition's number, and then the shuffled blocks."""

    stage: int
    places: Places

    def perform(self, tasks: Tasks, received: Iterator[Any], send: Send) -> Attempt:
        partition = next(received)
        directory = tempfile.mkdtemp()
        runs = sorting.save_runs(map(_block, received), os.path.join(directory, "shuffled"))
        prefix = os.path.join(directory, "reduce")
        target = self.places.target(tasks, directory, partition)
        work = ReduceWork(self.stage, partition, prefix, target, runs, None, None, 0)
        return self.places.upload(work.perform(tasks, _no_progress), self.stage, target, directory)


class RewriteTask(NamedTuple):
    """Passes parts through the part writer again, in the state that `writer` is a pickle of."""

    places: Places
    splits: list[Split]
    writer: bytes

    def perform(self, tasks: Tasks, received: Iterator[Any], send: Send) -> Attempt:
        writer, directory = tasks.load_writer(self.writer), tempfile.mkdtemp()
        parts = [p for split in self.splits for p in writer.rewrite(split, directory, tasks.memory)]
        return self.places.upload_parts(Tally(), directory, parts)


def _this_python() -> str:
    return f"{sys.executable} on {os.uname().nodename}"


def _no_progress(size: int) -> None:
    """Ignore the bytes that a task has read: on Spark, progress counts finished tasks."""


def _block(shuffled: Any) -> bytes:
    """Return a shuffled block, or raise the error that a failed map task sent in its place."""
    if isinstance(shuffled, bytes):
        return shuffled
    raise pickle.loads(shuffled[0])


class Checked(NamedTuple):
    """What a `CheckTask` has found."""

    python: str
    missing_modules: list[str]
    # Why the executor cannot write to the output, if it cannot.
    output_error: str | None


class CheckTask(NamedTuple):
    """Checks, before the job, that an executor has its modules and can reach its stores."""

    modules: list[str]
    # One from each store other than the shared file system.
    remote: list[Split]
    output: Destination | None

    def perform(self, tasks: Tasks, received: Iterator[Any], send: Send) -> Attempt:
        where = _this_python()
        for split in self.remote:
            try:
                with split.open() as stream:
                    stream.read(1)
            except MRError as error:
                raise MRError(f"{where}, an executor, must read the input too: {error}") from None
        try:
            tasks.shipment.open()
        except (ImportError, MRError) as error:
            raise MRError(
                f"{where} cannot load the job: {error}\nCompiled code cannot be shipped."
                f" {GET_MODULE}"
            ) from None
        tally = Tally()
        tally.findings[CHECKED] = Checked(where, missing_modules(self.modules), self._try_output())
        return Attempt(tally)

    def _try_output(self) -> str | None:
        """Upload an empty working file, and return the error if there is one."""
        if self.output:
            with tempfile.NamedTemporaryFile(delete=False) as file:
                pass
            try:
                Places(self.output).keep(os.path.dirname(file.name), [file.name])
            except MRError as error:
                return str(error)
        return None


class AbsoluteFile(Store):
    """One local file, wherever the working directory is. Its name stays as the user wrote it."""

    name = "file"

    def __init__(self, store: Store, path: str) -> None:
        self.store, self.path = store, os.path.realpath(path)

    def open(self, file: StoredFile, start: int = 0) -> contextlib.AbstractContextManager[BinaryIO]:
        return self.store.open(file._replace(path=self.path), start)


def _exit_with(parent: int) -> None:
    """Exit when the parent has gone, since Spark stops a task by killing its worker."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def serve() -> None:
    """Perform the task that arrives on stdin, and write its messages to stdout."""
    threading.Thread(target=_exit_with, args=(os.getppid(),), daemon=True).start()
    # The job's code gets neither pipe: what it prints goes to the executor's stderr.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    def send(kind: int | str, content: object) -> None:
        pickle.dump((kind, content), replies)

    if "CONTAINER_ID" in os.environ and "SPARK_USER" in os.environ:
        # On YARN, `hadoop fs` runs with the container's class path, as the job's user.
        os.environ[USER_VARIABLE] = os.environ["SPARK_USER"]
    received = iter(lambda: pickle.load(requests), None)
    try:
        tasks = Tasks.from_bundle(os.path.dirname(sys.path[0]))
        task = pickle.loads(next(received))
        Shortcut.in_worker = True
        tune_collector()
        last: Any = DONE, pickle.dumps(task.perform(tasks, received, send))
    except MRError as error:
        last = FAILED, pickle.dumps(error)
    except OSError as error:
        last = WORTH_RETRYING, str(error)
    except Exception:
        last = FAILED, pickle.dumps(MRError(f"a task failed:\n{traceback.format_exc()}"))
    requests.close()
    send(*last)
    replies.close()
