"""Where an output may go, and what it may replace without --force, in any store."""

import contextlib
import posixpath
import re

from mrcore.errors import MRError, printable
from mrcore.storage.listing import read_manifest
from mrcore.storage.manifest import (
    COMMITTED,
    LEDGER,
    REJECTED,
    SCHEMA,
    STAGES,
    SUCCESS,
    Manifest,
    is_hidden_match,
    is_part,
    unpacked_name,
)
from mrcore.storage.stores import Store
from mrcore.storage.uploads import commit_id_of

# macOS adds one to any directory.
_FINDER_FILE = ".DS_Store"


def foreign_entries(entries: list[str], manifest: Manifest | None) -> list[str]:
    """Return the entries of a directory that no job wrote."""
    if manifest is None:
        return sorted(e for e in entries if e != _FINDER_FILE and not e.startswith(COMMITTED))
    ours = {SCHEMA, SUCCESS, REJECTED, STAGES, LEDGER, _FINDER_FILE}
    ours.add(manifest.ledger or LEDGER)
    ours.update(part.name.partition("/")[0] for part in manifest.parts or ())
    # Hadoop keeps a checksum beside each local file.
    named = {entry: re.sub(r"^\.(.+)\.crc$", r"\1", entry) for entry in entries}
    return sorted(
        entry
        for entry, name in named.items()
        if name not in ours and not is_part(name) and not name.startswith(COMMITTED)
    )


def without_uploads(store: Store, path: str, entries: list[str]) -> list[str]:
    """Return a directory's entries, less those that hold only what some run has yet to commit."""
    if not entries or store.name == "file":
        return entries
    others: set[str] = set()
    uploads: set[str] = set()
    for name in store.files_below(store.qualify(path)):
        (uploads if commit_id_of(name) else others).add(name.partition("/")[0])
    return [entry for entry in entries if entry in others or entry not in uploads]


def check_overwrite(store: Store, path: str) -> Manifest | None:
    """Refuse to replace anything but the output of an earlier job, and return its manifest."""
    entries = store.entries(path)
    manifest = read_manifest(store, path) if SCHEMA in entries else None
    foreign = without_uploads(store, path, foreign_entries(entries, manifest))
    if manifest and manifest.parts and not foreign:
        foreign = _unlisted_files(store, path, manifest, entries)
    if foreign:
        raise MRError(
            f"{path} holds files that no job wrote ({printable(', '.join(foreign[:3]))}"
            f"{', ...' if foreign[3:] else ''}). Choose another directory, or use --force to"
            " delete them."
        )
    if manifest and manifest.importer:
        raise MRError(
            f"{path} is an imported dataset, and its logs may be gone. Choose another directory,"
            " add to it with `mr import --append`, or use --force to replace it."
        )
    return manifest


def _unlisted_files(store: Store, path: str, manifest: Manifest, entries: list[str]) -> list[str]:
    """Return the files that a dataset's manifest does not list, though they lie among its parts."""
    listed = {unpacked_name(part.name) for part in manifest.parts or ()}
    names = entries
    if manifest.partition:
        directory = store.qualify(path)
        files = store.find(directory) or []
        names = [f.path.removeprefix(f"{directory}/") for f in files]
    return sorted(
        name
        for name in names
        if not is_hidden_match(name, "") and unpacked_name(name) not in listed
        if store.name == "file" or not commit_id_of(name)
    )


def refuse_inside_dataset(store: Store, path: str) -> None:
    """Refuse an output among another dataset's own files, even with --force.

    Any other subdirectory does no harm, since a dataset is read by its list of parts.
    """
    ancestors = _ancestors(store.qualify(path))
    # Who may write below a directory need not be allowed to read it.
    with contextlib.suppress(MRError):
        store.prefetch([posixpath.join(directory, SCHEMA) for directory in ancestors])
    for directory in ancestors:
        try:
            manifest = read_manifest(store, directory)
        except MRError:
            continue  # It is not ours to read, or is another program's file of that name.
        entry = store.qualify(path)[len(directory) :].lstrip("/").partition("/")[0]
        if manifest and ("=" in entry or not foreign_entries([entry], manifest)):
            relation = "would be a partition of" if manifest.partition else "is inside"
            raise MRError(
                f"the output directory {path} {relation} the dataset {printable(directory)},"
                " which only its own runs may change. Choose a directory outside it."
            )


def _ancestors(path: str) -> list[str]:
    """Return the directories above a canonical path, nearest first, up to its bucket or root."""
    scheme, separator, place = path.rpartition("://")
    segments = place.split("/")
    above = ("/".join(segments[:end]) or "/" for end in range(len(segments) - 1, 0, -1))
    return [scheme + separator + directory for directory in above]
