"""The report's job. Every table goes through the engine's sort, which makes it exact at any size.

A table is cut into shards by name. A reducer sees all of one name together, so it can count
distinct names and keep the leading ones without remembering the others.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from zlib import crc32

from mr_report.counting import FIELDS, Counts, Entry
from mr_report.packing import PACKED
from mr_report.summaries import summaries
from mrcore import (
    Derived,
    Emitted,
    Job,
    Mapper,
    Names,
    Record,
    Reducer,
    UsageError,
    batched,
    encode,
    escape,
    texts,
    time_zone,
)
from mrcore.model.true_text import takes_marked
from mrcore.wording import unnamed

_Row = tuple[str, ...]

SHARDS = 8
# The share of its task's memory that a mapper fills with counts before it passes them on.
COUNTING_SHARE = 0.25
# So many rows go out for each record that comes in, which is more than a record can add.
_ROWS_PER_RECORD = 16


@takes_marked
class Report(Mapper):
    """Counts requests in memory, and emits the counts as entries of the report's tables."""

    fields: tuple[str, ...]
    emits = ("table", "shard", "name", "period", "requests", "amount")
    _mr_expects_escapes = True

    def __init__(self, tz: str, sites: Sequence[str] = ()) -> None:
        self.tz, self.sites = tz, sites
        self.share = COUNTING_SHARE
        # Those of FIELDS that the input has.
        self.offered: Sequence[str] = FIELDS

    def bind(self, input_names: Names) -> Sequence[str]:
        if not input_names.named:
            input_names.pick("ip")  # Raw logs need a format, and this asks for one.
        offered = []
        for name in FIELDS:
            with suppress(UsageError):
                offered.append(input_names.pick(name))
        if not {"ip", "path", "status"}.intersection(offered):
            raise UsageError(
                "a report needs a web log, with one of the fields ip, path and status; this"
                f" input has {', '.join(input_names)}. For other logs, use mr summarize."
            )
        self.offered = self.fields = tuple(offered)
        for field in PACKED:
            if set(field.needs) <= set(offered):
                with suppress(UsageError):
                    others = [name for name in self.fields if name not in field.needs]
                    self.fields = (*others, input_names.pick(field.name))
        return self.emits

    def begin(self) -> None:
        self.counts = Counts(self.offered, time_zone(self.tz), self.sites)
        # The rows of earlier counts. They go out a few at a time, as all would not fit in memory.
        self.waiting: Iterator[_Row] = iter(())

    def process(self, input: Record, output: Record) -> Emitted:
        return self.process_columns({name: [input[name]] for name in self.fields})

    @batched
    def process_columns(self, columns: dict[str, list[str]]) -> Emitted:
        self.counts.add(columns)
        if self.counts.size > self.share * self.task_memory():
            overdue, self.waiting = self.waiting, self._take_rows()
            return overdue
        return islice(self.waiting, _ROWS_PER_RECORD * len(next(iter(columns.values()))))

    def end(self) -> Emitted:
        return chain(self.waiting, self._take_rows())

    def _take_rows(self) -> Iterator[_Row]:
        """Return the rows of the counts so far, and start new counts."""
        entries = self.counts.entries()
        self.counts = Counts(self.offered, time_zone(self.tz), self.sites, self.counts.seen)
        return _rows(entries)


def _rows(entries: Iterator[Entry]) -> Iterator[_Row]:
    for table, name, period, requests, amount in entries:
        # Names that encode to the same bytes must be in one shard.
        shown = escape(name)
        yield table, f"{crc32(encode(shown)) % SHARDS}", shown, period, f"{requests}", f"{amount}"


class Summarize(Reducer):
    """Reduces one shard of a table to its totals and its leading names, for each period."""

    key_fields = 2
    emits = ("table", "period", "summary")

    def __init__(self, kept: int) -> None:
        self.kept = kept

    def reduce(self, key: tuple[str, str], records: Iterator[Record]) -> Emitted:
        found = summaries(key[0], map(texts, records), self.kept)
        return ((table, period, json.dumps(summary)) for table, period, summary in found)


def report_job(tz: str, sites: Sequence[str], kept: int, defined: Sequence[Derived]) -> Job:
    """Return the job, which keeps `kept` leading names of each table.

    `defined` has the fields of --let. They come before the packed ones, which may need them.
    """
    mapper = unnamed(Report(tz, sites))
    return Job(mapper=mapper, reducer=Summarize(kept), reducers=4, derived=[*defined, *PACKED])
