"""Replace a dataset where nothing can be renamed.

The parts go to a folder of their own, which no reader looks at. Writing the manifest that names
them is the commit, since one object is replaced all at once.
"""

import os
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mr_remote.connection import explained, file_system
from mr_remote.objects import MANIFEST, list_objects
from mrcore import MRError
from mrcore.seams import COMMITTED, Manifest, Store, read_manifest

_LEDGER = "_sources.json"
_REQUESTS_AT_ONCE = 8
# A younger folder that no manifest names may be that of a run that is still uploading.
_ABANDONED_SECONDS = 24 * 3600


def publish(store: Store, directory: str, url: str, say: Callable[[str], None]) -> None:
    """Make the files of a local directory the content of `url`, and delete what was there."""
    files = {
        path.relative_to(directory).as_posix(): path
        for path in Path(directory).rglob("*")
        if path.is_file()
    }
    obsolete = _obsolete(store, url) - (files.keys() & {MANIFEST})
    manifest_file = files.pop(MANIFEST, None)
    if manifest_file:
        manifest = Manifest.from_json(manifest_file.read_bytes(), url)
        folder = f"{COMMITTED}{os.urandom(8).hex()}"
        parts = manifest.parts or ()
        _upload(url, {f"{folder}/{part.name}": files.pop(part.name) for part in parts})
        moved = [part._replace(name=f"{folder}/{part.name}") for part in parts]
        manifest_file.write_text(manifest._replace(parts=moved).to_json(), encoding="utf-8")
        if _LEDGER in obsolete:
            _discard_ledger(url)
            obsolete.remove(_LEDGER)
        _upload(url, {MANIFEST: manifest_file})
    _upload(url, files)
    try:
        _delete(url, obsolete - files.keys())
    except MRError as error:
        if not manifest_file:
            raise  # With no manifest to tell them apart, the old files would be read too.
        say(f"warning: the output is complete, but files of an earlier run remain: {error}")


def _upload(url: str, files: Mapping[str, Path]) -> None:
    system = file_system(url)
    with explained("write", url), ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        uploads = [pool.submit(system.put_file, str(files[n]), f"{url}/{n}") for n in files]
        for upload in uploads:
            upload.result()


def _delete(url: str, names: Collection[str]) -> None:
    system = file_system(url)
    with explained("delete from", url), ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        for deletion in [pool.submit(system.rm_file, f"{url}/{name}") for name in names]:
            deletion.result()


def _discard_ledger(url: str) -> None:
    """Delete or empty the old record of what was imported, which must not describe new parts."""
    try:
        _delete(url, [_LEDGER])
    except MRError:
        with explained("write", url):
            file_system(url).pipe_file(f"{url}/{_LEDGER}", b"")


def _obsolete(store: Store, url: str) -> set[str]:
    """Return the names of all that is there, but for what another run may be about to commit."""
    try:
        earlier = read_manifest(store, url)
    except MRError:
        earlier = None  # --force replaces a damaged dataset too.
    own = {part.name for part in (earlier and earlier.parts) or ()}
    ages = {f.path[len(url) + 1 :]: time.time() - (f.modified or 0) for f in list_objects(url)}
    return {
        name
        for name, age in ages.items()
        if name and (name in own or not name.startswith(COMMITTED) or age > _ABANDONED_SECONDS)
    }
