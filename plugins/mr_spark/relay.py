"""What PySpark's workers run: they pass blocks between Spark and a process for each task.

Spark reuses a worker for the jobs of a whole session, so no job's modules may load in it. This
module is shipped by value, and uses only the standard library.
"""

import contextlib
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

BUNDLE = "bundle"
# The last message of a task's process starts with one of these; any other, with a partition.
DONE, FAILED, WORTH_RETRYING = "done", "failed", "worth retrying"
_START = "import sys; sys.path[0] = sys.argv.pop(); from mr_spark.executor import serve; serve()"

Message = tuple[Any, Any]


def run_map(shared: str, reports: Any, partitions: int, tasks: Any) -> Iterator[Message]:
    """Run numbered tasks that have no input from Spark, and yield what they have to shuffle."""
    for number, pickled_task in tasks:
        for kind, content in _run_process(shared, [pickled_task]):
            if isinstance(kind, int):
                yield kind, content
                continue
            reports.add([(number, socket.gethostname(), content)])
            if kind == FAILED:
                # As a tuple, in place of blocks: no reducer may start on a part of its input.
                yield from ((partition, (content,)) for partition in range(partitions))


def run_reduce(
    shared: str,
    reports: Any,
    first: int,
    pickled_task: bytes,
    partition: int,
    pairs: Iterable[Message],
) -> Iterator[Message]:
    """Run the reduce task of a partition. Its report has the number `first + partition`."""
    blocks = (block for _, block in pairs)
    for _, content in _run_process(shared, chain([pickled_task, partition], blocks)):
        reports.add([(first + partition, socket.gethostname(), content)])
    return iter(())


def compile_bundle(shared: str, pickled_task: bytes) -> None:
    """Run a task in the client, so that the bundle has its bytecode.

    A late task that wrote bytecode itself would bring back a removed directory.
    """
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-c", _START, os.path.join(shared, BUNDLE, "lib")]
    subprocess.run(command, input=pickle.dumps(pickled_task), capture_output=True, env=environment)


def _run_process(shared: str, requests: Iterable[Any]) -> Iterator[Message]:
    """Start a task's process, send it the requests, and yield its messages.

    A failure that a retry would repeat is a message. Any other is raised, for Spark to retry.
    """
    if not os.access(shared, os.R_OK | os.W_OK | os.X_OK):
        yield FAILED, None
        return
    command = [sys.executable, "-B", "-c", _START, os.path.join(shared, BUNDLE, "lib")]
    # Spark empties its own directories, and they are on the disks that are meant for spills.
    spills = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0]
    environment = {**os.environ, "TMPDIR": spills} if spills else None
    task = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
    assert task.stdin is not None
    assert task.stdout is not None
    try:
        # A task that fails stops reading, and then says why.
        for request in chain(requests, [None]):
            try:
                pickle.dump(request, task.stdin)
                task.stdin.flush()
            except BrokenPipeError:
                break
        while True:
            try:
                kind, content = pickle.load(task.stdout)
            except (EOFError, pickle.UnpicklingError):
                raise ChildProcessError(_how_it_ended(task.wait())) from None
            if kind == WORTH_RETRYING:
                raise OSError(content)
            yield kind, content
            if kind in (DONE, FAILED):
                # Its exit flushes any files that the job's code has left open.
                task.wait()
                return
    finally:
        task.kill()
        with contextlib.suppress(BrokenPipeError):
            task.stdin.close()
        task.stdout.close()
        task.wait()


def _how_it_ended(status: int) -> str:
    how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
    return f"the task's process {how}; the executor's stderr may say why"
