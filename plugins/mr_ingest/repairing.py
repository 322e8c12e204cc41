"""`mr repair`: compare a dataset's files with its manifest, and rewrite the manifest to match."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import attrs

from mr_ingest.dataset.commit import (
    QUARANTINE,
    SCHEMA,
    SUCCESS,
    Place,
    commit,
    local_store,
    naming_full_disk,
    updating,
)
from mr_ingest.dataset.existing import (
    DamagedPart,
    listed_as_it_is,
    next_part_number,
    read_part,
    run_on,
)
from mr_ingest.dataset.lines import blocks_of, lines_in
from mr_ingest.dataset.revision import Revision
from mr_ingest.logs import ledger
from mr_ingest.logs.ledger import Ledger, record_checksum
from mr_parts.hive import keys_of
from mrcore import MRError, UsageError, printable
from mrcore.model import true_text
from mrcore.seams import (
    Clock,
    Manifest,
    Part,
    Replaced,
    Run,
    Split,
    StoredFile,
    Transaction,
    read_manifest,
)
from mrcore.storage.manifest import split_hidden, unpacked_name
from mrcore.storage.uploads import without_tag

# An unlisted part is a copy if other parts have this many of its first records, or all of them.
_RECORDS_COMPARED = 10_000
# The name of such a directory is shortened, or stands for bytes that are not UTF-8.
_INEXACT_NAME = re.compile(r"~[0-9a-f]{32}(/|$)|%5C%78")
# What reading a damaged or foreign file may raise.
_READ_ERRORS = (MRError, ValueError, LookupError, TypeError)
_UNREADABLE = "it cannot be read to its end"
_ESCAPE = re.compile(rb"\\[tnr]")
_AMBIGUOUS_ESCAPES = (
    r"only the manifest could tell whether its \n, \t and \r stand for line ends and TABs. They are"
    " now read as a backslash and a letter; for the true text, write the dataset again"
)


class Report(NamedTuple):
    """Holds what `mr repair` prints."""

    # One line for each thing that is wrong. There are none if the dataset is whole.
    findings: list[str]
    # What the dataset holds once it is repaired, and what that means for `--append`.
    outcome: list[str]


def repair(path: str, like: str | None, write: bool) -> Report:
    """Check every part of a dataset, and with `write` commit a manifest of the usable ones."""
    directory = path.removeprefix("file://")
    if "://" in directory:
        raise UsageError(
            f"mr repair works on a local dataset. Copy {path} to this machine, repair the copy, and"
            " put that in its place."
        )
    if not (local_store().find(directory) and os.path.isdir(directory)):
        raise MRError(f"there is no dataset {directory}")
    if write:
        local_store().refuse_dangerous(directory, [])
    with updating(Place.of(directory), dry_run=not write) as transaction:
        manifest, loss = _recover_manifest(directory, like)
        # The dataset may not open, so an empty one with its fields provides the run.
        stand_in = os.path.join(transaction.scratch, "fields")
        os.mkdir(stand_in)
        Manifest(manifest.columns, manifest.importer, parts=[]).seal(stand_in)
        with run_on(Place.of(stand_in)) as run, naming_full_disk(directory):
            check = _Check(run, directory, manifest, loss)
            if like and not check.parts:
                raise MRError(f"no part of {directory} has the fields and the layout of {like}")
            if write and check.findings:
                check.commit(transaction)
    return Report(check.findings, check.outcome)


def _recover_manifest(directory: str, like: str | None) -> tuple[Manifest, str | None]:
    """Return the dataset's manifest and None; or a substitute with no list, and what was wrong."""
    try:
        manifest = read_manifest(local_store(), directory)
        loss = "is missing"
    except MRError as error:
        if "Upgrade" in str(error):  # A newer release wrote it, and it is not damaged.
            raise
        manifest = None
        loss = "is damaged"
    if manifest and like:
        raise UsageError(f"{directory} has its own {SCHEMA}, so leave out --like")
    if manifest:
        return manifest, None

    _refuse_other_directory(directory)
    manifest = _borrowed(like) if like else _before_the_list(os.path.join(directory, SCHEMA))
    if manifest is None:
        raise MRError(
            f"{directory}/{SCHEMA} {loss}, so the fields are unknown. Restore it. Or write a small"
            f" dataset OTHER with the command that wrote this one, and run `mr repair {directory}"
            " --like OTHER`."
        )
    return manifest._replace(parts=None), loss


def _refuse_other_directory(directory: str) -> None:
    """Raise an error if a directory with no valid manifest is not, and never was, a dataset."""
    parent = os.path.realpath(directory)
    while "=" in os.path.basename(parent):
        parent = os.path.dirname(parent)
        if os.path.exists(os.path.join(parent, SCHEMA)):
            raise MRError(f"{directory} is a partition of a dataset. Run `mr repair {parent}`.")
    names = os.listdir(directory)
    if not any(name == SCHEMA or name.startswith("part-") or "=" in name for name in names):
        raise MRError(f"{directory} is no dataset: it has no {SCHEMA} and no parts")


def _before_the_list(path: str) -> Manifest | None:
    """Return what a damaged manifest says before its list of parts, if that much is whole."""
    try:
        with open(path, "rb") as file:
            start, found, _ = file.read().partition(b',\n  "parts":')
        return Manifest.from_json(start + b"}", path) if found else None
    except (FileNotFoundError, MRError):
        return None


def _borrowed(like: str) -> Manifest:
    manifest = read_manifest(local_store(), like)
    if manifest is None:
        raise MRError(f"--like {like} is no dataset: it has no {SCHEMA}")
    if manifest.part_options:
        raise MRError(
            f"--like cannot replace the manifest of {manifest.part_format} parts: only their own"
            " says how their values were written. Restore it, or import the logs again."
        )
    return manifest._replace(commit=None, ledger=None)


class _Check:
    """Reads every part of a dataset, and decides what its next manifest and ledger say.

    `loss` tells what happened to the manifest, if `manifest` is a substitute.
    """

    def __init__(self, run: Run, directory: str, manifest: Manifest, loss: str | None) -> None:
        self._run = run
        self._directory = directory
        self._manifest = manifest
        self._holds_text = run.registry.part_format(manifest.part_format).is_text
        self._clock = Clock(run, manifest)
        self._listed = {unpacked_name(part.name): part for part in manifest.parts or ()}
        self._keys = {os.path.dirname(part.name): part.key for part in manifest.parts or ()}
        self.findings: list[str] = []
        self.outcome: list[str] = []
        # The parts of the next manifest, by the names of their files.
        self.parts: dict[str, Split] = {}
        # Those with records that the manifest did not count, and those to cut to their whole lines.
        self._unaccounted: list[str] = []
        self._to_trim: list[str] = []
        self._quarantined: list[str] = []

        if loss:
            self.findings.append(f"{SCHEMA} {loss}; the parts that are there are listed anew")
            if self._has(SCHEMA):
                self._quarantined.append(SCHEMA)
        elif not manifest.parts:
            self.findings.append(f"{SCHEMA} does not list the parts; those that are there count")
        if not self._has(SUCCESS):
            self.findings.append(f"{SUCCESS} is missing; it is written again")
        self._check_parts()
        if self._listed:
            self._leave_out_copies()
        self._records = sum(split.records or 0 for split in self.parts.values())
        self.outcome.append(f"{_counted(self._records)} in {_counted(len(self.parts), 'part')}")
        self._note_escapes()
        self._ledger = self._check_ledger() if manifest.importer else None

    def commit(self, transaction: Transaction) -> None:
        encoding = self._ledger.parts if self._ledger else self._manifest.part_format
        place = Place.of(self._directory)
        number = next_part_number(place)
        revision = Revision(self._run, transaction, self._manifest, encoding, self.parts, number)
        for name in self._run.reporter.tracked("write", self._to_trim):
            revision.rewrite(name, self._whole_lines(self.parts[name].file))
        change = revision.finish(self._ledger)
        # Whatever is dropped or rewritten here is kept, since the manifest may not have listed it.
        quarantined = sorted({*self._quarantined, *change.removed})
        change = change._replace(removed=(), quarantined=quarantined)
        commit(transaction, place, self._manifest, change)

    def _has(self, name: str) -> bool:
        return os.path.exists(os.path.join(self._directory, name))

    def _find(self, kind: str, name: str, detail: str) -> None:
        self.findings.append(f"{kind}: {printable(name)}: {detail}")

    def _quarantine(self, kind: str, name: str, reason: str) -> None:
        self._find(kind, name, f"{reason}; it moves to {QUARANTINE}/")
        self._quarantined.append(name)

    def _check_parts(self) -> None:
        # `gzip -k` leaves two files of one part.
        versions: dict[str, dict[str, StoredFile]] = defaultdict(dict)
        for file in local_store().find(self._directory) or ():
            name = os.path.relpath(file.path, self._directory)
            if unpacked_name(name) in self._listed or self._may_be_part(name):
                versions[unpacked_name(name)][name] = file
        for stem, part in self._listed.items():
            if stem not in versions:
                self._find("missing", part.name, f"{_counted(part.records)} lost")
        for stem, files in self._run.reporter.tracked("check", versions.items()):
            self._check_part(self._listed.get(stem), files)

    def _may_be_part(self, name: str) -> bool:
        """Return whether a file has a part's name, and lies where this dataset's parts do."""
        fields = [level["field"] for level in self._manifest.partition_levels]
        if "/" in name and (list(keys_of(name)) != fields or name.count("/") != len(fields)):
            return False
        format = self._run.registry.part_format(self._manifest.part_format)
        base = os.path.basename(unpacked_name(name) if format.is_text else name)
        return (
            re.fullmatch(r"part-\d{5,}" + re.escape(format.suffix), without_tag(base)) is not None
        )

    def _check_part(self, listed: Part | None, files: dict[str, StoredFile]) -> None:
        """Keep the best of a part's files, of which there is usually one."""
        usable: dict[str, Split] = {}
        damage: dict[str, str] = {}
        for name, file in files.items():
            split = self._split_of(name, file, listed)
            with split.open():  # A file that we may not read is not damaged.
                pass
            try:
                usable[name] = listed_as_it_is(self._run, split, self._clock)
            except Replaced:
                raise
            except _READ_ERRORS as error:
                damage[name] = error.finding if isinstance(error, DamagedPart) else _UNREADABLE

        def rank(name: str) -> tuple[bool, int, bool]:
            records = usable[name].records or 0
            is_listed_file = bool(listed and name == listed.name)
            return bool(listed and records == listed.records), records, is_listed_file

        best = max(usable, key=rank, default=None)
        if best:
            self._keep(best, usable[best], listed)
        for name in sorted(usable.keys() - {best}):
            self._quarantine("twice", name, f"it is another file of {printable(best or '')}")
        for name, reason in damage.items():
            if best or not self._trim(name, files[name], listed, reason):
                self._quarantine("damaged", name, reason)

    def _keep(self, name: str, split: Split, listed: Part | None) -> None:
        """Put a readable part in the next manifest, under its old entry if that still holds."""
        records = split.records or 0
        if listed is None:
            part = split.part
            if (
                part
                and part.escaped
                and not any(map(true_text.has_marks, read_part(self._run, split)))
            ):
                split = attrs.evolve(split, part=part._replace(escaped=None, needs_version=None))
            if self._listed:
                self._find("unlisted", name, f"{_counted(records)} added")
            self._unaccounted.append(name)
        elif listed.records == records and (name != listed.name or listed.size == split.size):
            split = attrs.evolve(split, part=listed)
        else:
            sizes = f"{_counted(records)}, not {listed.records or 0:,}"
            self._find("changed", name, f"it has {sizes}; it is listed as it is")
            if records > (listed.records or 0):
                self._unaccounted.append(name)
        self.parts[name] = split

    def _trim(self, name: str, file: StoredFile, listed: Part | None, reason: str) -> bool:
        """Keep the whole records of a damaged part of plain TSV. Return False if it has none."""
        split = self._split_of(name, file, listed)
        records = sum(b.count(b"\n") for b in self._whole_lines(file)) if split.is_plain else 0
        if records:
            kept = f"{_counted(records)} kept, and the file moves to {QUARANTINE}/"
            self._find("damaged", name, f"{reason}; {kept}")
            self.parts[name] = attrs.evolve(split, records=records)
            self._to_trim.append(name)
            if not listed or records > (listed.records or 0):
                self._unaccounted.append(name)
        return bool(records)

    def _whole_lines(self, file: StoredFile) -> Iterator[bytes]:
        tabs = len(self._manifest.columns) - 1
        escaped = (part.name for part in self._listed.values() if part.escaped)
        is_escaped = any(file.path.endswith(f"/{name}") for name in escaped)
        for block in blocks_of(file.path):
            if is_escaped:
                block = true_text.from_stored(block)
            yield b"".join(line + b"\n" for line in lines_in([block]) if line.count(b"\t") == tabs)

    def _records_of(self, name: str) -> Iterable[bytes]:
        split = self.parts[name]
        is_damaged = name in self._to_trim
        return lines_in(
            self._whole_lines(split.file) if is_damaged else read_part(self._run, split)
        )

    def _split_of(self, name: str, file: StoredFile, listed: Part | None) -> Split:
        """Return a split that reads a file's bytes as a part's, whatever its entry says."""
        part = Part(name, None, None, key=listed.key if listed else self._key_of(name))
        if listed:
            part = part._replace(escaped=listed.escaped, needs_version=listed.needs_version)
        elif not self._holds_text:
            # Its values are true texts, which may have line ends. `_keep` checks if any do.
            part = part._replace(escaped=True, needs_version=3)
        header = self._manifest._replace(parts=None)
        return Split(local_store(), file, manifest=header, part=part, alias=file.path)

    def _key_of(self, name: str) -> str | tuple[str, ...] | None:
        """Return the partition of an unlisted part, or None if its directory does not tell it."""
        folder = os.path.dirname(name)
        if folder in self._keys:
            return self._keys[folder]
        keys = keys_of(name)
        if not _INEXACT_NAME.search(folder):
            values = tuple(keys.values())
            return values[0] if len(values) == 1 else values or None
        if self._manifest.part_format != "tsv" and keys.keys() & set(self._manifest.columns):
            raise MRError(
                f"only the manifest had the exact value that {printable(folder)} stands for."
                f" Restore {SCHEMA}, or move that directory out of {self._directory}."
            )
        return None

    def _leave_out_copies(self) -> None:
        """Quarantine each unlisted part whose records other parts have: they would count twice."""
        unlisted = [name for name in self.parts if unpacked_name(name) not in self._listed]
        if not unlisted:
            return
        samples = {
            name: set(map(hash, islice(self._records_of(name), _RECORDS_COMPARED)))
            for name in unlisted
        }
        wanted = set().union(*samples.values())
        seen: set[int] = set()
        listed_first = sorted(self.parts, key=lambda name: name in samples)
        for name in self._run.reporter.tracked("compare", listed_first):
            sample = samples.get(name, set())
            if sample and sample <= seen:
                self._forget(name)
                self._quarantine("copy", name, "other parts have its records")
                continue
            if sample & seen:
                self._find("overlap", name, "other parts have some of its records; both count")
            seen |= wanted.intersection(map(hash, self._records_of(name)))

    def _note_escapes(self) -> None:
        """Name the unlisted parts of text whose escapes only their lost entries could explain."""
        if not self._holds_text:
            return
        for name in self.parts:
            is_unlisted = unpacked_name(name) not in self._listed
            if is_unlisted and any(map(_ESCAPE.search, self._records_of(name))):
                self._find("escapes", name, _AMBIGUOUS_ESCAPES)

    def _forget(self, name: str) -> None:
        del self.parts[name]
        self._unaccounted.remove(name)
        if name in self._to_trim:
            self._to_trim.remove(name)
        self.findings = [line for line in self.findings if f": {printable(name)}: " not in line]

    def _check_ledger(self) -> Ledger | None:
        """Return the next ledger, or None if none can be trusted, and say what --append will do."""
        refusal = "an append refuses this dataset, since it cannot tell which lines are new"
        name = ledger.name_in(self._manifest)
        content = Place.of(self._directory).read(name)
        if content is None:
            self.outcome.append(f"there is no {name}: {refusal}")
            return None
        listed = sum(part.records or 0 for part in self._listed.values())
        try:
            taken = ledger.parse_ledger(content, os.path.join(self._directory, name))
            # If it agrees with neither the manifest nor the parts, it is from another day.
            if self._listed and taken.records != self._records:
                taken.check(self._directory, True, listed)
        except ledger.DamagedLedger as error:
            self._quarantine("damaged", name, error.reason)
            self.outcome.append(refusal)
            return None
        if not self.findings:
            return taken

        self.outcome.append("an append goes on where it left off, and imports no line again")
        if taken.records is not None and taken.records > self._records:
            self.outcome.append(
                f"an append will not bring back the {_counted(taken.records - self._records)} lost;"
                " for that, import the logs into a new directory"
            )
        knows_all = taken.records is None or taken.records >= self._records
        if self._listed and taken.records == listed:
            knows_all = False
        if knows_all or not self._unaccounted:
            return taken
        self.outcome.append(
            f"{ledger.NAME} may not know the logs of the added records; an append stops if it meets"
            " those records again"
        )
        hidden = len(split_hidden(self._manifest.columns)[1])
        checksums = [
            record_checksum(record.rsplit(b"\t", hidden)[0])
            for name in self._unaccounted
            for record in deque(self._records_of(name), maxlen=1)
        ]
        return taken._replace(unaccounted=[*taken.unaccounted, *checksums])


def _counted(number: int | None, noun: str = "record") -> str:
    return f"1 {noun}" if number == 1 else f"{number or 0:,} {noun}s"
