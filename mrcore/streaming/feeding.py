"""Feed lines to an importer's `read`, and keep track of which lines each record came from."""

from collections.abc import Iterator

from mrcore.model import wire
from mrcore.model.importer import Importer, Unparsable

# A line's number, the text that an importer gets, and what stood in the file.
Line = tuple[int, str, str]

_MOST_LINES_PROBED = 1000


class LineFeeder:
    """Hands lines to an importer's `read`, and tells which of them each item stands for."""

    def __init__(self, lines: Iterator[Line], looks_ahead: bool | None) -> None:
        self.looks_ahead = looks_ahead
        self._lines = lines
        self._taken: list[Line] = []
        self._size = 0
        self._ended = False
        # Until it is known whether the importer looks ahead: all its lines, and its items so far.
        self._history: list[str] = []
        self._items = 0

    def texts(self) -> Iterator[str]:
        for line in self._lines:
            self._taken.append(line)
            self._size += len(line[1]) + 1
            if self._size > wire.LINE_LIMIT + 1:
                raise wire.LineTooLong
            if self.looks_ahead is None:
                self._history.append(line[1])
            yield line[1]
        self._ended = True

    def probe(self, item: object, twin: Importer) -> None:
        """Find out whether the importer looks ahead, by giving a `twin` the lines taken so far.

        It does if they make more items than it has yielded.
        """
        self._items += 1
        if len(self._taken) > 1 and not self._ended:
            try:
                items = sum(each is not None for each in twin.read(iter(self._history)))
            except Exception:
                items = 0
            self.looks_ahead = items > self._items
        elif not isinstance(item, Unparsable) or len(self._history) > _MOST_LINES_PROBED:
            self.looks_ahead = False

    def account(self, default: int) -> tuple[int, str]:
        """Return the first line's number and the text of the lines behind the latest item."""
        taken = self._taken
        if not taken:
            return default, ""
        self._taken = []
        self._size = 0
        if self.looks_ahead and len(taken) > 1 and not self._ended:
            self._taken.append(taken.pop())
        if len(taken) == 1:
            return taken[0][0], taken[0][2]
        return taken[0][0], "\n".join([line[2] for line in taken])
