"""A worker process: it takes work from its parent, and never outlives that parent."""

import os
import sys
import threading
import time
from multiprocessing.connection import Connection

from mr_local.work import Work
from mrcore.errors import MRError
from mrcore.shipping.tasks import Tasks
from mrcore.streaming.reading import Shortcut
from mrcore.streaming.task import tune_collector

_PROGRESS_INTERVAL = 0.1


class _Progress:
    def __init__(self, parent: Connection) -> None:
        self.parent = parent
        self.unsent = 0
        self.due = 0.0

    def advance(self, size: int) -> None:
        self.unsent += size
        if time.monotonic() > self.due:
            self.send()

    def send(self) -> None:
        self.parent.send(self.unsent)
        self.unsent, self.due = 0, time.monotonic() + _PROGRESS_INTERVAL


def _leave_with_parent(lifeline: int, scratch: str) -> None:
    """The read returns only if the parent was killed, and so could not clean up."""
    os.read(lifeline, 1)
    import shutil

    # Renamed first, so that the task that is still running can add nothing.
    try:
        os.rename(scratch, scratch + "-orphan")
        shutil.rmtree(os.path.dirname(scratch), ignore_errors=True)
    finally:
        os._exit(1)


def serve(connection: int, lifeline: int, scratch: str) -> None:
    watcher = threading.Thread(target=_leave_with_parent, args=(lifeline, scratch), daemon=True)
    watcher.start()
    for pipe in (connection, lifeline):
        os.set_inheritable(pipe, False)
    sys.stdout = sys.stderr
    Shortcut.in_worker = True
    tune_collector()
    try:
        parent = Connection(connection)
        tasks, sys.argv, sys.path[:] = parent.recv()
        while True:
            parent.send(_attempt(parent.recv(), tasks, _Progress(parent)))
    except (EOFError, ConnectionError):
        watcher.join()


def _attempt(work: Work, tasks: Tasks, progress: _Progress) -> object:
    try:
        return work.perform(tasks, progress.advance)
    except (MRError, OSError) as error:
        return error
    except Exception:
        import traceback

        return MRError(f"a task failed:\n{traceback.format_exc()}")
    finally:
        sys.stderr.flush()
        progress.send()
