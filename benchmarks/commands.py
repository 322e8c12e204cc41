"""Run one whole process, for its time or for its peak memory."""

import os
import resource
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import process_tree

HERE = Path(__file__).resolve().parent
TOP_FILE = HERE.parent / "examples/top_file.py"
MR = Path(sys.executable).with_name("mr")

Words = Sequence[str | int | Path]


class BenchmarkError(Exception):
    """A command failed, or its answer was wrong."""


@dataclass(frozen=True)
class Command:
    """It runs in `home`, which is emptied before each run, and may write to `output` there."""

    home: Path
    words: Words
    variables: Mapping[str, str] = field(default_factory=dict)
    open_files: int | None = None

    @property
    def output(self) -> Path:
        return self.home / "output"

    @property
    def stdout(self) -> Path:
        return self.home / "stdout"

    def seconds(self) -> float:
        self._reset()
        start = time.perf_counter()
        with self._running() as process:
            process.wait()
            return time.perf_counter() - start

    def peak_bytes(self) -> int:
        """Sampling takes CPU time from the command, so this run is never the timed one."""
        self._reset()
        with self._running() as process:
            return process_tree.watch_peak(process)

    def check_tmpdir_is_empty(self) -> None:
        if left := sorted(os.listdir(self.home / "tmp")):
            raise BenchmarkError(f"left in TMPDIR: {', '.join(left)}")

    def clear(self) -> None:
        remove(self.home)

    def _reset(self) -> None:
        self.clear()
        (self.home / "tmp").mkdir(parents=True)

    @contextmanager
    def _running(self) -> Iterator["subprocess.Popen[bytes]"]:
        words = [str(word) for word in self.words]
        variables = {**os.environ, "TMPDIR": str(self.home / "tmp"), **self.variables}
        # Or an editable install would be compiled anew in every run, and the peers would not.
        variables.pop("PYTHONDONTWRITEBYTECODE", None)
        with open(self.stdout, "wb") as stdout, open(self.home / "stderr", "wb") as stderr:
            process = subprocess.Popen(
                words,
                cwd=self.home,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                preexec_fn=self._limit_open_files if self.open_files else None,
            )
        try:
            yield process
        finally:
            process.terminate()
            process.wait()
        if process.returncode:
            raise _failure(words, process.returncode, (self.home / "stderr").read_bytes())

    def _limit_open_files(self) -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (self.open_files, self.open_files))


def call(*words: str | int | Path) -> str:
    """Run a step that is not measured, and return its stdout."""
    texts = [str(word) for word in words]
    done = subprocess.run(texts, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise _failure(texts, done.returncode, done.stderr)
    return done.stdout.decode(errors="replace")


def remove(directory: Path) -> None:
    if directory.exists():
        shutil.rmtree(directory)


def _failure(words: Sequence[str], status: int, stderr: bytes) -> BenchmarkError:
    tail = "\n".join(stderr.decode(errors="replace").splitlines()[-20:])
    return BenchmarkError(f"`{shlex.join(words)}` exited with status {status}:\n{tail}")
