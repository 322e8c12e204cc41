"""A worker process: it takes work from its parent, and never outlives that parent."""

import os
import pickle
import struct
import sys
import threading
import time
from typing import Any

from mrcore.errors import MRError
from mrcore.local.work import Context, Work
from mrcore.streaming.task import tune_collector

_LENGTH = struct.Struct("<Q")
_PROGRESS_INTERVAL = 0.1


def send(pipe: int, message: object) -> None:
    data = pickle.dumps(message)
    remaining = memoryview(_LENGTH.pack(len(data)) + data)
    while remaining:
        remaining = remaining[os.write(pipe, remaining) :]


def receive(pipe: int) -> Any:
    def exactly(size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not (chunk := os.read(pipe, min(size - len(data), 1 << 20))):
                raise EOFError
            data += chunk
        return data

    return pickle.loads(exactly(*_LENGTH.unpack(exactly(_LENGTH.size))))


class _Progress:
    def __init__(self, replies: int) -> None:
        self.replies = replies
        self.unsent = 0
        self.due = 0.0

    def advance(self, size: int) -> None:
        self.unsent += size
        if time.monotonic() > self.due:
            self.send()

    def send(self) -> None:
        send(self.replies, self.unsent)
        self.unsent, self.due = 0, time.monotonic() + _PROGRESS_INTERVAL


def _leave_with_parent(lifeline: int, scratch: str) -> None:
    """The read returns only if the parent was killed, and so could not clean up."""
    os.read(lifeline, 1)
    import shutil

    # Renamed first, so that the task that is still running can add nothing.
    try:
        os.rename(scratch, scratch + "-orphan")
        shutil.rmtree(scratch + "-orphan", ignore_errors=True)
    finally:
        os._exit(1)


def serve(requests: int, replies: int, lifeline: int, scratch: str) -> None:
    watcher = threading.Thread(target=_leave_with_parent, args=(lifeline, scratch), daemon=True)
    watcher.start()
    for pipe in (requests, replies, lifeline):
        os.set_inheritable(pipe, False)
    sys.stdout = sys.stderr
    tune_collector()
    try:
        context: Context
        context, sys.argv, sys.path[:] = receive(requests)
        while True:
            send(replies, _attempt(receive(requests), context, _Progress(replies)))
    except (EOFError, BrokenPipeError):
        watcher.join()


def _attempt(work: Work, context: Context, progress: _Progress) -> object:
    try:
        return work.perform(context, progress.advance)
    except (MRError, OSError) as error:
        return error
    except Exception:
        import traceback

        return MRError(f"a task failed:\n{traceback.format_exc()}")
    finally:
        sys.stderr.flush()
        progress.send()
