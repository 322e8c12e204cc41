"""What an output may replace without --force, in any store."""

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
    is_part,
)
from mrcore.storage.stores import Store

# macOS adds one to any directory.
_LITTER = ".DS_Store"


def foreign_entries(entries: list[str], manifest: Manifest | None) -> list[str]:
    """The entries of a directory that no job wrote."""
    if manifest is None:
        return sorted(e for e in entries if e != _LITTER and not e.startswith(COMMITTED))
    ours = {SCHEMA, SUCCESS, REJECTED, STAGES, LEDGER, _LITTER}
    ours.update(part.name.partition("/")[0] for part in manifest.parts or ())
    # Hadoop keeps a checksum beside each local file.
    named = {entry: re.sub(r"^\.(.+)\.crc$", r"\1", entry) for entry in entries}
    return sorted(
        entry
        for entry, name in named.items()
        if name not in ours and not is_part(name) and not name.startswith(COMMITTED)
    )


def check_overwrite(store: Store, path: str) -> None:
    """Only the output of an earlier job is replaced."""
    entries = store.entries(path)
    manifest = read_manifest(store, path) if SCHEMA in entries else None
    if foreign := foreign_entries(entries, manifest):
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
