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
from collections.abc import Iterable, Iterator
from pathlib import Path

from mrcore.errors import MRError, UsageError
from mrcore.hadoop import paths
from mrcore.hadoop.filesystem import HadoopStore, Listing
from mrcore.storage import dataset, guards, output

_NEW = "_new"
_HOST = f"{zlib.crc32(socket.gethostname().encode()):08x}"


def work_name(name: str) -> str:
    return f".{name}.mr-{_HOST}-{os.getpid()}-{os.urandom(4).hex()}"


def _leftovers(uri: str) -> str:
    return f"{paths.parent(uri).rstrip('/')}/.{posixpath.basename(uri)}.mr-*"


def _work_directories(uri: str, listing: Listing) -> set[str]:
    matches = map(paths.glob_pattern(_leftovers(uri)).fullmatch, listing.entries)
    return {match[0].removesuffix(match[1] or "") for match in matches if match}


def recover(store: HadoopStore, uri: str, listing: Listing | None = None) -> bool:
    """Bring back a missing dataset, if a run moved it aside and was killed before it went on."""
    if paths.GLOB_CHARACTER.search(uri):
        return False
    listing = listing or store.listing([_leftovers(uri)])
    name = posixpath.basename(uri)
    for work in _work_directories(uri, listing):
        if f"{work}/{name}" in listing.entries and f"{work}/{_NEW}/{name}" in listing.entries:
            store.fs("-mv", f"{work}/{name}", paths.parent(uri))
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


class Destination:
    """Where a run's data goes: `staged` and anything else temporary lie in `work`."""

    def __init__(self, store: HadoopStore, outdir: str | None, force: bool) -> None:
        self.store, self.force = store, force
        self.uri = outdir and store.qualified(outdir)
        if self.uri and self.uri.startswith("file:"):
            self.uri = f"file://{os.path.realpath(paths.split(self.uri)[2])}"
        place = self.uri or f"{_scratch_home(store)}/stdout"
        if re.search(rf"{paths.GLOB_CHARACTER.pattern}|:", paths.split(place)[2]):
            raise UsageError(
                f"Hadoop cannot safely write {place}: it holds one of * ? [ ] {{ }} \\ :"
            )
        self._place, self._name = place, posixpath.basename(place)
        self.work = paths.canonical(f"{paths.parent(place)}/{work_name(self._name)}")
        self.staged = f"{self.work}/{_NEW}/{self._name}"
        self.keeps_work = False

    @contextlib.contextmanager
    def claimed(self, inputs: Iterable[str], local: Iterable[tuple[str, str]]) -> Iterator[None]:
        """Check the guards now, and remove all temporary data at the end."""
        if self.uri:
            self._refuse_dangerous(self.uri, inputs, local)
        listing = self._check()
        abandoned = [w for w in _work_directories(self._place, listing) if _is_abandoned(w)]
        try:
            yield
        finally:
            if litter := abandoned + ([] if self.keeps_work else [self.work]):
                with contextlib.suppress(MRError):  # Not worth hiding the run's own outcome.
                    self.store.fs("-rm", "-r", "-f", "-skipTrash", *litter)

    def _refuse_dangerous(
        self, uri: str, inputs: Iterable[str], local: Iterable[tuple[str, str]]
    ) -> None:
        protected = [("an input", path) for path in inputs]
        if uri.startswith("file:"):
            here = [(w, paths.split(path)[2]) for w, path in protected if path.startswith("file:")]
            output.refuse_dangerous(paths.split(uri)[2], [*here, *local])
            return
        protected.append(("your home directory", self.store.home))
        # One name node has several spellings, so the host is left out of the comparison.
        scheme, authority, path = paths.split(uri)
        near = [
            (what, paths.split(other)[2])
            for what, other in protected
            if other.startswith(f"{scheme}://{'' if scheme == 'hdfs' else authority + '/'}")
        ]
        guards.refuse_overlap(uri, path, near)

    def _check(self) -> Listing:
        uri = self._place
        listing = self.store.listing([uri, _leftovers(uri)])
        if not self.uri:
            return listing
        if uri in listing.missing and recover(self.store, uri, listing):
            return self._check()
        if listing.entries.get(uri) is not None:
            raise MRError(f"the output directory {uri} is a file. Choose another.")
        if not self.force:
            names = [posixpath.basename(e) for e in listing.entries if paths.parent(e) == uri]
            schema = f"{uri}/{dataset.SCHEMA}"
            guards.refuse_precious(uri, names, lambda: self.store.read_schemas([schema])[uri])
        return listing

    def upload(self, directory: str) -> None:
        """Stage a local dataset."""
        self.store.fs("-mkdir", "-p", paths.parent(self.staged))
        self.store.fs("-put", Path(directory).as_uri(), self.staged)

    def commit(self) -> None:
        """Swap the staged dataset in."""
        assert self.uri is not None
        parent = paths.parent(self.uri)
        replaces = self.uri not in self._check().missing
        try:
            # Until the swap is known to be over, `work` may hold the only copy of the old output.
            self.keeps_work = True
            if replaces:
                self.store.fs("-mv", self.uri, self.work)
            self.store.fs("-mv", self.staged, parent)
        except BaseException:
            if self.uri in self.store.listing([self.uri]).missing:
                recover(self.store, self.uri)
            self.keeps_work = False
            raise
        self.keeps_work = False


def _scratch_home(store: HadoopStore) -> str:
    return f"file://{tempfile.gettempdir()}" if store.default.startswith("file:") else store.home
