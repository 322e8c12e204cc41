"""Hadoop's file systems, through `hadoop fs`. Each call starts a JVM, so paths go in batches."""

import contextlib
import io
import json
import os
import posixpath
import re
import subprocess
import tempfile
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from mrcore import wire
from mrcore.errors import MRError, UsageError, printable
from mrcore.hadoop import installation, paths
from mrcore.settings import Settings
from mrcore.storage import dataset, files
from mrcore.storage.dataset import DatasetSchema
from mrcore.storage.files import ARCHIVE_SUFFIXES
from mrcore.storage.inputs import InputFile, head_of

_LISTED = re.compile(r"([-dl])\S+ .*? (\d+) \d{4}-\d\d-\d\d \d\d:\d\d (.+)")
_MISSING = re.compile(r"\w+: `(.*)': No such file or directory")
# Well within what the system allows for one command's arguments.
_PATHS_PER_CALL = 2000


class Listing(NamedTuple):
    # The size of each file by its canonical URI; None for a directory.
    entries: dict[str, int | None]
    missing: set[str]


class HadoopStore:
    peek_limit: int | None = 4

    def __init__(self, hadoop: str, properties: Sequence[str]) -> None:
        self.hadoop, self.properties = hadoop, properties
        self._found: dict[str, list[InputFile]] = {}
        self.strays: list[str] = []

    @classmethod
    def connect(cls, settings: Settings) -> "HadoopStore":
        if not (hadoop := installation.find_command("hadoop")):
            raise MRError(installation.NO_HADOOP)
        return cls(hadoop, installation.as_arguments(settings.hadoop_options))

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
        if not (found := re.search(rf"`(\w+:/[^`]*){absent}'", "\n".join(complaints))):
            raise MRError("\n".join(["cannot reach Hadoop's file system:", *complaints[:10]]))
        return paths.canonical(found[1])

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
        return paths.canonical(f"{self.default if rest.startswith('/') else self.home}/{rest}")

    def listing(self, globs: Sequence[str]) -> Listing:
        """Everything at or below the globs, but for the directories that they name themselves."""
        found = Listing({}, set())
        for batch in _batches(list(dict.fromkeys(globs))):
            stdout, missing = self.fs_if_there("-ls", "-R", *batch)
            found.missing.update(map(paths.canonical, missing))
            for match in filter(None, map(_LISTED.fullmatch, wire.split_lines(stdout))):
                found.entries[paths.canonical(match[3])] = (
                    None if match[1] == "d" else int(match[2])
                )
        return found

    def prefetch(self, inputs: Iterable[str]) -> None:
        """Find the files of all inputs, and their schemas, in two calls."""
        globs = {path: self.qualified(path) for path in inputs}
        beside = [f"{paths.parent(glob)}/{dataset.SCHEMA}" for glob in globs.values()]
        listing = self.listing([*globs.values(), *beside])
        if lost := [glob for glob in globs.values() if glob in listing.missing]:
            from mrcore.hadoop.output import recover

            if not recover(self, lost[0]):
                raise MRError(f"there is no input {printable(lost[0])}")
            self.prefetch(globs)
            return
        sizes = {uri: size for uri, size in listing.entries.items() if size is not None}
        schemas = self.read_schemas([uri for uri in sizes if uri.endswith(f"/{dataset.SCHEMA}")])
        ordered = sorted(sizes, key=lambda uri: list(map(dataset.name_order, uri.split("/"))))
        for path, glob in globs.items():
            matches = map(paths.glob_pattern(glob).fullmatch, [glob] if glob in sizes else ordered)
            self._found[path] = [
                InputFile(match[0], sizes[match[0]], _schema_of(match[0], schemas))
                for match in matches
                if match and self._is_input(match[0], match[1] or "", glob, schemas)
            ]

    def _is_input(self, uri: str, below: str, glob: str, datasets: Container[str]) -> bool:
        """The local engine's rules: nothing hidden, and of a dataset only its parts."""
        directory, names = uri.removesuffix(below), below.split("/")[1:]
        if dataset.is_hidden_match(directory, glob) or any(map(dataset.is_hidden, names)):
            return False
        for name in names:
            if directory in datasets and not dataset.is_part(name):
                self.strays += [uri] if uri == f"{directory}/{name}" else []
                return False
            directory = f"{directory}/{name}"
        return True

    def read_schemas(self, uris: Sequence[str]) -> dict[str, DatasetSchema]:
        """The schemas at `uris`, by their directories."""
        schemas = {}
        for batch in _batches(uris):
            text = wire.decode(self.fs("-cat", *map(paths.literal, batch)))
            for uri in batch:
                text, end = text.lstrip(), None
                with contextlib.suppress(ValueError):  # Parsing it as a schema will say why.
                    end = json.JSONDecoder().raw_decode(text)[1]
                schemas[paths.parent(uri)] = DatasetSchema.from_json(wire.encode(text[:end]), uri)
                text = text[end:]
        return schemas

    def find(self, path: str) -> list[InputFile]:
        if path not in self._found:
            self.prefetch([path])
        return self._found[path]

    def identity(self, file: InputFile) -> str:
        return file.path

    def peek(self, file: InputFile) -> Iterator[bytes]:
        with self._catting([paths.literal(file.path)]) as stream:
            yield from head_of(files.read_stream(stream, file.path, plain=file.plain))

    def read(self, files: Sequence[InputFile]) -> Iterator[bytes]:
        for file in files:
            if file.path.endswith(ARCHIVE_SUFFIXES):
                raise MRError(f"{printable(file.path)} is compressed; copy it here to read it")
        for batch in _batches([paths.literal(file.path) for file in files]):
            yield from self.cat(batch)

    def cat(self, globs: Sequence[str]) -> Iterator[bytes]:
        with self._catting(globs) as stream:
            yield from iter(lambda: stream.read(wire.BLOCK_SIZE), b"")

    @contextlib.contextmanager
    def _catting(self, globs: Sequence[str]) -> Iterator[io.BufferedReader]:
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
            assert isinstance(process.stdout, io.BufferedReader)
            try:
                yield process.stdout
            except BaseException:
                process.kill()
                raise
            if process.wait():
                log.seek(0)
                raise _failure("-cat", installation.complaints(log.read()))


def _failure(command: str, complaints: Sequence[str]) -> MRError:
    return MRError("\n".join([f"`hadoop fs {command}` failed:", *complaints[:10]]))


def _batches(items: Sequence[str]) -> Iterator[Sequence[str]]:
    return (items[i : i + _PATHS_PER_CALL] for i in range(0, len(items), _PATHS_PER_CALL))


def _schema_of(uri: str, schemas: dict[str, DatasetSchema]) -> DatasetSchema | None:
    return schemas.get(paths.parent(uri)) if dataset.is_part(posixpath.basename(uri)) else None
