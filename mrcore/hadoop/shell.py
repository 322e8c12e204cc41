"""Hadoop's file systems, through `hadoop fs`. A call may start a JVM, so paths go in batches."""

import contextlib
import io
import os
import re
from bisect import bisect_left
from collections.abc import Generator, Iterator, Sequence
from datetime import datetime
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote

from mrcore.errors import MRError, UsageError
from mrcore.hadoop import installation, paths
from mrcore.hadoop.fs_commands import FsCommands, fs_commands
from mrcore.model import wire
from mrcore.storage.stores import Replaced, StoredFile
from mrcore.storage.unpacking import ChunkReader

Item = TypeVar("Item")

_LISTED = re.compile(r"([-dl])\S+ .*? (\d+) (\d{4}-\d\d-\d\d \d\d:\d\d) (.+)")
_MISSING = re.compile(r"\w+: `(.*)': No such file or directory")
# Well within what the system allows for one command's arguments.
_PATHS_PER_CALL = 2000
# Read ahead of the caller, so that one check serves many small files.
_WINDOW = 8 << 20


class Listing(NamedTuple):
    """What `-ls` found, and the globs that matched nothing."""

    # By canonical URI. None is a directory.
    entries: dict[str, StoredFile | None]
    missing: set[str]


class Shell:
    """Runs `hadoop fs` with the job's properties. It pickles, and so also serves in a task."""

    def __init__(self, properties: Sequence[str]) -> None:
        self.properties = properties

    @cached_property
    def _commands(self) -> FsCommands:
        if not (commands := fs_commands()):
            raise MRError(installation.NO_HADOOP)
        return commands

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_commands"}

    def _call(self, arguments: Sequence[str], stdin: bytes = b"") -> tuple[int, bytes, list[str]]:
        """Run a command, and return its exit status, its stdout and its error lines."""
        chunks = []
        with contextlib.closing(self._commands.start([*self.properties, *arguments], stdin)) as run:
            try:
                while True:
                    chunks.append(next(run))
            except StopIteration as end:
                status, stderr = end.value
        return status, b"".join(chunks), installation.error_lines(stderr)

    def fs(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Run a command and return its stdout, or raise with what it said."""
        status, stdout, error_lines = self._call(arguments, stdin)
        if status:
            raise _failure(arguments[0], error_lines)
        return stdout

    def fs_if_there(self, *arguments: str) -> tuple[bytes, set[str]]:
        """Run a command whose paths may be missing, and tell which were."""
        status, stdout, error_lines = self._call(arguments)
        missing = {match[1] for match in map(_MISSING.fullmatch, error_lines) if match}
        others = [line for line in error_lines if not _MISSING.fullmatch(line)]
        if status and (not missing or any(re.match(r"\w+: ", line) for line in others)):
            raise _failure(arguments[0], others)
        return stdout, missing

    @cached_property
    def home(self) -> str:
        """Where relative paths start.

        No command prints that, but -touchz writes it out as it refuses a file with no parent.
        """
        absent = f".mr-absent-{os.urandom(8).hex()}/file"
        _, _, error_lines = self._call(["-touchz", absent])
        if not (found := re.search(rf"`(\w+:/.*){absent}'", "\n".join(error_lines))):
            raise MRError("\n".join(["cannot reach Hadoop's file system:", *error_lines[:10]]))
        return paths.canonical(unquote(found[1]))

    @property
    def default(self) -> str:
        """The URI of the default file system."""
        scheme, authority, _ = paths.split(self.home)
        return f"{scheme}://{authority}/"

    def qualified(self, path: str) -> str:
        """Return the canonical URI of a path, which may be relative or lack a host."""
        scheme, authority, rest = paths.split(path)
        if scheme == "file" or (scheme and authority):
            return paths.canonical(path)
        if scheme and not self.default.startswith(scheme + ":"):
            raise UsageError(f"{path} needs a host, since the default is {self.default}")
        start = self.default if rest.startswith("/") else paths.literal(self.home)
        return paths.canonical(f"{start}/{rest}")

    def listing(self, globs: Sequence[str]) -> Listing:
        """List everything at or below the globs, but for the directories that they name."""
        found = Listing({}, set())
        for batch in batches(list(dict.fromkeys(globs))):
            stdout, missing = self.fs_if_there("-ls", "-R", *batch)
            found.missing.update(map(paths.canonical, missing))
            for match in filter(None, map(_LISTED.fullmatch, wire.split_lines(stdout))):
                uri = paths.canonical(match[4])
                modified = datetime.fromisoformat(match[3]).timestamp()
                file = StoredFile(uri, int(match[2]), None, modified)
                found.entries[uri] = None if match[1] == "d" else file
        return found

    def stat(self, files: Sequence[StoredFile]) -> list[StoredFile]:
        """Return the files with their times in milliseconds as versions; -ls gives only minutes.

        Raise `Replaced` for one that is no longer as it was listed.
        """
        found = []
        for batch in batches(files):
            stdout, missing = self.fs_if_there("-stat", "%b %Y", *_globs(batch))
            if missing:
                raise Replaced(min(missing))
            for file, line in zip(batch, stdout.splitlines()[-len(batch) :], strict=True):
                size, millis = map(int, line.split())
                if size != file.size or file.version not in (None, millis):
                    raise Replaced(file.path)
                found.append(StoredFile(file.path, size, millis, millis / 1000))
        return found

    def verify(self, files: Sequence[StoredFile]) -> None:
        """Raise `Replaced` unless they are as they were listed."""
        self.stat([file for file in files if file.version])

    def read(self, files: Sequence[StoredFile]) -> Generator[bytes, None, None]:
        """Yield the files' bytes, end to end. Each is verified once it is open, and at its end."""
        for batch in batches(files):
            bounds, position = [0, *accumulate(file.size for file in batch)], 0
            try:
                for window in self.cat(_globs(batch), _WINDOW):
                    first = bisect_left(bounds, position)
                    position += len(window)
                    if position >= bounds[first]:
                        self.verify(batch[max(first - 1, 0) : bisect_left(bounds, position)])
                    if position > bounds[-1]:
                        break
                    yield window
            except MRError:
                self.verify(batch)  # That would be the cause.
                raise
            if position != bounds[-1]:
                self.verify(batch)
                raise Replaced(batch[-1].path)

    def cat(self, globs: Sequence[str], size: int = wire.BLOCK_SIZE) -> Iterator[bytes]:
        """Yield the bytes of all that the globs match, in chunks of `size`."""
        with contextlib.closing(self._output_of_cat(globs)) as chunks:
            reader: Any = ChunkReader(chunks)
            yield from iter(partial(io.BufferedReader(reader).read, size), b"")

    def _output_of_cat(self, globs: Sequence[str]) -> Generator[bytes, None, None]:
        status, stderr = yield from self._commands.start([*self.properties, "-cat", *globs])
        if status:
            raise _failure("-cat", installation.error_lines(stderr))


def _globs(files: Sequence[StoredFile]) -> list[str]:
    return [paths.literal(file.path) for file in files]


def _failure(command: str, error_lines: Sequence[str]) -> MRError:
    return MRError("\n".join([f"`hadoop fs {command}` failed:", *error_lines[:10]]))


def batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Divide paths into as many as one command can take."""
    return (items[i : i + _PATHS_PER_CALL] for i in range(0, len(items), _PATHS_PER_CALL))
