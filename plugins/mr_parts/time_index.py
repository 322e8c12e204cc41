"""Find the times that records span, which lets --since and --until pass over them."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

from mrcore.errors import UnknownField
from mrcore.model import wire
from mrcore.model.components import Emitted, Mapper
from mrcore.model.declaration import Stage
from mrcore.model.derived import TIME
from mrcore.model.records import Names, Record
from mrcore.run.binding import bind_job
from mrcore.run.catalog import Catalog
from mrcore.run.planner import Run, option_files
from mrcore.run.sources import Source
from mrcore.storage.manifest import Manifest, split_hidden
from mrcore.streaming.batches import Batch
from mrcore.streaming.plan import Layout
from mrcore.streaming.reader import RecordReader
from mrcore.streaming.selection import Selector

# The first and the last second, or nothing if some record's time is not known.
Range = tuple[int, ...]

_CLOCK = re.compile(r"[0-9][0-9]:([0-9][0-9]:[0-9][0-9])(?![:0-9])(?:[.,][0-9]+)?")
_MINUTES_AND_SECONDS = (b"012345", b"0123456789", b":", b"012345", b"0123456789")
# A stamp with no zone is in that of the question, which may be any between these.
_FARTHEST_ZONES = ("+14:00", "-12:00")


class _Needs(Mapper):
    def __init__(self, field: str) -> None:
        self.field = field

    def bind(self, input_names: Names) -> Sequence[str]:
        self.fields = (input_names.pick(self.field),)
        return self.fields

    def process(self, input: Record, output: Record) -> Emitted:
        return input


class FieldReader:
    """Gives one field, stored or derived, of batches of a dataset that is being written."""

    def __init__(self, run: Run, manifest: Manifest, field: str, tz: str | None = None) -> None:
        names, hidden = split_hidden(manifest.columns)
        source = Source(Layout(names, hidden=hidden), importer=manifest.importer)
        settings = run.settings._replace(tz=tz or run.settings.tz)

        def catalog(source: Source, first: bool) -> Catalog:
            return Catalog(source, False, run.registry, settings)

        plan = bind_job([Stage(_Needs(field))], [source], 1, catalog)
        self.bound, self._files = plan[0].mappers[0], option_files(plan)

    @cached_property
    def _selector(self) -> Selector:
        return RecordReader(self._files, memory=16 << 20).selector(self.bound)

    def __getstate__(self) -> dict[str, Any]:
        return {"bound": self.bound, "_files": self._files}

    def texts(self, batch: Batch) -> list[str]:
        """One for each record; empty where the field fails."""
        table, _, records = self._selector.select(batch, None)
        found = table.columns[self.bound.keys[0]]
        if len(found) == records:
            return found
        by_index = dict(zip(table.indexes, found, strict=True))
        return [by_index.get(index, "") for index in range(records)]


class Clock:
    """Gives the time range of batches of a dataset that is being written. It pickles."""

    def __init__(self, run: Run, manifest: Manifest) -> None:
        try:
            self._readers = [FieldReader(run, manifest, TIME, tz) for tz in _FARTHEST_ZONES]
        except UnknownField:
            self._readers = []
        self._known: dict[tuple[str, ...], Range] = {}

    def __bool__(self) -> bool:
        """Whether the records have a time at all."""
        return bool(self._readers)

    def range_of(self, batch: Batch) -> Range:
        if not self._readers:
            return ()
        wanted = self._readers[0].bound.wanted
        first, *others = batch.cut(wanted)[0].columns.values()
        rows = _hour_ends(first, others)
        if fresh := [row for row in rows if row not in self._known]:
            if len(self._known) > 10_000:
                self._known, fresh = {}, list(rows)
            few = Batch("", 0, dict(zip(wanted, map(list, zip(*fresh, strict=True)), strict=True)))
            for row, *texts in zip(fresh, *(r.texts(few) for r in self._readers), strict=True):
                whole = all(text.removeprefix("-").isdecimal() for text in texts)
                self._known[row] = tuple(sorted(map(int, texts))) if whole else ()
        return union(map(self._known.__getitem__, rows))


def _hour_ends(stamps: list[str], others: list[list[str]]) -> Collection[tuple[str, ...]]:
    """Stamps that span as much as these. Reading two for each hour is far quicker than all."""
    clock = _CLOCK.search(stamps[0]) if stamps else None
    if not clock or not (hours := _whole_hours(stamps, clock)):
        return set(zip(stamps, *others, strict=True))
    start, end = clock.span(1)
    distinct = set(zip(hours, *others, strict=True)) if others else zip(set(hours))
    return [
        (hour[:start] + minutes + hour[end:], *rest)
        for hour, *rest in distinct
        for minutes in ("00:00", "59:59")
    ]


def _whole_hours(stamps: list[str], clock: re.Match[str]) -> list[str] | None:
    """With their minutes and seconds zeroed, if all have valid ones where the first has."""
    table, width = bytearray(wire.encode("\n".join(stamps) + "\n")), len(stamps[0]) + 1
    is_even = len(table) == width * len(stamps) == width * table[width - 1 :: width].count(b"\n")
    if not (is_even and table.isascii()):
        return None
    # A slice is one character of every stamp, which spares a step for each.
    for place, allowed in enumerate(_MINUTES_AND_SECONDS, clock.start(1)):
        if table[place::width].translate(None, allowed):
            return None
        table[place::width] = allowed[:1] * len(stamps)
    for place in range(clock.end(1) + 1, clock.end()):
        if table[place::width].isdigit():
            table[place::width] = b"0" * len(stamps)
    if table == table[:width] * len(stamps):
        return [table[: width - 1].decode()] * len(stamps)
    return table[:-1].decode().split("\n")


def union(ranges: Iterable[Sequence[int]]) -> Range:
    found = list(ranges)
    return (min(r[0] for r in found), max(r[1] for r in found)) if found and all(found) else ()


def starts_span(size: int, times: Range, following: Range, smallest: int, largest: int) -> bool:
    """Whether a span of that size and range ends here: it is full, or another day comes."""
    new_day = times and following and following[1] // 86400 != times[1] // 86400
    return size >= largest or bool(size >= smallest and new_day)
