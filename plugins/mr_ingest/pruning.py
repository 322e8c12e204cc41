"""`mr prune`: remove a dataset's records before some time, all of them or none."""

import calendar
import math
import re
import time
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any

from mr_ingest.dataset.commit import Place, commit, updating, with_retries
from mr_ingest.dataset.existing import ExistingDataset, opened, read_part
from mr_ingest.dataset.revision import revise
from mrcore import MISSING, MRError, Result, Stage
from mrcore.cli.commanding import reporter
from mrcore.model.declaration import PickFields
from mrcore.model.zones import time_zone
from mrcore.seams import Clock, Step, Transaction
from mrcore.streaming.reader import RecordReader

# A month, a day, or a time on some day.
_DATE = re.compile(r"(\d{4})-(\d\d)(?:-(\d\d)(?:[T ]\d\d.*)?)?")
_OFFSET = re.compile(r"[T ].*([+-]\d\d:\d\d)$")


def prune(place: Place, before: Decimal, tz: str | None, dry_run: bool) -> None:
    """Remove the records before `before`, in epoch seconds. `tz` is for zoneless timestamps."""
    place.store.refuse_dangerous(place.directory, [])
    if not place.store.find(place.directory):
        raise MRError(f"there is no dataset {place.directory}")
    with_retries(place, lambda: _prune_once(place, before, tz, dry_run))


def _prune_once(place: Place, before: Decimal, tz: str | None, dry_run: bool) -> None:
    with updating(place, dry_run) as transaction, opened(place) as old:
        if not old:
            raise MRError(f"{place.directory} is no dataset: it has no _schema.json")
        has_times = bool(Clock(old.run, old.manifest))
        cutoff = _Cutoff(old, before) if has_times else _PartitionCutoff(old, before, tz)
        names = reporter().tracked("check", old.parts)
        expired = {name: cutoff.count_expired(name) for name in names}
        removed = sum(expired.values())
        if removed and not dry_run:
            _remove(transaction, old, cutoff, expired)
    reporter().log_all(cutoff.messages)
    if cutoff.untimed:
        reporter().warn(f"records that have no time stay ({cutoff.untimed:,})")
    fraction = f"{before % 1:f}"[1:] if before % 1 else ""
    moment = time.strftime(f"%Y-%m-%dT%H:%M:%S{fraction}Z", time.gmtime(math.floor(before)))
    verb = "would remove" if dry_run else "removed"
    reporter().say(f"{verb} {removed:,} of {old.records:,} records, those before {moment}")


def _remove(
    transaction: Transaction, old: ExistingDataset, cutoff: "_Cutoff", expired: dict[str, int]
) -> None:
    """Drop the parts whose records have all expired, and rewrite those with some that have."""
    encoding = old.ledger.parts if old.ledger else old.manifest.part_format
    revision = revise(old.run, transaction, old.manifest, encoding, old)
    for name, count in reporter().tracked("remove", expired.items()):
        if not count:
            continue
        if count == old.parts[name].records:
            revision.drop(name)
        else:
            revision.rewrite(name, cutoff.kept_blocks(name))
    taken = old.ledger._replace(pruned=True, checked=old.repacked) if old.ledger else None
    commit(transaction, old.place, old.manifest, revision.finish(taken))


class _Cutoff:
    """Tells which records of a dataset have expired: those whose time is before some moment."""

    def __init__(self, old: ExistingDataset, before: Decimal) -> None:
        self._old = old
        self._before = before
        self.untimed = 0
        # What the readings had to say, each once.
        self.messages: dict[Any, None] = {}

    def count_expired(self, name: str) -> int:
        """Count the expired records of a part, by its time range alone if that settles it."""
        part = self._old.parts[name]
        if part.times and part.times[0] >= self._before:
            return 0
        if part.times and part.times[1] + 1 <= self._before:
            return part.records or 0
        verdicts = Counter(self._verdicts(name))
        self.untimed += verdicts[None]
        return verdicts[True]

    def kept_blocks(self, name: str) -> Iterator[bytes]:
        """Yield the records of a part that have not expired, as blocks of TSV."""
        verdicts = self._verdicts(name)
        for block in read_part(self._old.run, self._old.splits[name]):
            lines = block.split(b"\n")[:-1]
            judged = zip(lines, islice(verdicts, len(lines)), strict=True)
            yield b"".join(line + b"\n" for line, has_expired in judged if not has_expired)

    def _verdicts(self, name: str) -> Iterator[bool | None]:
        """Yield for each record of a part whether it has expired, or None if it has no time."""
        reader = RecordReader()
        (step,) = self._plan
        for rows in reader.map(step, [self._old.splits[name]]):
            for (seconds,) in rows:
                yield Decimal(seconds) < self._before if seconds else None
        self.messages.update(dict.fromkeys(Result(self._plan, reader.tally, 0, None).messages()))

    @cached_property
    def _plan(self) -> tuple[Step, ...]:
        """The plan of a job that gives each record's time. It is bound once, for all the parts."""
        field = "_exact_time" if self._before % 1 else "_time"
        return self._old.run.bind_again([Stage(PickFields([field]))])


class _PartitionCutoff(_Cutoff):
    """Goes by a partition key that is a date. A partition expires once its date is over."""

    def __init__(self, old: ExistingDataset, before: Decimal, tz: str | None) -> None:
        super().__init__(old, before)
        self._zone = time_zone(tz or "UTC")
        # The partition fields that hold nothing but dates, by their levels.
        self._fields = {}
        # How many days a key lasts, by the fields for which that may be more than one.
        self._days = {"week": 7}
        keys = [part.keys for part in old.parts.values() if part.keys]
        for level, partition in enumerate(old.manifest.partition_levels):
            values = {each[level] for each in keys}.difference(MISSING)
            if (values or not keys) and all(map(_DATE.fullmatch, values)):
                self._fields[level] = partition["field"]
                if partition["field"] == "period":
                    self._days["period"] = _longest_period(values)
        if not self._fields:
            raise MRError(
                f"the records of {old.directory} have no time, and no partition key that is a date"
                " such as 2024-03-01, so none is before another"
            )

    def count_expired(self, name: str) -> int:
        part = self._old.parts[name]
        dates = {part.keys[level]: field for level, field in self._fields.items() if part.keys}
        finest = max(dates, key=len, default="")
        if not all(finest.startswith(date) for date in dates):
            raise MRError(
                f"{self._old.directory} is partitioned by {' and '.join(self._fields.values())},"
                " and it is not clear which date is that of the records"
            )
        end = self._end_of(finest, dates.get(finest))
        if end is None:
            self.untimed += part.records or 0
        return (part.records or 0) if end is not None and end <= self._before else 0

    def _end_of(self, date: str, field: str | None) -> int | None:
        """Return the second at which a day, week or month is over, or None if there is none."""
        match = _DATE.fullmatch(date)
        if not match:
            return None
        year, month = int(match[1]), int(match[2])
        try:
            offset = _OFFSET.search(date)
            zone = datetime.strptime(offset[1], "%z").tzinfo if offset else self._zone
            start = datetime(year, month, int(match[3] or 1), tzinfo=zone)
            days = self._days.get(field or "", 1)
            if not match[3] or field == "month":
                days = calendar.monthrange(year, month)[1]
            return int((start + timedelta(days)).timestamp())
        except (ValueError, OverflowError):
            return None


def _longest_period(starts: Collection[str]) -> int:
    """Return the most days that the periods of --every can last, given some of their starts."""
    if not all("T00:00" in start for start in starts):
        return 1
    try:
        days = [datetime.fromisoformat(start[:10]) for start in starts]
    except ValueError:
        return 1
    # The length is not stored, but it divides every distance between two starts.
    length = math.gcd(*((day - days[0]).days for day in days))
    return length or (7 if days and days[0].weekday() == calendar.MONDAY else 1)
