"""Output on Hadoop that is all or nothing.

HDFS has no lock that dies with its holder. So each run builds in a directory of its own, and
moves directories only *into* a parent, a rename that fails if the name is taken.
"""

import contextlib
import os
import posixpath
import re
import socket
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from mrcore.errors import MRError, UsageError
from mrcore.hadoop import paths
from mrcore.hadoop.shell import Listing, Shell
from mrcore.storage.manifest import STAGES
from mrcore.storage.stores import StoredFile, Transaction

_NEW = "_new"
_HOST = f"{zlib.crc32(socket.gethostname().encode()):08x}"


def work_name(name: str) -> str:
    return f".{name}.mr-{_HOST}-{os.getpid()}-{os.urandom(4).hex()}"


def _leftovers(uri: str) -> str:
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
    if not (match := re.search(rf"\.mr-{_HOST}-([0-9]+)-[0-9a-f]+$", work)):
        return False
    try:
        os.kill(int(match[1]), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


class HadoopTransaction(Transaction):
    """The output is put together in `remote_staged`, which lies in `remote_work`."""

    def __init__(
        self,
        shell: Shell,
        uri: str | None,
        scratch: str,
        check: Callable[[str, Mapping[str, StoredFile | None]], None],
        say: Callable[[str], None],
    ) -> None:
        os.mkdir(directory := os.path.join(scratch, "output"))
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
        # Whether a job has made `remote_staged`.
        self.has_staged = self.keeps_work = False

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
            if litter := abandoned + ([] if self.keeps_work else [self.remote_work]):
                with contextlib.suppress(MRError):  # Not worth hiding the run's own outcome.
                    self.shell.fs("-rm", "-r", "-f", "-skipTrash", *litter)

    def _check(self) -> Listing:
        uri = self._place
        listing = self.shell.listing([uri, _leftovers(uri)])
        if not self.uri:
            return listing
        if uri in listing.missing and recover(self.shell, uri, listing):
            return self._check()
        if listing.entries.get(uri) is not None:
            raise MRError(f"the output directory {uri} is a file. Choose another.")
        self._guard(uri, listing.entries)
        return listing

    def keep_stages(self, inside: bool) -> str:
        if self.work == self.scratch:
            return super().keep_stages(inside)
        parent, _, name = self.work.rpartition("/")
        kept = f"{self.staged}/{STAGES}" if inside else f"{parent}/mr-stages-{name[-8:]}"
        self.shell.fs("-mkdir", "-p", self.staged)
        # This adds the stages' schemas to the directories that hold their parts.
        self.shell.fs("-put", "-f", Path(self.scratch, STAGES).as_uri(), self.work)
        self.shell.fs("-mv", f"{self.work}/{STAGES}", kept)
        return kept

    def _inherit_access(self, old: str, new: str) -> None:
        """Whoever could read the old output can read the new one, and no one else."""
        stats = self.shell.fs("-stat", "%a %u:%g", old, new).decode().splitlines()[-2:]
        (mode, owners), (new_mode, new_owners) = (line.split(" ", 1) for line in stats)
        for given in (owners, ":" + owners.partition(":")[2]) if owners != new_owners else ():
            with contextlib.suppress(MRError):  # Only the superuser can give files away.
                self.shell.fs("-chown", "-R", given, new)
                break
            if given.startswith(":"):
                self._say(f"warning: {old} cannot keep its group, since you are not in it")
        if mode != new_mode:
            self.shell.fs("-chmod", mode.zfill(4), new)
        listed = self.shell.fs("-getfacl", old).decode() if not old.startswith("file:") else ""
        if len(entries := re.findall(r"^[^#\s]\S*:[-rwx]{3}", listed, re.MULTILINE)) > 3:
            self.shell.fs("-setfacl", "--set", ",".join(entries), new)

    def _publish(self) -> None:
        assert self.uri is not None
        if not self.has_staged:
            self._say(f"uploading to {self.uri}")
            self.shell.fs("-mkdir", "-p", self.remote_staged)
        if entries := [entry.as_uri() for entry in sorted(Path(self.directory).iterdir())]:
            self.shell.fs("-put", "-f", *entries, self.remote_staged)
        parent = paths.parent(self.uri)
        replaces = self.uri not in self._check().missing
        if replaces:
            self._inherit_access(self.uri, self.remote_staged)
        try:
            # Until the swap is known to be over, `work` may hold the only copy of the old output.
            self.keeps_work = True
            if replaces:
                self.shell.fs("-mv", self.uri, self.remote_work)
            self.shell.fs("-mv", self.remote_staged, parent)
        except BaseException:
            if self.uri in self.shell.listing([self.uri]).missing:
                recover(self.shell, self.uri)
            self.keeps_work = False
            raise
        self.keeps_work = False


def _scratch_home(shell: Shell) -> str:
    return f"file://{tempfile.gettempdir()}" if shell.default.startswith("file:") else shell.home
