"""The report's job. Every table goes through the engine's sort, which makes it exact at any size.

A table is cut into shards by name. A reducer sees all of one name together, so it can count
distinct names and keep the leading ones without remembering the others.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from zlib import crc32

from mr_report.counting import FIELDS, Counts, Entry
from mr_report.summaries import summaries
from mrcore import (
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
from mrcore.wording import unnamed

SHARDS = 8
# The share of its task's memory that a mapper fills with counts before it passes them on.
COUNTING_SHARE = 0.25


class Report(Mapper):
    """Counts requests in memory, and emits the counts as entries of the report's tables."""

    fields: tuple[str, ...]
    emits = ("table", "shard", "name", "period", "requests", "amount")
    _mr_expects_escapes = True

    def __init__(self, tz: str, sites: Sequence[str] = ()) -> None:
        self.tz, self.sites = tz, sites
        self.share = COUNTING_SHARE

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
        self.fields = tuple(offered)
        return self.emits

    def begin(self) -> None:
        self.counts = Counts(time_zone(self.tz), self.sites)

    def process(self, input: Record, output: Record) -> Emitted:
        return self.process_columns({name: [input[name]] for name in self.fields})

    @batched
    def process_columns(self, columns: dict[str, list[str]]) -> Emitted:
        self.counts.add(columns)
        return self.end() if self.counts.size > self.share * self.task_memory() else None

    def end(self) -> Emitted:
        entries = self.counts.entries()
        self.counts = Counts(time_zone(self.tz), self.sites, self.counts.seen)
        return map(_row, entries)


def _row(entry: Entry) -> tuple[str | int, ...]:
    table, name, period, requests, amount = entry
    # A task hands a batch to `process` if a row needs escaping, and it would be counted twice.
    name = escape(name)
    return table, crc32(encode(name)) % SHARDS, name, period, requests, amount


class Summarize(Reducer):
    """Reduces one shard of a table to its totals and its leading names, for each period."""

    key_fields = 2
    emits = ("table", "period", "summary")

    def __init__(self, kept: int) -> None:
        self.kept = kept

    def reduce(self, key: tuple[str, str], records: Iterator[Record]) -> Emitted:
        found = summaries(key[0], map(texts, records), self.kept)
        return ((table, period, json.dumps(summary)) for table, period, summary in found)


def report_job(tz: str, sites: Sequence[str], kept: int) -> Job:
    """Return the job, which keeps `kept` leading names of each table."""
    return Job(mapper=unnamed(Report(tz, sites)), reducer=Summarize(kept), reducers=4)
