"""The terminal: messages and progress on stderr, data on stdout."""

import contextlib
import io
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO, cast

from mrcore.errors import printable
from mrcore.model import true_text, wire
from mrcore.registry.loading import Registry
from mrcore.reporter import Message, Reporter

if TYPE_CHECKING:
    from rich.progress import Progress

    from mrcore.run.result import Result

# Work that ends sooner shows no bar, and does not wait for rich to be imported.
_QUIET_SECONDS = 0.3
_REDRAW_SECONDS = 0.1
_NEVER = float("inf")


class Console(Reporter):
    """The reporter of a command. It also draws progress, and holds the registry of plugins."""

    def __init__(self) -> None:
        super().__init__()
        self.registry = Registry(self.say)
        self.shows_progress = sys.stderr.isatty()
        self.at_terminal = sys.stdout.isatty()
        self._stdout = sys.stdout.buffer
        self._stderr = sys.stderr
        self._writes_to_file = self.shows_progress and _is_file(self._stdout)
        self._unfinished = b""
        self._bar: Progress | None = None
        self._due = _NEVER
        # How many calls of `working` have begun and not ended.
        self._depth = 0

    def log(self, message: Message) -> None:
        self._clear()
        super().log(message)

    def write(self, data: bytes) -> None:
        """Write records. A terminal gets escapes in place of control characters."""
        data = self._unfinished + data
        end = data.rfind(b"\n") + 1
        self._unfinished = data[end:]
        data = true_text.escaped_block(data[:end])
        self._before_output(data)
        if self.at_terminal:
            lines = wire.split_lines(data)
            data = wire.encode(wire.join_rows([*map(printable, s.split("\t"))] for s in lines))
        self._stdout.write(data)
        self._stdout.flush()

    def report(self, result: "Result", destination: str = "") -> None:
        self.log_all(result.messages())
        for name, count in sorted(result.counters.items(), key=str):
            self.say(f"counter: {name} = {count:,}")
        self.say(result.summary(destination))

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        if not self._depth:
            self._due = time.monotonic() + _QUIET_SECONDS
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            if not self._depth:
                self._due = _NEVER
                self._clear()

    @contextlib.contextmanager
    def writing_records(self) -> Iterator[None]:
        """Do as `working`, for work that writes to `sys.stdout`. The bar makes way for that."""
        if not self.shows_progress:
            yield
            return
        sys.stdout.flush()
        watched = cast(BinaryIO, _WatchedOutput(self._stdout, self._before_output))
        stdout = io.TextIOWrapper(watched, sys.stdout.encoding, write_through=True)
        try:
            with contextlib.redirect_stdout(stdout), self.working():
                yield
        finally:
            self._clear()

    def _before_output(self, data: bytes) -> None:
        """Take the bar away, unless the data goes to a file and so cannot reach the terminal."""
        if not (data and self.shows_progress) or self._writes_to_file:
            return
        self._clear()
        if self.at_terminal:
            ends_line = bytes(data[-1:]) == b"\n"
            self._due = time.monotonic() + _QUIET_SECONDS if ends_line else _NEVER
        else:
            # The pipe's reader, such as `less` or `grep`, may write to the terminal at any time.
            self.shows_progress = False

    def progress(self, phase: str, fraction: float) -> None:
        if self.quiet or not self.shows_progress or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _REDRAW_SECONDS
        self._bar = self._bar or _start_bar(self._stderr, phase)
        (task,) = self._bar.tasks
        if task.description != phase:
            self._bar.reset(task.id, description=phase)
        self._bar.update(task.id, completed=fraction, refresh=True)

    def _clear(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


class _WatchedOutput(io.BufferedIOBase):
    """Passes bytes on to stdout, and first gives them to a function."""

    def __init__(self, stdout: BinaryIO, before: Callable[[bytes], None]) -> None:
        self._stdout = stdout
        self._before = before
        self._is_terminal = stdout.isatty()

    def write(self, data: Any) -> int:
        self._before(data)
        size = self._stdout.write(data)
        if self._is_terminal:
            self._stdout.flush()
        return size

    def flush(self) -> None:
        self._stdout.flush()

    def close(self) -> None:
        """Leave stdout open."""

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._is_terminal

    def fileno(self) -> int:
        return self._stdout.fileno()


def _is_file(stream: BinaryIO) -> bool:
    """Return whether a stream goes to a file or to /dev/null, and not to a terminal or a pipe."""
    try:
        mode = os.fstat(stream.fileno()).st_mode
    except OSError:  # It is no stream of the system's, as in a test.
        return False
    return stat.S_ISREG(mode) or (stat.S_ISCHR(mode) and not stream.isatty())


def _start_bar(stderr: TextIO, phase: str) -> "Progress":
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=30),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(file=stderr),
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task(phase, total=1)
    bar.start()
    return bar
