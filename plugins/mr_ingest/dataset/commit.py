"""Commit a change to a stored dataset. This is all that append, prune and repair do to its files.

The next version of the directory is built beside it, from the new files and from hard links to all
the others, and is then swapped in. A link never replaces a file, so nothing is overwritten.
"""

import contextlib
import errno
import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from mr_ingest.dataset.lines import REJECTED, add_rejects, remove_rejects
from mr_ingest.logs import ledger
from mr_ingest.logs.ledger import Ledger
from mrcore import MRError, UsageError, printable
from mrcore.cli import component_class, say
from mrcore.seams import Manifest, Store, Transaction, part_name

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


def local_directory(path: str | None, refusal: str) -> str:
    """Return the directory that a path names, or raise `refusal` if it is not a local one."""
    directory = (path or "-").removeprefix("file://")
    if directory == "-" or "://" in directory:
        raise UsageError(refusal)
    return directory


@contextlib.contextmanager
def locked(directory: str, dry_run: bool = False) -> Iterator[Transaction]:
    """Wait until no other run writes a dataset, and start a transaction on it."""
    path = None if dry_run else directory
    with naming_full_disk(directory), local_store().transaction(path, lambda: None, say) as started:
        yield started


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


def commit(transaction: Transaction, directory: str, change: Change) -> None:
    """Apply a change to the dataset in `directory`, which need not exist yet: all of it or none."""
    staging = transaction.directory
    rejects = os.path.join(staging, REJECTED)
    new_rejects = os.path.join(staging, ".mr-rejects")
    if os.path.exists(os.path.join(rejects, part_name(0))):
        os.rename(os.path.join(rejects, part_name(0)), new_rejects)

    if os.path.isdir(directory):
        left_out = {SCHEMA, SUCCESS, *change.removed, *change.quarantined}
        if change.ledger:
            left_out.add(ledger.NAME)
        _link_tree(directory, staging, left_out)
    for name in change.quarantined:
        _quarantine(directory, staging, name)
    for name in (*change.removed, *change.quarantined):
        _remove_empty_folders(staging, os.path.dirname(name))

    if os.path.exists(new_rejects):
        add_rejects(rejects, new_rejects)
    remove_rejects(rejects, change.withdrawn_rejects)
    if change.ledger:
        change.ledger.write(staging, sum(part.records or 0 for part in change.manifest.parts or ()))
    change.manifest.seal(staging)
    _flush_to_disk(staging)
    transaction.commit()


def _link_tree(source: str, target: str, left_out: Collection[str], folder: str = "") -> None:
    """Link the files below `source` into `target`, but for those whose paths are `left_out`."""
    os.makedirs(os.path.join(target, folder), exist_ok=True)
    for base in os.listdir(os.path.join(source, folder)):
        name = os.path.join(folder, base)
        old, new = os.path.join(source, name), os.path.join(target, name)
        if name in left_out:
            continue
        if os.path.isdir(old) and not os.path.islink(old):
            _link_tree(source, target, left_out, name)
            shutil.copymode(old, new)
        elif os.path.lexists(new):
            raise MRError(f"{printable(old)} is in the way of a new part. Move it, and run again.")
        elif os.path.islink(old):
            os.symlink(os.readlink(old), new)
        else:
            os.link(old, new)


def _quarantine(source: str, target: str, name: str) -> None:
    """Link a file into `_quarantine`, under a numbered name that no glob for parts will match."""
    stem = os.path.join(target, QUARANTINE, name)
    os.makedirs(os.path.dirname(stem), exist_ok=True)
    free = next(f"{stem}.{n}" for n in count(1) if not os.path.lexists(f"{stem}.{n}"))
    os.link(os.path.realpath(os.path.join(source, name)), free)


def _remove_empty_folders(root: str, folder: str) -> None:
    with contextlib.suppress(OSError):  # The first that is not empty ends it.
        while folder:
            os.rmdir(os.path.join(root, folder))
            folder = os.path.dirname(folder)


def _flush_to_disk(directory: str) -> None:
    """Sync the new files, so that no power cut leaves the ledger claiming lines that are lost."""
    for folder, _, names in os.walk(directory):
        for path in (os.path.join(folder, name) for name in names):
            if os.lstat(path).st_nlink == 1 and not os.path.islink(path):
                with open(path, "rb") as file:
                    os.fsync(file.fileno())
