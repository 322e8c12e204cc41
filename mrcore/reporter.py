"""How a run talks to its user."""

import contextlib
import sys
from collections.abc import Iterator

from mrcore.errors import printable


class Reporter:
    """Writes messages to stderr, and shows no progress."""

    shows_progress = False

    def say(self, message: str) -> None:
        print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr)

    def progress(self, phase: str, fraction: float) -> None:
        pass

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """Surrounds the work whose progress is reported."""
        yield
