"""Run work in fresh interpreters, or in this one.

Workers are plain subprocesses: they need no `fork`, and do not import the user's main script
unless it holds their classes.
"""

import contextlib
import os
import selectors
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence

from mrcore.errors import MRError
from mrcore.local.work import Advance, Context, Outcome, Work
from mrcore.local.worker import receive, send
from mrcore.stages import jobfile

_BOOTSTRAP = (
    "import gc, sys; gc.disable(); sys.path[:] = sys.argv[5:];"
    " from mrcore.local.worker import serve; serve(*map(int, sys.argv[1:4]), sys.argv[4])"
)


class InlinePool:
    def __init__(self, context: Context) -> None:
        self.context = context

    def perform(self, works: Sequence[Work], advance: Advance) -> Iterator[Outcome]:
        for work in works:
            yield work.perform(self.context, advance)

    def close(self) -> None:
        pass


class _Worker:
    def __init__(self, lifeline: int, scratch: str) -> None:
        their_requests, self.requests = os.pipe()
        self.replies, their_replies = os.pipe()
        theirs = (their_requests, their_replies, lifeline)
        # A job's neighbours come later, or one called attrs.py would break the worker's start.
        path = [str(entry) for entry in sys.path if entry not in jobfile.added_directories]
        self.process = subprocess.Popen(
            [sys.executable, "-c", _BOOTSTRAP, *map(str, theirs), scratch, *path],
            stdin=subprocess.DEVNULL,
            stdout=2,
            pass_fds=theirs,
            # Out of Ctrl-C's reach: the parent decides how a run ends.
            start_new_session=True,
        )
        os.close(their_requests)
        os.close(their_replies)
        self.briefed = False

    def assign(self, work: Work, context: Context) -> None:
        # If it has died, reading its reply will tell.
        with contextlib.suppress(BrokenPipeError):
            if not self.briefed:
                send(self.requests, (context, sys.argv, list(map(str, sys.path))))
                self.briefed = True
            send(self.requests, work)

    def reply(self) -> object:
        try:
            return receive(self.replies)
        except EOFError:
            status = self.process.wait()
        how = f"exit status {status}" if status >= 0 else signal.strsignal(-status)
        hint = " If the system ran out of memory, lower --memory or --workers."
        return MRError(f"a worker died ({how}).{hint if status == -signal.SIGKILL else ''}")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.requests)
        os.close(self.replies)


class WorkerPool:
    def __init__(self, context: Context, size: int, scratch: str) -> None:
        self.context, self.size, self.scratch = context, size, scratch
        self._lifeline, self._held_end = os.pipe()
        self._workers: list[_Worker] = []

    def perform(self, works: Sequence[Work], advance: Advance) -> Iterator[Outcome]:
        """Outcomes come in the order of `works`. The first failure is raised at once."""
        while len(self._workers) < min(self.size, len(works)):
            self._workers.append(_Worker(self._lifeline, self.scratch))
        idle, started = self._workers[::-1], 0
        done: dict[int, Outcome] = {}
        with selectors.DefaultSelector() as busy:
            for wanted in range(len(works)):
                while True:
                    while idle and started < len(works):
                        worker = idle.pop()
                        worker.assign(works[started], self.context)
                        busy.register(worker.replies, selectors.EVENT_READ, (worker, started))
                        started += 1
                    if wanted in done:
                        break
                    for ready, _ in busy.select():
                        worker, number = ready.data
                        reply = worker.reply()
                        if isinstance(reply, Exception):
                            raise reply
                        if isinstance(reply, int):
                            advance(reply)
                        elif isinstance(reply, Outcome):
                            done[number] = reply
                            busy.unregister(worker.replies)
                            idle.append(worker)
                yield done.pop(wanted)

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
        os.close(self._lifeline)
        os.close(self._held_end)
