"""Run work in other processes, or in this one.

A worker is a fresh interpreter, which does not import the user's main script unless it holds their
classes. Where no job could tell the difference, it is a fork, which starts far sooner.
"""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Collection, Iterator, Sequence
from multiprocessing.connection import Connection, Pipe, wait

from mr_local.work import Advance, Outcome, Work
from mr_local.worker import Fork, foreign_modules
from mrcore import MRError
from mrcore.seams import Tasks
from mrcore.shipping import jobfile

_BOOTSTRAP = (
    "import gc, sys; gc.disable(); sys.path[:] = sys.argv[4:];"
    " from mr_local.worker import serve; serve(*map(int, sys.argv[1:3]), sys.argv[3])"
)


class InlinePool:
    """Runs work in this process, one piece after another."""

    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks

    def perform(self, works: Sequence[Work], advance: Advance) -> Iterator[Outcome]:
        for work in works:
            yield work.perform(self.tasks, advance)

    def close(self) -> None:
        pass


class _Worker:
    """The parent's end of one worker process."""

    def __init__(self, lifeline: int, held_end: int, scratch: str, own: Collection[str]) -> None:
        self.connection, their_end = Pipe()
        theirs = (their_end.fileno(), lifeline)
        # A job's neighbours come later, or one called attrs.py would break the worker's start.
        path = [str(entry) for entry in sys.path if entry not in jobfile.added_directories]
        foreign = foreign_modules(own)
        self.process: Fork | subprocess.Popen[bytes]
        if foreign is not None:
            self.process = Fork(foreign, (self.connection.fileno(), held_end), *theirs, scratch)
        else:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP, *map(str, theirs), scratch, *path],
                stdin=subprocess.DEVNULL,
                stdout=2,
                pass_fds=theirs,
                # Out of Ctrl-C's reach: the parent decides how a run ends.
                start_new_session=True,
            )
        their_end.close()
        self.has_tasks = False

    def assign(self, work: Work, tasks: Tasks) -> None:
        # If it has died, reading its reply will tell.
        with contextlib.suppress(ConnectionError):
            if not self.has_tasks:
                self.connection.send((tasks, sys.argv, list(map(str, sys.path))))
                self.has_tasks = True
            self.connection.send(work)

    def reply(self) -> object:
        """Return the worker's next message: bytes read, an `Outcome`, or an error."""
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            status = self.process.wait()
        how = f"exit status {status}" if status >= 0 else signal.strsignal(-status)
        hint = " If the system ran out of memory, lower --memory or --workers."
        return MRError(f"a worker died ({how}).{hint if status == -signal.SIGKILL else ''}")

    def stop(self) -> None:
        self.process.wait()
        self.connection.close()


class WorkerPool:
    """Runs work in up to `size` processes, which start when they are first needed."""

    def __init__(self, tasks: Tasks, size: int, scratch: str, own: Collection[str]) -> None:
        self.tasks, self.size, self.scratch, self.own = tasks, size, scratch, own
        self._lifeline, self._held_end = os.pipe()
        self._workers: list[_Worker] = []

    def perform(self, works: Sequence[Work], advance: Advance) -> Iterator[Outcome]:
        """Yield the outcomes in the order of `works`. The first failure is raised at once."""
        return filter(None, self.watch(works, advance))

    def watch(self, works: Sequence[Work], advance: Advance) -> Iterator[Outcome | None]:
        """Do as `perform`, and also yield None a few times a second while an outcome is awaited."""
        while len(self._workers) < min(self.size, len(works)):
            self._workers.append(_Worker(self._lifeline, self._held_end, self.scratch, self.own))
        idle, started = self._workers[::-1], 0
        done: dict[int, Outcome] = {}
        busy: dict[Connection, tuple[_Worker, int]] = {}
        for wanted in range(len(works)):
            while True:
                while idle and started < len(works):
                    worker = idle.pop()
                    worker.assign(works[started], self.tasks)
                    busy[worker.connection] = worker, started
                    started += 1
                if wanted in done:
                    break
                ready = wait(list(busy))
                for worker, number in [busy[each] for each in busy if each in ready]:
                    reply = worker.reply()
                    if isinstance(reply, Exception):
                        raise reply
                    if isinstance(reply, int):
                        advance(reply)
                    elif isinstance(reply, Outcome):
                        done[number] = reply
                        idle.append(busy.pop(worker.connection)[0])
                if not idle or started == len(works):
                    yield None
            yield done.pop(wanted)

    def close(self) -> None:
        for worker in self._workers:
            worker.process.kill()
        for worker in self._workers:
            worker.stop()
        os.close(self._lifeline)
        os.close(self._held_end)


def usable_cpus() -> int:
    """Count the CPUs that this process may use: its affinity, within its container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        with open("/sys/fs/cgroup/cpu.max") as file:
            quota, period = map(int, file.read().split())
    except (OSError, ValueError):
        return count or 1
    return max(1, min(count or 1, -(-quota // period)))
