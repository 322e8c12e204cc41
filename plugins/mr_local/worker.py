"""A worker process: it takes work from its parent, and never outlives that parent.

Where no job could tell the difference, it starts as a fork, which is far quicker.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Collection, Sequence
from multiprocessing.connection import Connection
from typing import Any

from mr_local.work import Work
from mrcore import MRError
from mrcore.seams import Shortcut, Tasks, tune_collector

_PROGRESS_INTERVAL = 0.1
_STATELESS = {*sys.stdlib_module_names, "__main__", "attr", "attrs", "click", "mrcore", "pluggy"}


class _Progress:
    """Sends the parent the bytes that a task has read, a few times a second."""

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


def _exit_with_parent(lifeline: int, scratch: str) -> None:
    """Wait for the parent to be killed, and then remove its files and exit."""
    os.read(lifeline, 1)
    import shutil

    # Renamed first, so that the task that is still running can add nothing.
    try:
        os.rename(scratch, scratch + "-orphan")
        shutil.rmtree(os.path.dirname(scratch), ignore_errors=True)
    finally:
        os._exit(1)


def serve(connection: int, lifeline: int, scratch: str) -> None:
    """Perform each piece of work that arrives on `connection`, and send back its outcome."""
    watcher = threading.Thread(target=_exit_with_parent, args=(lifeline, scratch), daemon=True)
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
    """Return the work's outcome, or its error."""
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


def foreign_modules(own_packages: Collection[str]) -> list[str] | None:
    """Return the modules that a forked worker must import again, or None if forking is unsafe.

    It is safe only in the `mr` command, with one thread and no compiled modules of the job's.
    """
    main = getattr(sys.modules["__main__"], "main", None)
    if sys.platform != "linux" or getattr(main, "__module__", "") != "mrcore.cli.app":
        return None
    known = _STATELESS.union(own_packages)
    names = [name for name in sys.modules if name.partition(".")[0] not in known]
    compiled = any(str(getattr(sys.modules[n], "__file__", "")).endswith(".so") for n in names)
    return None if compiled or len(os.listdir("/proc/self/task")) > 1 else names


class Fork:
    """A forked worker, with the `kill` and `wait` of `Popen`."""

    def __init__(self, foreign: list[str], parents_ends: Sequence[int], *arguments: Any) -> None:
        self.status: int | None = None
        self.pid = os.fork()
        if self.pid:
            return
        try:
            os.setsid()
            for number in (signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(2, 1)
            for descriptor in parents_ends:
                os.close(descriptor)
            # The job's code runs again, as in a fresh process, so that no open file is shared.
            # The old modules are held, or their files would be flushed and closed here too.
            _old_modules = [sys.modules.pop(name) for name in foreign]
            serve(*arguments)
        finally:
            os._exit(1)

    def kill(self) -> None:
        if self.status is None:
            os.kill(self.pid, signal.SIGKILL)

    def wait(self) -> int:
        if self.status is None:
            self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.status
