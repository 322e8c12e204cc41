"""Find the local files behind the paths that a user names."""

import glob
import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, filterfalse
from typing import NamedTuple, Protocol

from mrcore import wire
from mrcore.errors import MRError, UsageError, printable
from mrcore.storage import dataset, output
from mrcore.storage.dataset import DatasetSchema
from mrcore.storage.files import ARCHIVE_SUFFIXES, Damaged, open_file, read_stream

STDIN = "-"
HEAD_SIZE = 1 << 20


class HeadEnds(Exception):
    """There is more to a file than can be looked at before the job."""


def head_of(chunks: Iterable[bytes]) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        yield chunk
        size += len(chunk)
        if size >= HEAD_SIZE and b"\n" in chunk:
            raise HeadEnds


class Pipe:
    """Input that can be read only once, and only by this process."""

    def __init__(self, file: io.BufferedReader, name: str) -> None:
        self._chunks = read_stream(file, name, careful=True)
        self._head: list[bytes] = []
        self._damage: Damaged | None = None

    def head(self) -> Iterator[bytes]:
        return head_of(chain(self._head[:], self._kept()))

    def _kept(self) -> Iterator[bytes]:
        try:
            for chunk in self._chunks:
                self._head.append(chunk)
                yield chunk
        except Damaged as damage:
            self._damage = damage
            raise

    def chunks(self) -> Iterator[bytes]:
        yield from chain(self._head, self._chunks)
        if self._damage:
            raise self._damage


class InputFile(NamedTuple):
    path: str
    size: int
    # That of the dataset that the file is part of.
    schema: DatasetSchema | None = None
    pipe: Pipe | None = None

    @property
    def plain(self) -> bool:
        """A part goes by its name, since its first record may look like an archive's start."""
        return self.schema is not None and not self.path.endswith(ARCHIVE_SUFFIXES)


class Store(Protocol):
    """A file system to read input from."""

    # How many files of one input may be opened to learn its field names, if not all.
    peek_limit: int | None
    # Files that `find` passed over, as they lie in a dataset but are no part of it.
    strays: list[str]

    def find(self, path: str) -> list[InputFile]: ...

    def identity(self, file: InputFile) -> str: ...

    def peek(self, file: InputFile) -> Iterator[bytes]:
        """The file's content. After `HEAD_SIZE` bytes, `HeadEnds` may cut it short."""

    def read(self, files: Sequence[InputFile]) -> Iterator[bytes]:
        """The content of the files, one after another."""


def has_scheme(path: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", path) is not None


class LocalStore:
    peek_limit: int | None = None

    def __init__(self) -> None:
        self._schema_in = lru_cache(maxsize=None)(dataset.read_schema)
        self.strays: list[str] = []

    def find(self, path: str) -> list[InputFile]:
        if path == STDIN:
            stdin = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
            return [InputFile("stdin", 0, pipe=Pipe(stdin, "stdin"))]
        if has_scheme(path):
            raise UsageError(f"{path} is not a local path; to read it, use --engine hadoop")
        output.recover(path)
        output.recover(os.path.dirname(path) or ".")
        if os.path.lexists(path):
            return list(self._walk(path, ()))
        matches = sorted(glob.glob(path, recursive=True))
        if not (visible := [m for m in matches if not dataset.is_hidden_match(m, path)]):
            raise MRError(f"there is no input {printable(path)} (in {os.getcwd()})")
        return [file for match in visible for file in self._walk(match, ())]

    def _walk(self, path: str, parents: tuple[int, ...]) -> Iterable[InputFile]:
        try:
            status = os.stat(path)
            names = os.listdir(path) if stat.S_ISDIR(status.st_mode) else None
        except OSError as error:
            raise MRError(f"cannot read {printable(path)}: {error.strerror}") from None
        if names is None:
            if stat.S_ISREG(status.st_mode):
                directory, name = os.path.split(path)
                schema = self._schema_in(directory) if dataset.is_part(name) else None
                yield InputFile(path, status.st_size, schema)
            elif not parents:
                yield InputFile(path, 0, pipe=Pipe(open_file(path), path))
        elif status.st_ino not in parents:  # Or a link leads in a circle.
            is_dataset = self._schema_in(path) is not None
            for name in sorted(filterfalse(dataset.is_hidden, names), key=dataset.name_order):
                inner = os.path.join(path, name)
                if dataset.is_part(name) or not is_dataset:
                    yield from self._walk(inner, (*parents, status.st_ino))
                elif os.path.isfile(inner):
                    self.strays.append(inner)

    def identity(self, file: InputFile) -> str:
        return file.path if file.pipe else os.path.realpath(file.path)

    def peek(self, file: InputFile) -> Iterator[bytes]:
        if file.pipe:
            yield from file.pipe.head()
        else:
            with open_file(file.path) as opened:
                size = wire.BLOCK_SIZE // 8
                yield from read_stream(opened, file.path, size, careful=True, plain=file.plain)

    def read(self, files: Sequence[InputFile]) -> Iterator[bytes]:
        for file in files:
            last = b"\n"
            for last in filter(None, file.pipe.chunks() if file.pipe else self.peek(file)):
                yield last
            if not last.endswith(b"\n"):
                yield b"\n"
