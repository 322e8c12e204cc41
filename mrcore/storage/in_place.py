"""Commit a dataset in place: upload its parts beside the old ones, and then swap the manifest.

The swap is conditional, so of two writers that read one manifest only one replaces it. Old files
are deleted afterwards.
"""

import contextlib
import os
import random
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

from mrcore.errors import MRError, printable
from mrcore.storage.manifest import COMMITTED, LEDGER, REJECTED, SCHEMA, SUCCESS, Manifest, Part
from mrcore.storage.stores import Conflict, Replaced, Store, StoredFile
from mrcore.storage.uploads import Destination, commit_id_of, new_commit_id, writer_is_running

# A writer on another machine is taken for dead once it has uploaded nothing for so long.
ABANDONED_SECONDS = 24 * 3600
_ATTEMPTS = 20


def attempts() -> Iterator[bool]:
    """Yield for each attempt at a commit whether it is the last, with a random pause between."""
    for number in range(1, _ATTEMPTS + 1):
        yield number == _ATTEMPTS
        time.sleep(random.SystemRandom().uniform(0, min(0.05 * 2**number, 5)))


class InPlaceCommit:
    """Makes one commit to the dataset at `path`, on a store with `put` and `swap_manifest`.

    Use it in a `with` block, whose end deletes the uploads of a commit that was not made.
    """

    def __init__(self, store: Store, path: str, say: Callable[[str], None]) -> None:
        self._store, self._path, self._say = store, path, say
        self.destination = Destination(store, path, new_commit_id())
        self._may_be_committed = False

    def __enter__(self) -> "InPlaceCommit":
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure and not self._may_be_committed:
            with contextlib.suppress(MRError):  # Not worth hiding the run's own error.
                self._delete([name for name in self._list() if self.destination.has(name)])

    def replace(self, directory: str) -> None:
        """Make a local directory, and the parts that tasks uploaded, all that is at the path."""
        if not os.path.exists(os.path.join(directory, SCHEMA)):
            obsolete = self._list().keys() - set(_files_in(directory))
            self._store.put(directory, self._path)
            self._delete(obsolete)
            return
        manifest = self._upload(directory)
        for is_last in attempts():
            try:
                earlier, stored = self._read()
                abandoned = self._abandoned(earlier, stored)
                self._swap(earlier, manifest, stored)
                break
            except (Conflict, Replaced):
                if is_last:
                    raise
        written = set(_files_in(directory))
        self._store.put(directory, self._path)
        # A folder of this name is where an earlier release uploads before it commits.
        old = _named_by(earlier) | {
            name
            for name, file in stored.items()
            if name.startswith(f"{REJECTED}/")
            or (is_stale(file) if name.startswith(COMMITTED) else not commit_id_of(name))
        }
        self._clean_up(manifest, stored, (old | abandoned) - written)

    def update(self, directory: str, base: Manifest | None, removed: Collection[str]) -> None:
        """Do what `Transaction.commit_update` says."""
        manifest = self._upload(directory)
        rejects = [name for name in _files_in(directory) if name.startswith(f"{REJECTED}/")]
        self.destination.upload_files(directory, rejects)
        try:
            earlier, stored = self._read()
        except Replaced:
            raise Conflict(self._path) from None
        if earlier != base:
            raise Conflict(self._path)
        if not self._store.swaps_atomically(self._path):
            self._say(
                f"warning: the store of {printable(self._path)} has neither a conditional write nor"
                " an atomic rename, so a run that writes there at the same time could be lost"
            )
        obsolete = {*removed, *_named_by(earlier), *self._abandoned(earlier, stored)}
        self._swap(earlier, manifest, stored)
        written = set(_files_in(directory))
        if SUCCESS not in stored or written != {SUCCESS}:
            self._store.put(directory, self._path)
        self._clean_up(manifest, stored, obsolete - written)

    def _upload(self, directory: str) -> Manifest:
        """Upload the listed files that are still local, and return the manifest that names them."""
        manifest = _take_manifest(directory)
        local = set(_files_in(directory))
        parts = manifest.parts or ()
        names = [part.name for part in parts if part.name in local]
        if LEDGER in local:
            names.append(LEDGER)
        renamed = dict(zip(names, self.destination.upload_files(directory, names), strict=True))
        hidden = [p for p in parts if p.name.startswith(COMMITTED) and p.name not in renamed]
        renamed.update(self._move_out_of_hiding(directory, hidden))
        return manifest._replace(
            parts=[part._replace(name=renamed.get(part.name, part.name)) for part in parts] or None,
            ledger=renamed.get(LEDGER, manifest.ledger),
            commit=self.destination.commit_id,
        )

    def _move_out_of_hiding(self, directory: str, parts: Sequence[Part]) -> dict[str, str]:
        """Upload again the parts in a `_commit-` folder, and return their new names.

        Other tools do not look there, and would read the new parts as if they were all.
        """
        renamed = {}
        for part in parts:
            file = StoredFile(f"{self._path}/{part.name}", part.size or 0)
            copy = Path(directory, part.name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            with self._store.open(file) as stream, copy.open("wb") as target:
                shutil.copyfileobj(stream, target)
            (renamed[part.name],) = self.destination.upload_files(directory, [part.name])
        return renamed

    def _list(self) -> dict[str, StoredFile]:
        return self._store.files_below(self._path)

    def _read(self) -> tuple[Manifest | None, dict[str, StoredFile]]:
        """Return the manifest, unless it is absent or damaged, and all the files."""
        stored = self._list()
        if SCHEMA in stored:
            with self._store.open(stored[SCHEMA]) as stream:
                text = stream.read()
            with contextlib.suppress(MRError):  # --force replaces a damaged dataset too.
                return Manifest.from_json(text, self._path), stored
        return None, stored

    def _swap(
        self, earlier: Manifest | None, manifest: Manifest, stored: Mapping[str, StoredFile]
    ) -> None:
        """Replace the earlier manifest with the new one, or raise `Conflict`."""
        for name in _named_by(manifest) - _named_by(earlier):
            if name not in stored:
                raise MRError(
                    f"{printable(self._path)}/{name} was deleted before it could be committed, so"
                    " the dataset is unchanged. Run again."
                )
        # If the request fails, it may still have reached the store.
        self._may_be_committed = True
        with tempfile.TemporaryDirectory() as folder:
            new = Path(folder, SCHEMA)
            new.write_text(manifest.to_json(), encoding="utf-8")
            if self._store.swap_manifest(self._path, stored.get(SCHEMA), earlier, str(new)):
                return
        # A request that is sent again, since its answer was lost, meets its own manifest.
        for _ in attempts():
            with contextlib.suppress(Replaced):
                current, _ = self._read()
                if current == manifest or any(map(self.destination.has, _named_by(current))):
                    return
                self._may_be_committed = False
                break
        raise Conflict(self._path)

    def _abandoned(self, earlier: Manifest | None, stored: Mapping[str, StoredFile]) -> set[str]:
        """Return the uploads of this commit, and of writers that can make no further commit.

        Ask before the swap: afterwards, a writer that has ended may have committed on top of it.
        """
        finished = {self.destination.commit_id, *map(commit_id_of, _named_by(earlier))}
        newest: dict[str | None, StoredFile] = {}
        for name, file in sorted(stored.items(), key=lambda item: item[1].modified or 0):
            newest[commit_id_of(name)] = file
        for commit_id, file in newest.items():
            if commit_id:
                is_running = writer_is_running(commit_id)
                if is_running is False or (is_running is None and is_stale(file)):
                    finished.add(commit_id)
        finished.discard(None)
        return {
            name
            for name in stored
            if commit_id_of(name) in finished and not name.startswith(f"{REJECTED}/")
        }

    def _clean_up(
        self, manifest: Manifest, stored: Mapping[str, StoredFile], obsolete: set[str]
    ) -> None:
        """Delete the obsolete files, but for those that the new manifest names."""
        try:
            self._delete((stored.keys() & obsolete) - _named_by(manifest) - {SCHEMA})
        except MRError as error:
            self._say(
                f"warning: the output is complete, but files of an earlier run remain: {error}"
            )

    def _delete(self, names: Collection[str]) -> None:
        if names:
            self._store.delete([f"{self._path}/{name}" for name in sorted(names)])


def _take_manifest(directory: str) -> Manifest:
    """Read the manifest of a local directory, and remove its file."""
    path = Path(directory, SCHEMA)
    manifest = Manifest.from_json(path.read_bytes(), str(path))
    path.unlink()
    return manifest


def _files_in(directory: str) -> list[str]:
    start = len(os.path.join(directory, ""))
    return [
        os.path.join(folder, name)[start:]
        for folder, _, names in os.walk(directory)
        for name in names
    ]


def _named_by(manifest: Manifest | None) -> set[str]:
    if manifest is None:
        return set()
    names = {part.name for part in manifest.parts or ()}
    return names | {manifest.ledger} if manifest.ledger else names


def is_stale(file: StoredFile) -> bool:
    """Return whether a file is too old to be of a commit that is still under way."""
    return file.modified is not None and time.time() - file.modified > ABANDONED_SECONDS
