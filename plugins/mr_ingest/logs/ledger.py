"""The ledger, `_sources.json`: what a dataset has imported from its logs."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from zlib import adler32, crc32

from mr_ingest.logs.fingerprints import Fingerprint
from mrcore import MRError
from mrcore.seams import Manifest, Split

NAME = "_sources.json"


class DamagedLedger(MRError):
    """A ledger cannot be trusted."""

    def __init__(self, path: str, reason: object) -> None:
        super().__init__(
            f"{path} is damaged ({reason}), so lines could be lost or doubled. Restore the dataset,"
            " or import into a new directory."
        )
        self.reason = str(reason)


class Log(NamedTuple):
    """Records what was imported from one log."""

    taken: Fingerprint
    # That of --source.
    source: str = ""
    # Where it was found, less the names that rotation makes of these.
    names: Sequence[str] = ()
    # The importer's varying options at its first lines, such as syslog's year.
    options: Mapping[str, Any] = {}
    # The CRC of each shorter file that was found to be a copy of its start.
    copies: Sequence[int] = ()


class Ledger(NamedTuple):
    """Holds the content of `_sources.json`."""

    logs: Sequence[Log] = ()
    # The ETag of each object that was taken from a bucket, by source and path.
    objects: Mapping[str, Mapping[str, str]] = {}
    # That of --parts. The parts' names do not tell, since users may compress them.
    parts: str = "tsv"
    # The size of each part that was compressed by hand, and has been found whole.
    checked: Mapping[str, int] = {}
    # Whether `mr prune` has removed records.
    pruned: bool = False
    # For each part that `mr repair` listed but whose logs are unknown: its last record's checksum.
    unaccounted: Sequence[int] = ()
    # How many the dataset had when this was written. The first release did not say.
    records: int | None = None

    def check(self, directory: str, is_listed: bool, records: int) -> None:
        """Raise an error unless this is the ledger of a dataset with so many records.

        A dataset with no list of parts may have lost some, so it may have fewer.
        """
        path = os.path.join(directory, NAME)
        if self.records is None:
            if is_listed:
                raise DamagedLedger(path, "it lacks its checksum")
        elif records > self.records or (is_listed and records < self.records):
            raise DamagedLedger(
                path, f"it is of {self.records:,} records, but there are {records:,}"
            )
        if records and not self.logs and not self.unaccounted:
            raise DamagedLedger(path, "it lists no logs")

    def with_objects(self, source: str, splits: Sequence[Split]) -> "Ledger":
        """Return a copy that also has the ETags of these splits."""
        tags = dict(self.objects.get(source, {}))
        for split in splits:
            tag = etag_of(split)
            if tag:
                tags[split.file.path] = tag
        return self._replace(objects={**self.objects, source: tags}) if tags else self

    def write(self, directory: str, records: int) -> None:
        logs = [
            {
                **log.taken._asdict(),
                **{k: v for k, v in log._asdict().items() if k != "taken" and v},
            }
            for log in self.logs
            if log.taken.key
        ]
        body = {**self._asdict(), "logs": logs, "records": records}
        with open(os.path.join(directory, NAME), "w", encoding="utf-8") as file:
            file.write(json.dumps({**body, "checksum": _checksum(body)}))


def name_in(manifest: Manifest | None) -> str:
    """Return the name of a dataset's ledger, which is unique if it was committed in place."""
    return (manifest and manifest.ledger) or NAME


def parse_ledger(content: bytes, path: str) -> Ledger:
    """Convert the content of a ledger's file, and verify its checksum. `path` is for messages."""
    try:
        return _checked(json.loads(content))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DamagedLedger(path, reason) from None


def record_checksum(record: bytes) -> int:
    """Return the checksum by which `Ledger.unaccounted` knows a record, of 64 bits."""
    return crc32(record) << 32 | adler32(record)


def etag_of(split: Split) -> str | None:
    """Return the ETag of an object in a bucket, which can be replaced but does not grow."""
    version = split.file.version
    return version if split.store.name != "file" and isinstance(version, str) else None


def _checked(document: Any) -> Ledger:
    """Convert the JSON to a ledger, or raise one of the errors that `parse_ledger` catches."""
    # The first release wrote only each log's `head`, `stretches` and `tail`.
    if document.keys() != {"logs"} and document.pop("checksum") != _checksum(document):
        raise ValueError("its checksum is wrong")
    logs = [_log(entry) for entry in document["logs"]]
    return Ledger(logs, **{name: document[name] for name in Ledger._fields[1:] if name in document})


def _log(entry: Any) -> Log:
    stretches = [(length, crc) for length, crc in entry["stretches"]]
    samples = {name: entry.get(name, []) for name in ("last", "middle", "moments")}
    taken = Fingerprint([*entry["head"]], stretches, entry["tail"], **samples)
    numbers = [*taken.key, *(n for pair in stretches for n in pair)]
    if taken.tail is not None:
        numbers.append(taken.tail)
    if not all(type(number) is int and number >= 0 for number in numbers):
        raise ValueError("a checksum or a length is no number")
    if not taken.key or bool(taken.head) != bool(taken.length):
        raise ValueError("a log has no lines")
    return Log(taken, **{name: entry[name] for name in Log._fields[1:] if name in entry})


def _checksum(body: object) -> int:
    return crc32(json.dumps(body, sort_keys=True).encode())
