"""`mr prune`: remove a dataset's records before some time, all of them or none."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

from mr_ingest.dataset.commit import commit, local_directory, local_store, locked
from mr_ingest.dataset.existing import ExistingDataset, opened, read_part
from mr_ingest.dataset.revision import revise
from mrcore import MRError
from mrcore.cli import reporter
from mrcore.seams import Clock, Transaction


def prune(path: str, before: Decimal, tz: str | None, dry_run: bool) -> None:
    """Remove the records before `before`, in epoch seconds. `tz` is for zoneless timestamps."""
    directory = local_directory(path, "mr prune works on a local dataset")
    local_store().refuse_dangerous(directory, [])
    if not local_store().find(directory):
        raise MRError(f"there is no dataset {directory}")
    with locked(directory, dry_run) as transaction, opened(directory) as old:
        if not old:
            raise MRError(f"{directory} is no dataset: it has no _schema.json")
        if not Clock(old.run, old.manifest):
            raise MRError(f"the records of {directory} have no time, so none is before another")
        cutoff = _Cutoff(old, before, tz)
        expired = {name: cutoff.count_expired(name) for name in old.parts}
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
    for name, count in expired.items():
        if not count:
            continue
        if count == old.parts[name].records:
            revision.drop(name)
        else:
            revision.rewrite(name, cutoff.kept_blocks(name))
    taken = old.ledger._replace(pruned=True, checked=old.repacked) if old.ledger else None
    commit(transaction, old.directory, revision.finish(taken))


class _Cutoff:
    """Tells which records of a dataset have expired: those whose time is before some moment."""

    def __init__(self, old: ExistingDataset, before: Decimal, tz: str | None) -> None:
        self._old = old
        self._before = before
        self._tz = tz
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
        reader = self._old.reader(name, self._tz)
        for (seconds,) in reader.rows("_exact_time" if self._before % 1 else "_time"):
            yield Decimal(seconds) < self._before if seconds else None
        self.messages.update(dict.fromkeys(reader.messages()))
