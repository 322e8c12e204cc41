"""The terminal: messages and progress on stderr, data on stdout."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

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


class Console(Reporter):
    """The reporter of a command. It also draws progress, and holds the registry of plugins."""

    def __init__(self) -> None:
        super().__init__()
        self.registry = Registry(self.say)
        self.shows_progress = sys.stderr.isatty()
        self.at_terminal = sys.stdout.isatty()
        self._stdout = sys.stdout.buffer
        self._unfinished = b""
        self._bar: Progress | None = None
        self._due = float("inf")

    def log(self, message: Message) -> None:
        self._clear()
        super().log(message)

    def write(self, data: bytes) -> None:
        """Write records. A terminal gets escapes in place of control characters."""
        data = self._unfinished + data
        end = data.rfind(b"\n") + 1
        self._unfinished = data[end:]
        data = true_text.escaped_block(data[:end])
        if self.at_terminal:
            self._clear()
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
        self._due = time.monotonic() + _QUIET_SECONDS
        try:
            yield
        finally:
            self._clear()

    def progress(self, phase: str, fraction: float) -> None:
        if self.quiet or not self.shows_progress or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _REDRAW_SECONDS
        self._bar = self._bar or _start_bar()
        (task,) = self._bar.tasks
        if task.description != phase:
            self._bar.reset(task.id, description=phase)
        self._bar.update(task.id, completed=fraction, refresh=True)

    def _clear(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


def _start_bar() -> "Progress":
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=30),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("", total=1)
    bar.start()
    return bar
