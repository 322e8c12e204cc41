"""What the first records of an input show, as `mr peek` prints it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING

from mr_explore.grid import GAP, Screen, cut, width_of
from mrcore import MISSING, printable, time_zone

if TYPE_CHECKING:
    from mrcore import Dataset

_EXAMPLES = 3
_MOST_COUNTED = 100
_LONGEST_KEPT = 300
_WIDEST_NAME = 32


class Preview:
    """Reads the first records of an input, and describes its format, fields and time range."""

    def __init__(self, dataset: "Dataset", limit: int) -> None:
        self.dataset = dataset
        self.limit = limit
        self.records = 0
        # A stored field may hide `time`, but hardly `weekday` too.
        self.has_time = not {"time", "weekday"}.isdisjoint(dataset.derived)
        names = [*dataset.fields, *dataset.derived]
        self.values = {name: Counter[str]() for name in names}
        self.times: list[int] = []
        read = [*names, "_time"] if self.has_time else names
        for row in islice(dataset.rows(*read), limit):
            self.records += 1
            for seen, text in zip(self.values.values(), row, strict=False):
                text = text[:_LONGEST_KEPT]
                if text not in MISSING and (len(seen) < _MOST_COUNTED or text in seen):
                    seen[text] += 1
            if self.has_time and row[-1]:
                times = [*self.times, int(row[-1])]
                self.times = [min(times), max(times)]

    def lines(self, screen: Screen, zone: str) -> Iterator[str]:
        dataset = self.dataset
        origin = f", imported as {dataset.importer.name}" if dataset.importer else ""
        plain = f"a dataset{origin}" if dataset.named else "plain TSV"
        yield f"format   {printable(dataset.format or plain)}"
        extent = "the first " if self.records == self.limit else ""
        yield f"records  {extent}{self.records:,}"
        yield f"time     {self._time_range(zone)}"
        yield from self._fields("stored", dataset.fields, screen)
        yield from self._fields("derived", dataset.derived, screen)
        if dataset.rejects:
            yield ""
            yield screen.bold("rejected")
        for reject in dataset.rejects[:_EXAMPLES]:
            yield f"{reject.place}: {printable(reject.reason, _LONGEST_KEPT)}"
            yield _fitted(GAP + printable(reject.text, _LONGEST_KEPT), screen.width)

    def _time_range(self, zone: str) -> str:
        if not self.has_time:
            return "no field is known to hold it; a format takes time_field=NAME"
        try:
            moments = [datetime.fromtimestamp(time, time_zone(zone)) for time in self.times]
        except (ValueError, OverflowError, OSError):
            moments = []
        return " to ".join(moment.isoformat() for moment in moments) or "none could be read"

    def _fields(self, title: str, names: Sequence[str], screen: Screen) -> Iterator[str]:
        if not names:
            return
        indent = min(_WIDEST_NAME, max(width_of(printable(n)) for n in ["derived", *self.values]))
        yield ""
        yield screen.bold(f"{title:{indent}}{GAP}examples")
        for name in names:
            label = printable(name) + " " * (indent - width_of(printable(name))) + GAP
            room = max(screen.width - width_of(label), _WIDEST_NAME // 2)
            first, *others = [
                printable(text) for text, _ in self.values[name].most_common(_EXAMPLES)
            ] or ["(always missing)"]
            shown = _fitted(first, room)
            for text in others:
                if width_of(f"{shown} | {text}") <= room:
                    shown += f" | {text}"
            yield label + shown


def _fitted(text: str, room: int) -> str:
    return cut(text, room) if width_of(text) > room else text
