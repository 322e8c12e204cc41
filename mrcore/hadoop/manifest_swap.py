"""Replace a dataset's manifest on HDFS, where a rename is atomic but never replaces a file.

A writer renames a folder with its new manifest to a name that follows from the manifest it read.
Only one can, and that is the commit. Two more renames move the old manifest into the folder and
the new one out. Each can succeed only once, so anyone may finish them for a killed writer. The
folder stays for a day, to turn away writers that read the same old manifest.
"""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from mrcore.errors import MRError
from mrcore.hadoop import paths
from mrcore.hadoop.shell import Shell
from mrcore.storage.in_place import is_stale
from mrcore.storage.manifest import COMMITTED, SCHEMA, Manifest

# The file systems whose rename is one step. Those of object stores copy and delete.
ATOMIC_SCHEMES = ("hdfs", "viewfs", "webhdfs", "swebhdfs", "ofs", "o3fs", "abfs", "abfss", "file")

_AFTER = f"{COMMITTED}after-"
_FIRST = f"{_AFTER}none"
_NEW, _OLD = "_new", "_old"
_UNFINISHED = re.compile(rf"(.*)/({_AFTER}\w+)/{_NEW}")
_OWNER = re.compile(rf"(.*?/{COMMITTED}[^/]+)/(?:[^/]+/)?_by-\w+")


def swap(shell: Shell, uri: str, earlier: Manifest | None, new: str) -> bool:
    """Make the local file `new` the manifest and return True, unless that is not `earlier`."""
    name = _folder_after(earlier)
    writer = os.urandom(8).hex()
    # It lies in the dataset, so that it goes too if another run replaces the whole directory.
    proposal = f"{uri}/{COMMITTED}{writer}"
    _delete_stale_folders(shell, uri)
    with tempfile.TemporaryDirectory() as local:
        Path(local, name).mkdir()
        Path(local, name, f"_by-{writer}").touch()
        shutil.copyfile(new, Path(local, name, _NEW))
        shell.fs("-mkdir", "-p", proposal)
        shell.fs("-put", Path(local, name).as_uri(), proposal)

    text, missing = shell.fs_if_there("-cat", f"{uri}/{SCHEMA}")
    if _folder_after(None if missing else Manifest.from_json(text, uri)) == name:
        _rename_unless_taken(shell, f"{proposal}/{name}", uri, f"{uri}/{name}")
    shell.fs("-rm", "-r", "-f", "-skipTrash", proposal)
    # Of two renames at the same instant, the second succeeds too, but ends up inside the first.
    if shell.listing([f"{uri}/{name}/_by-{writer}"]).missing:
        return False
    _finish(shell, uri, name)
    return True


def finish_swaps(shell: Shell, listed: Iterable[str]) -> bool:
    """Finish the commits among these paths that are not yet in place, and tell if there was one."""
    matches = (_UNFINISHED.fullmatch(path) for path in listed if path.endswith(_NEW))
    found = [m for m in matches if m and f"/{COMMITTED}" not in m[1]]
    for match in found:
        _finish(shell, paths.literal(match[1]), match[2])
    return bool(found)


def _finish(shell: Shell, uri: str, name: str) -> None:
    manifest, old, new = f"{uri}/{SCHEMA}", f"{uri}/{name}/{_OLD}", f"{uri}/{name}/{_NEW}"
    if name != _FIRST:
        _rename_unless_taken(shell, manifest, old, old)
    try:
        shell.fs("-mv", new, manifest)
    except MRError:
        if not shell.listing([new]).missing:
            raise
    with contextlib.suppress(MRError):  # Only its name is still needed.
        shell.fs("-truncate", "0", old)


def _rename_unless_taken(shell: Shell, source: str, target: str, result: str) -> None:
    try:
        shell.fs("-mv", source, target)
    except MRError:
        if shell.listing([result]).missing:
            raise


def _folder_after(manifest: Manifest | None) -> str:
    if manifest is None:
        return _FIRST
    import hashlib

    return _AFTER + hashlib.sha256(manifest.to_json().encode()).hexdigest()[:24]


def _delete_stale_folders(shell: Shell, uri: str) -> None:
    """Delete the folders of old commits, and those that killed writers never renamed."""
    stale = set()
    for path, file in shell.listing([f"{uri}/{COMMITTED}*"]).entries.items():
        match = _OWNER.fullmatch(path)
        if match and file and is_stale(file):
            stale.add(match[1])
    if stale:
        shell.fs("-rm", "-r", "-f", "-skipTrash", *stale)
