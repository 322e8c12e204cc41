"""Hadoop's file systems, through `hadoop fs`. Each call starts a JVM, so paths go in batches."""

import os
import re
import subprocess
import tempfile
from bisect import bisect_left
from collections.abc import Generator, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

from mrcore.errors import MRError, UsageError
from mrcore.hadoop import installation, paths
from mrcore.model import wire
from mrcore.storage.stores import Replaced, StoredFile

Item = TypeVar("Item")

_LISTED = re.compile(r"([-dl])\S+ .*? (\d+) \d{4}-\d\d-\d\d \d\d:\d\d (.+)")
_MISSING = re.compile(r"\w+: `(.*)': No such file or directory")
# Well within what the system allows for one command's arguments.
_PATHS_PER_CALL = 2000
# Read ahead of the caller, so that one check serves many small files.
_WINDOW = 8 << 20


class Listing(NamedTuple):
    # By canonical URI. None is a directory.
    entries: dict[str, StoredFile | None]
    missing: set[str]


class Shell:
    def __init__(self, hadoop: str, properties: Sequence[str]) -> None:
        self.hadoop, self.properties = hadoop, properties

    def _command(self, *arguments: str) -> list[str]:
        return [self.hadoop, "fs", *self.properties, *arguments]

    def fs(self, *arguments: str, stdin: bytes = b"") -> bytes:
        done = installation.call(self._command(*arguments), stdin)
        if done.returncode:
            raise _failure(arguments[0], installation.complaints(done.stderr))
        return done.stdout

    def fs_if_there(self, *arguments: str) -> tuple[bytes, set[str]]:
        """Run a command whose paths may be missing, and tell which were."""
        done = installation.call(self._command(*arguments))
        complaints = installation.complaints(done.stderr)
        missing = {match[1] for match in map(_MISSING.fullmatch, complaints) if match}
        others = [line for line in complaints if not _MISSING.fullmatch(line)]
        if done.returncode and (not missing or any(re.match(r"\w+: ", line) for line in others)):
            raise _failure(arguments[0], others)
        return done.stdout, missing

    @cached_property
    def home(self) -> str:
        """Where relative paths start.

        No command prints that, but -touchz spells it out as it refuses a file with no parent.
        """
        absent = f".mr-absent-{os.urandom(8).hex()}/file"
        done = installation.call(self._command("-touchz", absent))
        complaints = installation.complaints(done.stderr)
        if not (found := re.search(rf"`(\w+:/.*){absent}'", "\n".join(complaints))):
            raise MRError("\n".join(["cannot reach Hadoop's file system:", *complaints[:10]]))
        return paths.canonical(unquote(found[1]))

    @property
    def default(self) -> str:
        """The URI of the default file system."""
        scheme, authority, _ = paths.split(self.home)
        return f"{scheme}://{authority}/"

    def qualified(self, path: str) -> str:
        scheme, authority, rest = paths.split(path)
        if scheme == "file" or (scheme and authority):
            return paths.canonical(path)
        if scheme and not self.default.startswith(scheme + ":"):
            raise UsageError(f"{path} needs a host, since the default is {self.default}")
        start = self.default if rest.startswith("/") else paths.literal(self.home)
        return paths.canonical(f"{start}/{rest}")

    def listing(self, globs: Sequence[str]) -> Listing:
        """Everything at or below the globs, but for the directories that they name themselves."""
        found = Listing({}, set())
        for batch in batches(list(dict.fromkeys(globs))):
            stdout, missing = self.fs_if_there("-ls", "-R", *batch)
            found.missing.update(map(paths.canonical, missing))
            for match in filter(None, map(_LISTED.fullmatch, wire.split_lines(stdout))):
                uri = paths.canonical(match[3])
                found.entries[uri] = None if match[1] == "d" else StoredFile(uri, int(match[2]))
        return found

    def dated(self, files: Sequence[StoredFile]) -> Iterator[StoredFile]:
        """With their times in milliseconds as their versions; -ls gives only minutes."""
        for batch in batches(files):
            stdout, missing = self.fs_if_there("-stat", "%b %Y", *_globs(batch))
            if missing:
                raise Replaced(min(missing))
            for file, line in zip(batch, stdout.splitlines()[-len(batch) :], strict=True):
                size, stamp = map(int, line.split())
                if size != file.size or file.version not in (None, stamp):
                    raise Replaced(file.path)
                yield StoredFile(file.path, size, stamp, stamp / 1000)

    def verify(self, files: Sequence[StoredFile]) -> None:
        """Raise `Replaced` unless they are as they were listed."""
        list(self.dated([file for file in files if file.version]))

    def read(self, files: Sequence[StoredFile]) -> Generator[bytes, None, None]:
        """The files' bytes, end to end. Each is verified after it was opened, and at its end."""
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
        with (
            tempfile.TemporaryFile() as log,
            subprocess.Popen(
                self._command("-cat", *globs),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                env=installation.environment(),
            ) as process,
        ):
            assert process.stdout is not None
            try:
                yield from iter(partial(process.stdout.read, size), b"")
            except BaseException:
                process.kill()
                raise
            if process.wait():
                log.seek(0)
                raise _failure("-cat", installation.complaints(log.read()))


def _globs(files: Sequence[StoredFile]) -> list[str]:
    return [paths.literal(file.path) for file in files]


def _failure(command: str, complaints: Sequence[str]) -> MRError:
    return MRError("\n".join([f"`hadoop fs {command}` failed:", *complaints[:10]]))


def batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[i : i + _PATHS_PER_CALL] for i in range(0, len(items), _PATHS_PER_CALL))
