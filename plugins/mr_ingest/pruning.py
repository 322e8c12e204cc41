"""`mr prune`: remove a dataset's records before some time, all of them or none."""

import time
from collections import Counter
from collections.abc import Iterator

from mr_ingest.dataset.existing import ExistingDataset, local_directory, local_store, opened
from mr_ingest.dataset.revision import Revision
from mrcore import MRError
from mrcore.cli import say
from mrcore.seams import Clock


def prune(path: str, before: int, tz: str | None, dry_run: bool) -> None:
    directory = local_directory(path, "mr prune works on a local dataset")
    local_store().refuse_dangerous(directory, [])
    if not local_store().find(directory):
        raise MRError(f"there is no dataset {directory}")
    transacting = local_store().transaction(None if dry_run else directory, lambda: None, say)
    with transacting as transaction, opened(directory) as old:
        if not old:
            raise MRError(f"{directory} is no dataset: it has no _schema.json")
        if not Clock(old.run, old.manifest):
            raise MRError(f"the records of {directory} have no time, so none is before another")
        sieve = _Sieve(old, before, tz)
        counts = {name: sieve.count(name) for name in old.parts}
        removed = sum(counts.values())
        if removed and not dry_run:
            revision = Revision(old.run, transaction, old.manifest, old)
            for name in filter(counts.get, counts):
                if counts[name] == old.parts[name].records:
                    revision.drop(name)
                else:
                    revision.rewrite(name, sieve.kept(name))
            encoding = old.ledger.parts if old.ledger else old.manifest.part_format
            revision.commit(old.ledger and old.ledger._replace(pruned=True), encoding)
    for warning in sieve.warnings:
        say(warning)
    if sieve.untimed:
        say(f"warning: records that have no time stay ({sieve.untimed:,})")
    moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(before))
    verb = "would remove" if dry_run else "removed"
    say(f"{verb} {removed:,} of {old.records:,} records, those before {moment}")


class _Sieve:
    def __init__(self, old: ExistingDataset, before: int, tz: str | None) -> None:
        self._old, self._before, self._tz = old, before, tz
        self.untimed = 0
        self.warnings: dict[str, None] = {}

    def count(self, name: str) -> int:
        """The records of a part that are to go. Most parts tell by their range."""
        part = self._old.parts[name]
        if part.times and not part.times[0] < self._before <= part.times[1]:
            return (part.records or 0) * (part.times[1] < self._before)
        verdicts = Counter(self._are_early(name))
        self.untimed += verdicts[None]
        return verdicts[True]

    def kept(self, name: str) -> Iterator[bytes]:
        lines = (line for block in self._old.blocks(name) for line in block.split(b"\n")[:-1])
        for line, is_early in zip(lines, self._are_early(name), strict=True):
            if not is_early:
                yield line + b"\n"

    def _are_early(self, name: str) -> Iterator[bool | None]:
        reader = self._old.reader(name, self._tz)
        for (seconds,) in reader.rows("_time"):
            yield float(seconds) < self._before if seconds else None
        self.warnings.update(dict.fromkeys(reader.warnings()))
