"""Hadoop's file systems as a store, with output that is all or nothing.

HDFS has no lock that dies with its holder. So each run builds in a directory of its own, and
moves directories only *into* a parent, a rename that fails if the name is taken.
"""

import contextlib
import io
import os
import posixpath
import re
import socket
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO

from mrcore.errors import MRError, UsageError
from mrcore.hadoop import installation, manifest_swap, paths
from mrcore.hadoop.shell import Listing, Shell, batches
from mrcore.model import wire
from mrcore.reporter import Level, Message
from mrcore.storage.in_place import InPlaceCommit
from mrcore.storage.local_files import LocalStore
from mrcore.storage.manifest import COMMITTED, SCHEMA, STAGES, Manifest, is_hidden_match, name_order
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
from mrcore.storage.uploads import Destination, commit_id_of, new_commit_id

_NEW = "_new"
_HOST = f"{zlib.crc32(socket.gethostname().encode()):08x}"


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
        self._prefetched: dict[str, list[StoredFile] | None] = {}
        self._entries: dict[str, list[str]] = {}

    @cached_property
    def shell(self) -> Shell:
        return Shell(installation.as_arguments(self.properties))

    def qualify(self, path: str) -> str:
        if (
            scheme_of(path)
            and "shell" not in vars(self)
            and not installation.find_command("hadoop")
        ):
            raise UsageError(
                f"{path} needs Hadoop's command; on a machine that has it, use --engine hadoop"
            )
        return self.shell.qualified(path)

    def prefetch(self, globs: Sequence[str]) -> None:
        """List several globs with one JVM, and the schemas beside them in case they are parts."""
        globs = list(map(self.qualify, globs))
        globs += [f"{paths.parent(glob)}/{SCHEMA}" for glob in globs]
        listing = self.shell.listing(globs)
        if manifest_swap.finish_swaps(self.shell, listing.entries):
            listing = self.shell.listing(globs)
        found = {glob: _matching(glob, listing.entries) for glob in globs}
        # Other hidden files may come and go. A schema needs no version: its parts have theirs.
        # Nor does an upload, whose name is never used again.
        wanted = {
            file
            for glob in globs
            for file in found[glob]
            if not is_hidden_match(file.path.replace(f"/{COMMITTED}", "/"), glob)
            if posixpath.basename(file.path) != SCHEMA
            if not commit_id_of(file.path)
        }
        dated = {file.path: file for file in self.shell.stat(sorted(wanted))}
        for glob, files in found.items():
            files = [dated.get(file.path, file) for file in files]
            self._prefetched[glob] = None if glob in listing.missing else files

    def find(self, path: str) -> list[StoredFile] | None:
        if (glob := self.qualify(path)) not in self._prefetched:
            self.prefetch([glob])
        found = self._prefetched.pop(glob)
        lost = found is None and posixpath.basename(glob) != SCHEMA
        return self.find(glob) if lost and recover(self.shell, glob) else found

    @contextlib.contextmanager
    def open(self, file: StoredFile, start: int = 0) -> Iterator[BinaryIO]:
        with contextlib.closing(self.shell.read([file])) as windows:
            stream = _stream(windows)
            for _ in _next_bytes(stream, start, file.path):
                pass
            yield stream

    def open_each(self, files: Sequence[StoredFile]) -> Iterator[BinaryIO]:
        """Read all the files through one JVM, and tell them apart by their sizes."""
        with contextlib.closing(self.shell.read(files)) as windows:
            stream = _stream(windows)
            for file in files:
                yield _stream(chunks := _next_bytes(stream, file.size, file.path))
                for _ in chunks:
                    pass

    def put(self, directory: str, path: str) -> None:
        entries = [entry.as_uri() for entry in sorted(Path(directory).absolute().iterdir())]
        self.shell.fs("-mkdir", "-p", path)
        for batch in batches(entries):
            self.shell.fs("-put", "-f", *batch, path)

    def delete(self, files: Sequence[str]) -> None:
        for batch in batches(files):
            self.shell.fs("-rm", "-f", "-skipTrash", *map(paths.literal, batch))

    def swap_manifest(
        self, path: str, file: StoredFile | None, earlier: Manifest | None, new: str
    ) -> bool:
        self._prefetched.clear()
        return manifest_swap.swap(self.shell, path, earlier, new)

    def files_below(self, path: str) -> dict[str, StoredFile]:
        # A commit must go by what is there now, and so must whatever it looks at next.
        self._prefetched.clear()
        files = super().files_below(path)
        self._prefetched.clear()
        return files

    def swaps_atomically(self, path: str) -> bool:
        return scheme_of(path) in manifest_swap.ATOMIC_SCHEMES

    @contextlib.contextmanager
    def update(self, path: str, say: Callable[[str], None]) -> Iterator[Transaction]:
        with (
            self.transaction(path, lambda: None, say) as transaction,
            InPlaceCommit(self, self.qualify(path), say) as in_place,
        ):
            transaction.destination = in_place.destination
            transaction.commit_update = partial(in_place.update, transaction.directory)
            yield transaction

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
            """Run `check` on the listing that the transaction has just made."""
            assert path is not None
            schema = f"{self.qualify(path)}/{SCHEMA}"
            self._entries[path] = [posixpath.basename(e) for e in entries if paths.parent(e) == uri]
            self._prefetched[schema] = _matching(f"{uri}/{SCHEMA}", entries)
            try:
                check()
            finally:
                del self._entries[path]
                self._prefetched.pop(schema, None)

        with scratch_directory() as scratch:
            transaction = HadoopTransaction(
                self.shell, path and self.qualify(path), scratch, checked, say
            )
            if path:
                transaction.destination = Destination(
                    self, transaction.remote_staged, new_commit_id()
                )
            with transaction.claimed():
                yield transaction


def _matching(glob: str, entries: Mapping[str, StoredFile | None]) -> list[StoredFile]:
    """Return the listed files at or below a glob, in the order of their names."""
    pattern = paths.glob_pattern(glob)
    names = [glob] if entries.get(glob) else filter(pattern.fullmatch, entries)
    files = map(entries.get, names)
    return sorted(filter(None, files), key=lambda file: list(map(name_order, file.path.split("/"))))


def _stream(chunks: Iterator[bytes]) -> BinaryIO:
    reader: Any = ChunkReader(chunks)
    return io.BufferedReader(reader)


def _next_bytes(stream: BinaryIO, size: int, path: str) -> Iterator[bytes]:
    """Yield just `size` bytes of a stream, or raise `Replaced` if it has fewer."""
    while size:
        if not (chunk := stream.read(min(size, wire.BLOCK_SIZE))):
            raise Replaced(path)
        size -= len(chunk)
        yield chunk


def work_name(name: str) -> str:
    """Return a name for a run's working directory, which tells the host and the process."""
    return f".{name}.mr-{_HOST}-{os.getpid()}-{os.urandom(4).hex()}"


def _leftovers(uri: str) -> str:
    """Return the glob of all runs' working directories for an output."""
    return f"{paths.parent(uri).rstrip('/')}/.{posixpath.basename(uri)}.mr-*"


def _work_directories(uri: str, listing: Listing) -> set[str]:
    matches = map(paths.glob_pattern(_leftovers(uri)).fullmatch, listing.entries)
    return {match[0].removesuffix(match[1] or "") for match in matches if match}


def recover(shell: Shell, uri: str, listing: Listing | None = None) -> bool:
    """Bring back a missing dataset, if a run moved it aside and was killed before it went on."""
    if paths.GLOB_CHARACTER.search(uri):
        return False
    listing = listing or shell.listing([_leftovers(uri)])
    name = posixpath.basename(uri)
    for work in _work_directories(uri, listing):
        if f"{work}/{name}" in listing.entries and f"{work}/{_NEW}/{name}" in listing.entries:
            shell.fs("-mv", f"{work}/{name}", paths.parent(uri))
            return True
    return False


def _is_abandoned(work: str) -> bool:
    """Tell whether a working directory is that of a process on this host that has ended."""
    if not (match := re.search(rf"\.mr-{_HOST}-([0-9]+)-[0-9a-f]+$", work)):
        return False
    try:
        os.kill(int(match[1]), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


class HadoopTransaction(Transaction):
    """Puts the output together in `remote_staged`, in `remote_work`, and moves it into place."""

    def __init__(
        self,
        shell: Shell,
        uri: str | None,
        scratch: str,
        check: Callable[[str, Mapping[str, StoredFile | None]], None],
        say: Callable[[str], None],
    ) -> None:
        directory = os.path.join(scratch, "output")
        os.mkdir(directory)
        super().__init__(directory, scratch, self._publish)
        self.shell, self.uri, self._guard, self._say = shell, uri, check, say
        if uri and uri.startswith("file:"):
            self.uri = f"file://{os.path.realpath(paths.split(uri)[2])}"
        place = self.uri or f"{_scratch_home(shell)}/stdout"
        if re.search(rf"{paths.GLOB_CHARACTER.pattern}|:", paths.split(place)[2]):
            raise UsageError(
                f"Hadoop cannot safely write {place}: it holds one of * ? [ ] {{ }} \\ :"
            )
        self._place, self._name = place, posixpath.basename(place)
        self.remote_work = paths.canonical(f"{paths.parent(place)}/{work_name(self._name)}")
        self.remote_staged = f"{self.remote_work}/{_NEW}/{self._name}"
        self._job_outputs: set[str] = set()
        self._keeps_work = False

    def record_job_output(self, directory: str) -> None:
        """Note that a job has written a directory in `remote_work`."""
        self._job_outputs.add(directory)

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Check the guards now, and remove all temporary data at the end."""
        listing = self._check()
        abandoned = [w for w in _work_directories(self._place, listing) if _is_abandoned(w)]
        try:
            if self._place not in listing.missing:  # The old output may be a private one.
                self.shell.fs("-Dfs.permissions.umask-mode=077", "-mkdir", self.remote_work)
            yield
        finally:
            obsolete = abandoned if self._keeps_work else [*abandoned, self.remote_work]
            if obsolete:
                with contextlib.suppress(MRError):  # Not worth hiding the run's own outcome.
                    self.shell.fs("-rm", "-r", "-f", "-skipTrash", *obsolete)

    def _check(self) -> Listing:
        """Recover any interrupted swap, check that the output may be replaced, and list it."""
        uri = self._place
        listing = self.shell.listing([uri, _leftovers(uri)])
        if not self.uri:
            return listing
        if manifest_swap.finish_swaps(self.shell, listing.entries):
            return self._check()
        if uri in listing.missing and recover(self.shell, uri, listing):
            return self._check()
        if listing.entries.get(uri) is not None:
            raise MRError(f"the output directory {uri} is a file. Choose another.")
        self._guard(uri, listing.entries)
        return listing

    def keep_stages(self, inside: bool) -> str:
        if not self._job_outputs:
            return super().keep_stages(inside)
        parent, _, name = self.remote_work.rpartition("/")
        kept = f"{self.remote_staged}/{STAGES}" if inside else f"{parent}/mr-stages-{name[-8:]}"
        self.shell.fs("-mkdir", "-p", self.remote_staged)
        # This adds the stages' schemas to the directories that hold their parts.
        self.shell.fs("-put", "-f", Path(self.scratch, STAGES).as_uri(), self.remote_work)
        self.shell.fs("-mv", f"{self.remote_work}/{STAGES}", kept)
        return kept

    def _inherit_access(self, old: str, new: str) -> None:
        """Give the new output the owners, mode and ACL of the old one."""
        stats = self.shell.fs("-stat", "%a %u:%g", old, new).decode().splitlines()[-2:]
        (mode, owners), (new_mode, new_owners) = (line.split(" ", 1) for line in stats)
        # Only the superuser can give files away, but anyone may set a group that they are in.
        group = ":" + owners.partition(":")[2]
        if owners != new_owners and not self._chown(owners, new) and not self._chown(group, new):
            warning = f"{old} cannot keep its group, since you are not in it"
            self._say(str(Message(Level.WARNING, warning)))
        if mode != new_mode:
            self.shell.fs("-chmod", mode.zfill(4), new)
        listed = self.shell.fs("-getfacl", old).decode() if not old.startswith("file:") else ""
        if len(entries := re.findall(r"^[^#\s]\S*:[-rwx]{3}", listed, re.MULTILINE)) > 3:
            self.shell.fs("-setfacl", "--set", ",".join(entries), new)

    def _chown(self, owners: str, uri: str) -> bool:
        try:
            self.shell.fs("-chown", "-R", owners, uri)
        except MRError:
            return False
        return True

    def _publish(self) -> None:
        """Upload the local files, move any old output aside, and move the new one in."""
        assert self.uri is not None
        if self.remote_staged not in self._job_outputs:
            self._say(f"uploading to {self.uri}")
            self.shell.fs("-mkdir", "-p", self.remote_staged)
        if entries := [entry.as_uri() for entry in sorted(Path(self.directory).iterdir())]:
            self.shell.fs("-put", "-f", *entries, self.remote_staged)
        if self.destination:
            self.destination.delete_unlisted(self.directory)
        parent = paths.parent(self.uri)
        replaces = self.uri not in self._check().missing
        if replaces:
            self._inherit_access(self.uri, self.remote_staged)
        try:
            # Until the swap is known to be over, the old output's only copy may be in there.
            self._keeps_work = True
            if replaces:
                self.shell.fs("-mv", self.uri, self.remote_work)
            self.shell.fs("-mv", self.remote_staged, parent)
        except BaseException:
            if self.uri in self.shell.listing([self.uri]).missing:
                recover(self.shell, self.uri)
            self._keeps_work = False
            raise
        self._keeps_work = False


def _scratch_home(shell: Shell) -> str:
    return f"file://{tempfile.gettempdir()}" if shell.default.startswith("file:") else shell.home
