"""The store of S3, and of the other file systems that fsspec has."""

import contextlib
import io
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from importlib import metadata
from typing import Any, BinaryIO

from mr_remote.connection import PACKAGES, canonical, explained, file_system, stored_file
from mr_remote.objects import MANIFEST, glob_objects, list_objects
from mrcore.seams import Manifest, Replaced, Store, StoredFile, Transaction

# Most readers want a file's first lines, or else all of it. So each request asks for more.
_FIRST_REQUEST = 64 << 10
_LARGEST_REQUEST = 8 << 20


class ObjectStore(Store):
    """S3 and the stores that speak its protocol, and other schemes that have an fsspec package."""

    name = "s3"
    other_schemes = (*PACKAGES, *(p.name for p in metadata.entry_points(group="fsspec.specs")))

    def qualify(self, path: str) -> str:
        return canonical(path)

    def find(self, path: str) -> list[StoredFile] | None:
        return glob_objects(canonical(path)) or None

    def entries(self, path: str) -> list[str]:
        url = canonical(path)
        return list({file.path[len(url) + 1 :].partition("/")[0] for file in list_objects(url)})

    @contextlib.contextmanager
    def open(self, file: StoredFile, start: int = 0) -> Iterator[BinaryIO]:
        system = file_system(file.path)
        # S3 answers a request only on the condition that the object still has its ETag.
        is_conditional = file.path.startswith("s3://") and str(file.version).startswith('"')
        with explained("read", file.path):
            if is_conditional:
                remote = _listed_s3_file()(system, file)
            else:
                remote = system.open(file.path, "rb", cache_type="none")
                _verify(file, getattr(remote, "details", None) or system.info(file.path))
        with remote:
            yield io.BufferedReader(_RangeReader(remote, file, start))
        if not is_conditional:
            with explained("read", file.path):
                _verify(file, system.info(file.path))

    def put(self, directory: str, path: str) -> None:
        from mr_remote import writing

        writing.put(directory, canonical(path))

    def delete(self, files: Sequence[str]) -> None:
        from mr_remote import writing

        writing.delete(files)

    def files_below(self, path: str) -> dict[str, StoredFile]:
        return {f.path[len(path) + 1 :]: f for f in list_objects(path) if f.path != path}

    def swap_manifest(
        self, path: str, file: StoredFile | None, earlier: Manifest | None, new: str
    ) -> bool:
        from mr_remote import writing

        return writing.put_if_unchanged(new, f"{path}/{MANIFEST}", file)

    def swaps_atomically(self, path: str) -> bool:
        from mr_remote import writing

        return writing.has_conditional_writes(path)

    def publish(self, directory: str, path: str) -> None:
        with self.transaction(path, lambda: None, lambda warning: None) as transaction:
            shutil.copytree(directory, transaction.directory, dirs_exist_ok=True)
            transaction.commit()

    @contextlib.contextmanager
    def transaction(
        self, path: str | None, check: Callable[[], None], say: Callable[[str], None]
    ) -> Iterator[Transaction]:
        from mrcore.storage.in_place import InPlaceCommit

        with super().transaction(path, check, say) as transaction:
            if path is None:
                yield transaction
                return
            with InPlaceCommit(self, canonical(path), say) as in_place:

                def commit() -> None:
                    check()
                    in_place.replace(transaction.directory)

                transaction.destination = in_place.destination
                transaction.commit = commit
                transaction.commit_update = partial(in_place.update, transaction.directory)
                yield transaction

    def update(
        self, path: str, say: Callable[[str], None]
    ) -> contextlib.AbstractContextManager[Transaction]:
        return self.transaction(path, lambda: None, say)


def _verify(file: StoredFile, details: dict[str, Any]) -> None:
    """Raise `Replaced` unless the details are those of the listed object."""
    now = stored_file("", details)
    if file.version is None:  # A part that is known from its manifest, and was not listed.
        now = now._replace(version=None)
    # Some file systems quote an ETag in a listing but not in an object's own details.
    if (now.size, str(now.version).strip('"')) != (file.size, str(file.version).strip('"')):
        raise Replaced(file.path)


@cache
def _listed_s3_file() -> Any:
    """Return a class of S3 file that takes its size and ETag from the listing, with no HEAD."""
    import s3fs

    class ListedFile(s3fs.S3File):  # type: ignore[misc]
        """An S3 object whose size and ETag come from its listing, which saves a HEAD request."""

        def __init__(self, system: Any, file: StoredFile) -> None:
            path = file.path.removeprefix("s3://")
            self._listed = {"name": path, "size": file.size, "type": "file", "ETag": file.version}
            super().__init__(
                system, path, "rb", cache_type="none", requester_pays=bool(system.req_kw)
            )

        @property
        def details(self) -> dict[str, Any]:
            return self._listed

        @details.setter
        def details(self, details: dict[str, Any]) -> None:
            pass  # What was listed is what must be read.

    return ListedFile


class _RangeReader(io.RawIOBase):
    """Reads an object in range requests, which grow while it is read in order."""

    def __init__(self, remote: Any, file: StoredFile, position: int) -> None:
        self._remote = remote
        self._file = file
        self._position = 0
        self.seek(position)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._file.size}
        self._position = origins[whence] + offset
        self._fetched = memoryview(b"")
        self._request = _FIRST_REQUEST
        return self._position

    def readinto(self, buffer: Any) -> int:
        if not self._fetched and self._position < self._file.size:
            with explained("read", self._file.path):
                self._remote.seek(self._position)
                self._fetched = memoryview(self._remote.read(max(self._request, len(buffer))))
            self._request = min(4 * self._request, _LARGEST_REQUEST)
        size = min(len(buffer), len(self._fetched))
        buffer[:size] = self._fetched[:size]
        self._fetched = self._fetched[size:]
        self._position += size
        return size
