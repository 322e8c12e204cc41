"""Hadoop's file systems as a store."""

import contextlib
import io
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, BinaryIO

from mrcore.errors import MRError, UsageError
from mrcore.hadoop import installation, paths, swap
from mrcore.hadoop.installation import find_command
from mrcore.hadoop.shell import Shell
from mrcore.model import wire
from mrcore.storage.local_files import LocalStore
from mrcore.storage.manifest import COMMITTED, SCHEMA, is_hidden_match, name_order
from mrcore.storage.scratch import scratch_directory
from mrcore.storage.stores import (
    Protected,
    Replaced,
    Store,
    StoredFile,
    Transaction,
    refuse_overlap,
    scheme_of,
)
from mrcore.storage.unpacking import ChunkReader


class HadoopStore(Store):
    """HDFS, and the other file systems of the `hadoop` command."""

    name = "hdfs"
    other_schemes = (
        *("viewfs", "webhdfs", "swebhdfs", "ofs", "o3fs"),
        *("s3a", "gs", "abfs", "abfss", "wasb", "wasbs", "oss"),
    )
    seekable = False

    def __init__(self, properties: Mapping[str, object]) -> None:
        super().__init__(properties)
        # What was listed ahead of being asked for, by glob. None is nothing.
        self._ahead: dict[str, list[StoredFile] | None] = {}
        self._entries: dict[str, list[str]] = {}

    @cached_property
    def shell(self) -> Shell:
        if not (hadoop := find_command("hadoop")):
            raise MRError(installation.NO_HADOOP)
        return Shell(hadoop, installation.as_arguments(self.properties))

    def qualify(self, path: str) -> str:
        if scheme_of(path) and "shell" not in vars(self) and not find_command("hadoop"):
            raise UsageError(
                f"{path} needs Hadoop's command; on a machine that has it, use --engine hadoop"
            )
        return self.shell.qualified(path)

    def prefetch(self, globs: Sequence[str]) -> None:
        """With the schemas beside them, in case they are parts."""
        globs = list(map(self.qualify, globs))
        globs += [f"{paths.parent(glob)}/{SCHEMA}" for glob in globs]
        listing = self.shell.listing(globs)
        found = {glob: _matching(glob, listing.entries) for glob in globs}
        # Other hidden files may come and go. A schema needs no version: its parts have theirs.
        wanted = {
            file
            for glob in globs
            for file in found[glob]
            if not is_hidden_match(file.path.replace(f"/{COMMITTED}", "/"), glob)
            if posixpath.basename(file.path) != SCHEMA
        }
        dated = {file.path: file for file in self.shell.dated(sorted(wanted))}
        for glob, files in found.items():
            files = [dated.get(file.path, file) for file in files]
            self._ahead[glob] = None if glob in listing.missing else files

    def find(self, path: str) -> list[StoredFile] | None:
        if (glob := self.qualify(path)) not in self._ahead:
            self.prefetch([glob])
        found = self._ahead.pop(glob)
        lost = found is None and posixpath.basename(glob) != SCHEMA
        return self.find(glob) if lost and swap.recover(self.shell, glob) else found

    @contextlib.contextmanager
    def open(self, file: StoredFile, start: int = 0) -> Iterator[BinaryIO]:
        with contextlib.closing(self.shell.read([file])) as windows:
            stream = _stream(windows)
            for _ in _next_bytes(stream, start, file.path):
                pass
            yield stream

    def open_each(self, files: Sequence[StoredFile]) -> Iterator[BinaryIO]:
        """One JVM gives them all, and their sizes tell them apart."""
        with contextlib.closing(self.shell.read(files)) as windows:
            stream = _stream(windows)
            for file in files:
                yield _stream(chunks := _next_bytes(stream, file.size, file.path))
                for _ in chunks:
                    pass

    def entries(self, path: str) -> list[str]:
        return self._entries[path] if path in self._entries else super().entries(path)

    def refuse_dangerous(self, path: str, protected: Protected) -> None:
        scheme, authority, place = paths.split(uri := self.qualify(path))
        if scheme == "file":
            here = [each for each in protected if scheme_of(each[1]) in (None, "file")]
            return LocalStore({}).refuse_dangerous(uri, here)
        # One name node has several spellings, so the host is left out of the comparison.
        near = [
            (what, paths.split(other)[2])
            for what, other in (*protected, ("your home directory", self.shell.home))
            if other.startswith(f"{scheme}://{'' if scheme == 'hdfs' else authority + '/'}")
        ]
        refuse_overlap(uri, place, near)

    @contextlib.contextmanager
    def transaction(
        self, path: str | None, check: Callable[[], None], say: Callable[[str], None]
    ) -> Iterator[Transaction]:
        def checked(uri: str, entries: Mapping[str, StoredFile | None]) -> None:
            """The swap has listed the output just now, so `check` need not."""
            assert path is not None
            schema = f"{self.qualify(path)}/{SCHEMA}"
            self._entries[path] = [posixpath.basename(e) for e in entries if paths.parent(e) == uri]
            self._ahead[schema] = _matching(f"{uri}/{SCHEMA}", entries)
            try:
                check()
            finally:
                del self._entries[path]
                self._ahead.pop(schema, None)

        with scratch_directory() as scratch:
            transaction = swap.HadoopTransaction(
                self.shell, path and self.qualify(path), scratch, checked, say
            )
            with transaction.claimed():
                yield transaction


def _matching(glob: str, entries: Mapping[str, StoredFile | None]) -> list[StoredFile]:
    pattern = paths.glob_pattern(glob)
    names = [glob] if entries.get(glob) else filter(pattern.fullmatch, entries)
    files = map(entries.get, names)
    return sorted(filter(None, files), key=lambda file: list(map(name_order, file.path.split("/"))))


def _stream(chunks: Iterator[bytes]) -> BinaryIO:
    reader: Any = ChunkReader(chunks)
    return io.BufferedReader(reader)


def _next_bytes(stream: BinaryIO, size: int, path: str) -> Iterator[bytes]:
    while size:
        if not (chunk := stream.read(min(size, wire.BLOCK_SIZE))):
            raise Replaced(path)
        size -= len(chunk)
        yield chunk
