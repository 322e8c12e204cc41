"""Messages for the user. Every one has a level, and reaches stderr through a `Reporter`."""

import contextlib
import enum
import sys
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple, TextIO, TypeVar

from mrcore.errors import printable
from mrcore.wording import reworded

T = TypeVar("T")


class Level(enum.IntEnum):
    """How much a message matters. `--quiet` shows WARNING and ERROR, and hides the rest."""

    # Progress, counters and totals.
    INFO = 1
    # Something that was decided for the user.
    NOTE = 2
    # A warning that a healthy run can get, such as that no record met a condition.
    ADVISORY = 3
    # A likely mistake, or a reason to distrust the answer.
    WARNING = 4
    # A failure, or a rejected record.
    ERROR = 5


_LABELS = {Level.NOTE: "note: ", Level.ADVISORY: "warning: ", Level.WARNING: "warning: "}


class Message(NamedTuple):
    """Something to tell the user. `str` gives it as it is printed, with its level's label."""

    level: Level
    text: str

    def __str__(self) -> str:
        return _LABELS.get(self.level, "") + self.text

    @classmethod
    def parse(cls, line: str) -> "Message":
        """Read a message from its printed form, which is what plugins pass to `say`."""
        for level in (Level.WARNING, Level.NOTE):
            if line.startswith(_LABELS[level]):
                return cls(level, line.removeprefix(_LABELS[level]))
        return cls(Level.INFO, line)


class Reporter:
    """Writes messages to stderr, and keeps the warnings for `--stats`. It shows no progress."""

    def __init__(self) -> None:
        self.quiet = False
        self.shows_progress = False
        self.warnings: list[str] = []

    def log(self, message: Message) -> None:
        """Print a message, unless `quiet` hides its level."""
        message = message._replace(text=reworded(message.text))
        if message.level in (Level.ADVISORY, Level.WARNING):
            self.warnings.append(message.text)
        if message.level >= Level.WARNING or not self.quiet:
            print("\n".join(map(printable, str(message).split("\n"))), file=sys.stderr)

    def log_all(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self.log(message)

    def say(self, message: str) -> None:
        """Print a line of information. One that has a level's label keeps that level."""
        self.log(Message.parse(message))

    def note(self, message: str) -> None:
        self.log(Message(Level.NOTE, message))

    def advise(self, message: str) -> None:
        self.log(Message(Level.ADVISORY, message))

    def warn(self, message: str) -> None:
        self.log(Message(Level.WARNING, message))

    def error(self, message: str) -> None:
        self.log(Message(Level.ERROR, message))

    def progress(self, phase: str, fraction: float) -> None:
        """Show how much of a phase is done, from 0 to 1."""

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """Mark the start and the end of the work whose progress is reported."""
        yield

    def meter(self, phase: str, total: int) -> Callable[[int], None]:
        """Return a function that adds an amount to the progress of a phase of this size."""
        done = 0

        def advance(amount: int) -> None:
            nonlocal done
            done += amount
            self.progress(phase, min(1, done / total) if total else 0)

        return advance

    def tracked(self, phase: str, items: Collection[T]) -> Iterator[T]:
        """Yield the items, and show how many of them are done as the progress of a phase."""
        with self.working():
            for done, item in enumerate(items):
                self.progress(phase, done / len(items))
                yield item


_redirecting = threading.Lock()
# The real stdout, and then one entry for each further run that has redirected it.
_saved_stdouts: list[TextIO] = []


@contextlib.contextmanager
def printing_to_stderr() -> Iterator[None]:
    """Send what user code prints to stderr, so that it does not mix with the records.

    Unlike `contextlib.redirect_stdout`, this lets runs in threads end in any order.
    """
    with _redirecting:
        _saved_stdouts.append(sys.stdout)
        sys.stdout = sys.stderr
    try:
        yield
    finally:
        with _redirecting:
            sys.stdout = _saved_stdouts.pop()
