"""A view that is redrawn in place, on the terminal's alternate screen."""

import contextlib
import io
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator
from types import FrameType

from mr_explore.follow.loop import handling
from mr_explore.follow.printing import captured
from mr_explore.grid import cut, width_of
from mrcore import printable

# The alternate screen, with no cursor and no wrapping of long lines, and the way back.
_ENTER = "\x1b[?1049h\x1b[?25l\x1b[?7l"
_LEAVE = "\x1b[H\x1b[J\x1b[?7h\x1b[?25h\x1b[?1049l"
_HOME = "\x1b[H"
_CLEAR_LINE = "\x1b[2K"
_CLEAR_BELOW = "\x1b[J"
_MOST_MESSAGES = 200


class _Messages(io.StringIO):
    """Keeps the latest lines that were meant for stderr."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: deque[str] = deque(maxlen=_MOST_MESSAGES)
        self.are_new = False

    def write(self, text: str) -> int:
        self.lines.extend(filter(None, text.split("\n")))
        self.are_new = True
        return len(text)


class LiveView:
    """Shows what a function prints, cut to the terminal's height, above a line of status."""

    def __init__(self) -> None:
        self._stdout = sys.stdout
        self._messages = _Messages()
        # That of the latest drawing, or None if the screen must be drawn again.
        self._size: os.terminal_size | None = None

    @property
    def size(self) -> os.terminal_size:
        columns, lines = os.get_terminal_size(self._stdout.fileno())
        return os.terminal_size((columns or 80, lines or 24))

    @property
    def is_stale(self) -> bool:
        """Whether the terminal was resized, or a message has come, since the latest drawing."""
        return self._size != self.size or self._messages.are_new

    @contextlib.contextmanager
    def showing(self) -> Iterator[None]:
        """Take over the screen. Messages wait until it is given back, also during Ctrl-Z."""
        stderr = self._messages if sys.stderr.isatty() else sys.stderr
        self._write(_ENTER)
        try:
            with contextlib.redirect_stderr(stderr), handling(signal.SIGTSTP, self._suspend):
                yield
        finally:
            self._write(_LEAVE)
            for line in self._messages.lines:
                print(line, file=sys.stderr)

    def draw(self, print_answer: Callable[[], None], status: str, keeps_last: bool) -> None:
        """Draw an answer. If it is too tall, show its header and its first or its last lines."""
        self._size = self.size
        self._messages.are_new = False
        columns, height = self._size
        # Notes on the layout would be repeated at each drawing.
        with contextlib.redirect_stderr(io.StringIO()):
            answer = captured(print_answer)
        lines = answer.decode(self._stdout.encoding, "replace").split("\n")[:-1]
        notices = [line for line in self._messages.lines if line.startswith("warning: ")]
        footer = [printable(line) for line in (*notices[-1:], status)]
        footer = [cut(line, columns) if width_of(line) > columns else line for line in footer]
        body = lines[1:][-self.most_rows :] if keeps_last else lines[1:][: self.most_rows]
        shown = [*lines[:1], *body, "", *footer][:height]
        self._write(_HOME + "\r\n".join(_CLEAR_LINE + line for line in shown) + _CLEAR_BELOW)

    @property
    def most_rows(self) -> int:
        """How many rows fit between a header and the footer."""
        return max(1, self.size.lines - 4)

    def _suspend(self, number: int, frame: FrameType | None) -> None:
        self._write(_LEAVE)
        os.kill(os.getpid(), signal.SIGSTOP)
        self._write(_ENTER)
        self._size = None

    def _write(self, text: str) -> None:
        # Not through a buffer, since a signal's handler writes too. The terminal may be gone.
        data = text.encode(self._stdout.encoding, "replace")
        with contextlib.suppress(OSError):
            while data:
                data = data[os.write(self._stdout.fileno(), data) :]
