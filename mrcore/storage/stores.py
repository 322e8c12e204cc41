"""The contract of a store: a place that files are listed in, read from and published to."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import BinaryIO, ClassVar, NamedTuple

from mrcore.errors import MRError, printable
from mrcore.storage.manifest import STAGES, Manifest
from mrcore.storage.scratch import scratch_directory
from mrcore.storage.uploads import Destination

# Pairs of a description and a path, which an output may not replace.
Protected = Sequence[tuple[str, str]]


class StoredFile(NamedTuple):
    """A file as a store listed it."""

    path: str
    # -1 for a pipe.
    size: int
    # Whatever tells the store that the file is still the one that it listed.
    version: object = None
    # In seconds since the epoch.
    modified: float | None = None


class Replaced(MRError):
    """A file is no longer the one that was listed."""

    def __init__(self, path: str) -> None:
        super().__init__(path)

    def __str__(self) -> str:
        path = printable(self.args[0])
        return f"{path} was replaced, moved or changed while it was being read; run again"


class Conflict(MRError):
    """A dataset's manifest is no longer the one that a commit was planned on."""

    def __init__(self, path: str) -> None:
        super().__init__(path)

    def __str__(self) -> str:
        path = printable(self.args[0])
        return f"other runs kept changing {path}, so this one has changed nothing; run it again"


class Transaction:
    """Files created in the local `directory` become the output on `commit`, all or none.

    Tasks write the output in `staged`, and the inner stages in `work`. Both are local too, unless
    the store's own engine moves them. A task on another machine uploads its parts to `destination`
    instead; the manifest then lists them, and `directory` lacks them.
    """

    # None if the store has no `put`, or there is no output.
    destination: Destination | None = None
    # A transaction from `Store.update` ends with this, in place of `commit`. It takes the manifest
    # that was read, and the names of the files to remove; all others stay, beside the new ones.
    # It raises `Conflict` if the manifest has changed since, and may then be called again.
    commit_update: Callable[[Manifest | None, Collection[str]], None]

    def __init__(self, directory: str, scratch: str, publish: Callable[[], None]) -> None:
        self.directory = self.staged = directory
        self.scratch = self.work = scratch
        self.commit = publish

    def keep_stages(self, inside: bool) -> str:
        """Move the inner stages into the output, or else to a lasting place, and return it."""
        stages = os.path.join(self.scratch, STAGES)
        if inside:
            return str(shutil.move(stages, os.path.join(self.directory, STAGES)))
        kept = tempfile.mkdtemp(prefix="mr-stages-")
        os.replace(stages, kept)
        return kept


class Store:
    """A file system or object store.

    Set `name` to a URL scheme, and write `find`, `open` and `publish`. It must pickle.
    """

    name: ClassVar[str]
    other_schemes: ClassVar[Sequence[str]] = ()
    # Whether a range is cheap to open. If not, files are read whole and few are looked into.
    seekable: ClassVar[bool] = True

    def __init__(self, properties: Mapping[str, object]) -> None:
        """Keep the `properties` that were given with -D."""
        self.properties = properties

    def find(self, path: str) -> list[StoredFile] | None:
        """List the files at or below a path or glob, in order. Return None if it names nothing.

        Directories below it whose names start with _ or a dot may be left out.
        """
        raise NotImplementedError

    def open(self, file: StoredFile, start: int = 0) -> contextlib.AbstractContextManager[BinaryIO]:
        """Open a file at byte `start`. Raise `Replaced` rather than give another's bytes."""
        raise NotImplementedError

    def publish(self, directory: str, path: str) -> None:
        """Make a local directory the content of `path`. A reader sees all the old or the new."""
        raise NotImplementedError

    def put(self, directory: str, path: str) -> None:
        """Copy the files below a local directory to the same places below `path`.

        It is optional. With it and `delete`, tasks on other machines can write their own parts.
        """
        raise NotImplementedError

    def delete(self, files: Sequence[str]) -> None:
        """Delete files, which need not exist. No character is a wildcard."""
        raise NotImplementedError

    def swap_manifest(
        self, path: str, file: StoredFile | None, earlier: Manifest | None, new: str
    ) -> bool:
        """Make the local file `new` a dataset's manifest, and return True.

        Return False instead if the manifest is no longer the listed `file`, which held `earlier`.
        """
        raise NotImplementedError

    def swaps_atomically(self, path: str) -> bool:
        """Return whether `swap_manifest` checks and writes in one step."""
        return False

    def files_below(self, path: str) -> dict[str, StoredFile]:
        """Return the files below a canonical path, which is no glob, by their names there."""
        found = self.find(path) or ()
        return {f.path[len(path) + 1 :]: f for f in found if f.path.startswith(f"{path}/")}

    def qualify(self, path: str) -> str:
        """Return the canonical form of a path."""
        return path.rstrip("/")

    def prefetch(self, globs: Sequence[str]) -> None:
        """List together, if that is quicker, the paths that `find` will be asked for."""

    def open_each(self, files: Sequence[StoredFile]) -> Iterator[BinaryIO]:
        """Open whole files in turn. Override it where that can be done at once."""
        for file in files:
            with self.open(file) as stream:
                yield stream

    def entries(self, path: str) -> list[str]:
        """Return the names in a directory, hidden ones too."""
        start = len(self.qualify(path)) + 1
        return list({self.qualify(f.path)[start:].partition("/")[0] for f in self.find(path) or ()})

    def refuse_dangerous(self, path: str, protected: Protected) -> None:
        """Refuse an output directory that is, or holds, a `protected` path."""
        refuse_overlap(path, self.qualify(path), protected)

    @contextlib.contextmanager
    def transaction(
        self, path: str | None, check: Callable[[], None], say: Callable[[str], None]
    ) -> Iterator[Transaction]:
        """Begin to replace the directory `path`. With no path, there is no commit.

        `check` runs first, and again before the commit.
        """
        with scratch_directory() as scratch:
            directory = os.path.join(scratch, "output")
            os.mkdir(directory)

            def publish() -> None:
                assert path is not None
                check()
                self.publish(directory, path)

            check()
            yield Transaction(directory, scratch, publish)

    def update(
        self, path: str, say: Callable[[str], None]
    ) -> contextlib.AbstractContextManager[Transaction]:
        """Begin to change some of a dataset's parts, with `Transaction.commit_update`."""
        raise MRError(
            f"the store of {printable(path)} can only replace a dataset whole: it has neither a"
            " conditional write nor an atomic rename"
        )


def scheme_of(path: str) -> str | None:
    """Return the scheme of a URL in lower case, or None for a plain path."""
    match = re.match(r"([A-Za-z][A-Za-z0-9+.-]+)://", path)
    return match and match[1].lower()


def refuse_overlap(shown: str, resolved: str, protected: Protected) -> None:
    """Refuse an output whose canonical path is, or starts, a protected one, even with --force."""
    for what, path in protected:
        if (path + "/").startswith(resolved.rstrip("/") + "/"):
            verb = "is" if path.rstrip("/") == resolved.rstrip("/") else "holds"
            raise overlap_error(shown, verb, what, path)


def overlap_error(output: str, verb: str, what: str, path: str) -> MRError:
    """Describe an output directory that "is" or "holds" something that must not be replaced."""
    return MRError(
        f"the output directory {output} {verb} {what} ({printable(path)}),"
        " which replacing it would destroy. Choose another."
    )
