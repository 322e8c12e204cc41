"""The process of one task on an executor, which `relay` starts.

The tasks are those of `mr_local.work`. What is added here carries their sorted runs through Spark's
shuffle, and gives each attempt files of its own in the shared directory.
"""

import contextlib
import os
import pickle
import shutil
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, BinaryIO, NamedTuple

from mr_local import sorting
from mr_local.work import MapWork, ReduceWork, ShortcutName
from mr_spark.relay import DONE, FAILED, WORTH_RETRYING
from mrcore import MRError
from mrcore.seams import Shortcut, Split, Store, StoredFile, Tally, Tasks, tune_collector

# Takes a partition's number and a block of lines to shuffle.
Send = Callable[[int, bytes], None]


class Attempt(NamedTuple):
    """What one attempt at a task did. Its files have names of their own in the shared directory."""

    tally: Tally
    rejects: str | None = None
    part: str | None = None
    size: int = 0


class MapTask(NamedTuple):
    """Maps splits. It sends its sorted runs to Spark, or in a map-only stage writes a part."""

    stage: int
    number: int
    # For the attempts' files.
    directory: str
    splits: list[Split]
    # If the stage has a reducer: the number of partitions, and of key fields.
    shuffle: tuple[int, int] | None
    shortcut: ShortcutName | None

    def perform(self, tasks: Tasks, received: Iterator[Any], send: Send) -> Attempt:
        part = _unique_path(self.directory)
        with tempfile.TemporaryDirectory(prefix="mr-") as spills:
            prefix = os.path.join(spills, "map")
            work = MapWork(
                self.stage, self.number, prefix, part, self.splits, self.shuffle, self.shortcut
            )
            outcome = work.perform(tasks, _no_progress)
            for partition, runs in outcome.runs.items():
                for run in runs:
                    for block in sorting.blocks_of(run):
                        send(partition, block)
            rejects = None
            if outcome.rejects and os.path.getsize(outcome.rejects):
                rejects = shutil.copyfile(outcome.rejects, _unique_path(self.directory))
        if self.shuffle:
            return Attempt(outcome.tally, rejects)
        return Attempt(outcome.tally, rejects, part, os.path.getsize(part))


class ReduceTask(NamedTuple):
    """Reduces a partition. It receives the partition's number, and then the shuffled blocks."""

    stage: int
    directory: str

    def perform(self, tasks: Tasks, received: Iterator[Any], send: Send) -> Attempt:
        partition = next(received)
        part = _unique_path(self.directory)
        with tempfile.TemporaryDirectory(prefix="mr-") as spills:
            runs = sorting.save_runs(map(_block, received), os.path.join(spills, "shuffled"))
            prefix = os.path.join(spills, "reduce")
            work = ReduceWork(self.stage, partition, prefix, part, runs, None, None, 0)
            outcome = work.perform(tasks, _no_progress)
        return Attempt(outcome.tally, None, part, os.path.getsize(part))


def _unique_path(directory: str) -> str:
    return os.path.join(directory, os.urandom(16).hex())


def _no_progress(size: int) -> None:
    """Ignore the bytes that a task has read: on Spark, progress counts finished tasks."""


def _block(shuffled: Any) -> bytes:
    """Return a shuffled block, or raise the error that a failed map task sent in its place."""
    if isinstance(shuffled, bytes):
        return shuffled
    raise pickle.loads(shuffled[0]) if shuffled[0] else MRError("an executor lost the shared files")


class CheckTask(NamedTuple):
    """Checks, before the job, that an executor has its modules and can read its stores."""

    # Modules, and what each is for.
    needs: dict[str, str]
    # One from each store other than the shared file system.
    remote: list[Split]

    def perform(self, tasks: Tasks, received: Iterator[Any], send: Send) -> Attempt:
        where = f"{sys.executable} on {os.uname().nodename}"
        advice = "Install it for the executors, or name a Python that has it with --python."
        for module, purpose in self.needs.items():
            try:
                import_module(module)
            except ImportError:
                raise MRError(f"{where} needs {module} {purpose}. {advice}") from None
        for split in self.remote:
            try:
                with split.open():
                    pass
            except MRError as error:
                raise MRError(f"{where}, an executor, must read the input too: {error}") from None
        try:
            tasks.shipment.open()
        except (ImportError, MRError) as error:
            raise MRError(
                f"{where} cannot load the job: {error}\nCompiled code cannot be shipped. {advice}"
            ) from None
        return Attempt(Tally())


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
