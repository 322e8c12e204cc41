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
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

# The last message of a task's process starts with one of these; any other, with a partition.
DONE, FAILED, WORTH_RETRYING = "done", "failed", "worth retrying"
_START = "import sys; sys.path[0] = sys.argv.pop(); from mr_spark.executor import serve; serve()"

Message = tuple[Any, Any]


def run_map(bundle: Any, reports: Any, partitions: int, tasks: Any) -> Iterator[Message]:
    """Run numbered tasks that have no input from Spark, and yield what they have to shuffle."""
    for number, pickled_task in tasks:
        for kind, content in _run_task(bundle, [pickled_task]):
            if isinstance(kind, int):
                yield kind, content
                continue
            reports.add([(number, socket.gethostname(), content)])
            if kind == FAILED:
                # As a tuple, in place of blocks: no reducer may start on a part of its input.
                yield from ((partition, (content,)) for partition in range(partitions))


def run_reduce(
    bundle: Any,
    reports: Any,
    first: int,
    pickled_task: bytes,
    partition: int,
    pairs: Iterable[Message],
) -> Iterator[Message]:
    """Run the reduce task of a partition. Its report has the number `first + partition`."""
    blocks = (block for _, block in pairs)
    for _, content in _run_task(bundle, chain([pickled_task, partition], blocks)):
        reports.add([(first + partition, socket.gethostname(), content)])
    return iter(())


def compile_bundle(directory: str, pickled_task: bytes) -> None:
    """Run a task in the client, so that the bundle has its bytecode."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-c", _START, os.path.join(directory, "lib")]
    subprocess.run(command, input=pickle.dumps(pickled_task), capture_output=True, env=environment)


def packed(directory: str) -> bytes:
    """Return the files of a bundle as one value, with the times that their bytecode goes by."""
    files = [
        (str(path.relative_to(directory)), path.stat().st_mtime_ns, path.read_bytes())
        for path in Path(directory).rglob("*")
        if path.is_file()
    ]
    return zlib.compress(pickle.dumps(files), 1)


def _unpack(files: bytes, directory: str) -> None:
    for name, modified, content in pickle.loads(zlib.decompress(files)):
        path = Path(directory, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        os.utime(path, ns=(modified, modified))


def _run_task(bundle: Any, requests: Iterable[Any]) -> Iterator[Message]:
    """Unpack the broadcast `bundle` for one task, and run the task's process there."""
    # Spark empties its own directories, and they are on the disks that are meant for spills.
    spills = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0]
    with tempfile.TemporaryDirectory(prefix="mr-", dir=spills or None) as scratch:
        directory = os.path.abspath(os.path.join(scratch, "bundle"))
        _unpack(bundle.value, directory)
        environment = {**os.environ, "TMPDIR": os.path.abspath(scratch)}
        yield from _run_process(os.path.join(directory, "lib"), environment, requests)


def _run_process(
    library: str, environment: dict[str, str], requests: Iterable[Any]
) -> Iterator[Message]:
    """Start a task's process, send it the requests, and yield its messages.

    A failure that a retry would repeat is a message. Any other is raised, for Spark to retry.
    """
    command = [sys.executable, "-B", "-c", _START, library]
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
