"""Commit a change to a stored dataset. This is all that append, prune and repair do to its files.

The new files are in a transaction of the dataset's store, which keeps all the old ones but those
that are named. The manifest and the ledger change together.
"""

import contextlib
import errno
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple, TypeVar

from mr_ingest.dataset.lines import REJECTED, add_rejects, part_number, remove_rejects
from mr_ingest.logs import ledger
from mr_ingest.logs.ledger import Ledger
from mrcore import Job, MRError, printable
from mrcore.cli import component_class, prepared, say
from mrcore.seams import Manifest, Store, Transaction, part_name, read_manifest
from mrcore.storage.in_place import attempts
from mrcore.storage.stores import Conflict
from mrcore.storage.uploads import without_tag

T = TypeVar("T")

SCHEMA = "_schema.json"
SUCCESS = "_SUCCESS"
QUARANTINE = "_quarantine"


class Change(NamedTuple):
    """Describes the next version of a dataset. The files that it adds are in the transaction."""

    # It lists both the parts that are kept and those that are added.
    manifest: Manifest
    # None leaves `_sources.json` as it is.
    ledger: Ledger | None
    # The files of listed parts that are deleted. Every other file stays.
    removed: Collection[str] = ()
    # The files that move to `_quarantine`.
    quarantined: Collection[str] = ()
    # The rejects, as a task writes them, whose lines have since become records.
    withdrawn_rejects: Sequence[bytes] = ()


def local_store() -> Store:
    store: Store = component_class("file", "store")({})
    return store


class Place(NamedTuple):
    """Says where a dataset is, or will be."""

    store: Store
    directory: str

    @classmethod
    def of(cls, path: str, properties: Mapping[str, object] | None = None) -> "Place":
        """Find the store of a path. `properties` are those of -D."""
        path = path.removeprefix("file://")
        if "://" not in path:
            return cls(local_store(), path)
        with prepared(Job(indir=path), hadoop_options=properties) as (run, _):
            return cls(run.store(path), run.store(path).qualify(path))

    @property
    def is_local(self) -> bool:
        return self.store.name == "file"

    def read(self, name: str) -> bytes | None:
        """Return the content of one of the dataset's files, or None if it has none of that name."""
        path = os.path.join(self.directory, name)
        for file in self.store.find(path) or ():
            if file.path == path:
                with self.store.open(file) as stream:
                    return stream.read()
        return None


@contextlib.contextmanager
def updating(place: Place, dry_run: bool = False) -> Iterator[Transaction]:
    """Start a transaction on a dataset. On a local disk, that waits for any other writer."""
    store, directory = place
    started: contextlib.AbstractContextManager[Transaction]
    if dry_run:
        started = store.transaction(None, lambda: None, say)
    else:
        started = store.update(directory, say)
    with naming_full_disk(directory), started as transaction:
        yield transaction


def with_retries(place: Place, change: Callable[[], T]) -> T:
    """Call `change`, and call it again if it failed while another run changed the dataset."""
    if place.is_local:
        return change()
    for is_last in attempts():
        before = read_manifest(*place)
        try:
            return change()
        except MRError as error:
            if is_last or not (isinstance(error, Conflict) or read_manifest(*place) != before):
                raise
        say(f"another run has changed {place.directory}; starting again")
    raise AssertionError("the last attempt returns or raises")


@contextlib.contextmanager
def naming_full_disk(directory: str) -> Iterator[None]:
    """Turn the error of a full disk into one that names the place, by default the dataset's."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        parent = os.path.dirname(os.path.realpath(directory))
        failed = str(error.filename2 or error.filename or parent)
        place = directory if failed.startswith(parent) else failed
        raise MRError(
            f"the disk that holds {printable(place)} is full, and {directory} is unchanged. A part"
            " that is rewritten needs room beside the old one. Free some space, and run again."
        ) from None


def commit(transaction: Transaction, place: Place, base: Manifest | None, change: Change) -> None:
    """Apply a change to the dataset whose manifest was read as `base`: all of it or none."""
    staging = transaction.directory
    manifest = change.manifest._replace(commit=None)
    removed = {*change.removed, *change.quarantined}
    removed.update(_revise_rejects(place, staging, change.withdrawn_rejects))
    for name in change.quarantined:
        _quarantine(place.directory, staging, name)
    if change.ledger:
        removed.add(ledger.name_in(base))
        manifest = manifest._replace(ledger=None)
        change.ledger.write(staging, sum(part.records or 0 for part in manifest.parts or ()))
    manifest.seal(staging)
    transaction.commit_update(base, removed)


def _revise_rejects(place: Place, staging: str, withdrawn: Sequence[bytes]) -> list[str]:
    """Copy the stored files of rejects that must change, edit them, and return their old names."""
    rejects = os.path.join(staging, REJECTED)
    added = os.path.join(staging, ".mr-rejects")
    has_added = os.path.exists(os.path.join(rejects, part_name(0)))
    if has_added:
        os.rename(os.path.join(rejects, part_name(0)), added)
    elif not withdrawn:
        return []

    stored = place.store.files_below(f"{place.store.qualify(place.directory)}/{REJECTED}")
    names = sorted((name for name in stored if part_number(name) >= 0), key=part_number)
    if not withdrawn:
        names = names[-1:]
    os.makedirs(rejects, exist_ok=True)
    for name in names:
        with (
            place.store.open(stored[name]) as stream,
            open(os.path.join(rejects, without_tag(name)), "ab") as copy,
        ):
            shutil.copyfileobj(stream, copy)
    if has_added:
        add_rejects(rejects, added)
    remove_rejects(rejects, withdrawn)
    return [f"{REJECTED}/{name}" for name in names]


def _quarantine(source: str, target: str, name: str) -> None:
    """Link a local file into `_quarantine`, under a name that no glob for parts matches."""
    stem = os.path.join(QUARANTINE, name)
    os.makedirs(os.path.dirname(os.path.join(target, stem)), exist_ok=True)
    names = (f"{stem}.{number}" for number in count(1))
    free = next(each for each in names if not os.path.lexists(os.path.join(source, each)))
    os.link(os.path.realpath(os.path.join(source, name)), os.path.join(target, free))
