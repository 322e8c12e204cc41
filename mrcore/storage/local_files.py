"""The store of this machine's files.

Output is all or nothing: it is built beside its place, and then renamed into it under a lock. An
update is built there too, from its new files and from hard links to those that stay.
"""

import contextlib
import fcntl
import glob
import os
import re
import shutil
import stat
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import BinaryIO, NamedTuple

from mrcore.errors import MRError, printable
from mrcore.storage.manifest import (
    SCHEMA,
    SUCCESS,
    Manifest,
    is_hidden,
    is_hidden_match,
    is_part,
    name_order,
)
from mrcore.storage.scratch import scratch_directory
from mrcore.storage.stores import (
    Protected,
    Replaced,
    Store,
    StoredFile,
    Transaction,
    overlap_error,
)
from mrcore.storage.uploads import Destination, new_commit_id

_CHECKSUMMED_BYTES = 1024


class _Version(NamedTuple):
    """What shows that a file is still the one that was listed."""

    inode: tuple[int, int]
    modified: int
    # Of the listed bytes' two ends. It tells a log that has grown from one that was rewritten.
    checksum: int | None
    # Another machine that mounts the same files has its own numbers for their device and inodes.
    machine: str


class LocalStore(Store):
    """Files on this machine."""

    name = "file"

    def qualify(self, path: str) -> str:
        return os.path.realpath(local_path(path))

    def find(self, path: str) -> list[StoredFile] | None:
        path = local_path(path)
        _recover(path)
        _recover(os.path.dirname(path) or ".")
        if os.path.lexists(path):
            return list(_walk(path, ()))
        matches = [
            m for m in sorted(glob.glob(path, recursive=True)) if not is_hidden_match(m, path)
        ]
        return [file for match in matches for file in _walk(match, ())] if matches else None

    @contextlib.contextmanager
    def open(self, file: StoredFile, start: int = 0) -> Iterator[BinaryIO]:
        try:
            stream = open(file.path, "rb")  # noqa: SIM115
        except FileNotFoundError:
            raise Replaced(file.path) from None
        except OSError as error:
            raise MRError(f"cannot read {printable(file.path)}: {error.strerror}") from None
        with stream:
            _verify(file, stream.fileno())
            stream.seek(start)
            yield stream
            _verify(file, stream.fileno())

    def put(self, directory: str, path: str) -> None:
        for folder, _, names in os.walk(directory):
            target = os.path.join(local_path(path), os.path.relpath(folder, directory))
            os.makedirs(target, exist_ok=True)
            for name in names:
                shutil.copyfile(os.path.join(folder, name), os.path.join(target, name))

    def delete(self, files: Sequence[str]) -> None:
        for path in files:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(local_path(path))

    def entries(self, path: str) -> list[str]:
        path = local_path(path)
        return os.listdir(path) if os.path.isdir(path) else []

    def refuse_dangerous(self, path: str, protected: Protected) -> None:
        real = self.qualify(path)
        if os.path.exists(real) and not os.path.isdir(real):
            raise MRError(f"the output directory {path} is a file. Choose another.")
        if os.path.isdir(real):
            _refuse_overlap(path, real, [*protected, ("the working directory", os.getcwd())])

    @contextlib.contextmanager
    def transaction(
        self, path: str | None, check: Callable[[], None], say: Callable[[str], None]
    ) -> Iterator[Transaction]:
        if path is None:
            with super().transaction(path, check, say) as transaction:
                yield transaction
            return
        with (
            _replacing(local_path(path), check, say) as (staging, publish),
            scratch_directory() as scratch,
        ):
            destination = Destination(self, staging, new_commit_id())

            def commit() -> None:
                destination.delete_unlisted(staging)
                publish()

            transaction = Transaction(staging, scratch, commit)
            transaction.destination = destination
            yield transaction

    @contextlib.contextmanager
    def update(self, path: str, say: Callable[[str], None]) -> Iterator[Transaction]:
        with self.transaction(path, lambda: None, say) as transaction:

            def commit_update(base: Manifest | None, removed: Collection[str]) -> None:
                # The lock has kept the manifest as it was read.
                _flush_to_disk(transaction.directory)
                _keep_files(local_path(path), transaction.directory, {SCHEMA, SUCCESS, *removed})
                transaction.commit()

            transaction.commit_update = commit_update
            yield transaction


def local_path(path: str) -> str:
    return path[len("file://") :] if path[:7].lower() == "file://" else path


# Listing


def _walk(path: str, parents: tuple[int, ...]) -> Iterator[StoredFile]:
    """Yield the files at or below a path. `parents` are the inodes of the directories above."""
    try:
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            yield _listed(path, status)
            return
        names = os.listdir(path) if stat.S_ISDIR(status.st_mode) else None
    except OSError as error:
        raise MRError(f"cannot read {printable(path)}: {error.strerror}") from None
    if names is None:
        if not parents:  # A pipe or device is read only if it is named.
            yield StoredFile(path, -1)
    elif status.st_ino not in parents:  # Or a link leads in a circle.
        # The schema comes first, so that opening it shows a swap that came amid the listing.
        for name in sorted(names, key=lambda name: (name != SCHEMA, name_order(name))):
            if name in (SCHEMA, SUCCESS) or not (is_hidden(name) or name == "lost+found"):
                yield from _walk(os.path.join(path, name), (*parents, status.st_ino))
        if SCHEMA in names and os.stat(path).st_ino != status.st_ino:
            raise Replaced(path)


def _listed(path: str, status: os.stat_result) -> StoredFile:
    name = os.path.basename(path)
    checksum = None
    if not (is_hidden(name) or is_part(name)):
        # A file that cannot be read is for its reader to report.
        with contextlib.suppress(PermissionError), open(path, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            checksum = _checksum(file.fileno(), status.st_size)
    inode = status.st_dev, status.st_ino
    version = _Version(inode, status.st_mtime_ns, checksum, os.uname().nodename)
    return StoredFile(path, status.st_size, version, status.st_mtime)


def _checksum(descriptor: int, size: int) -> int:
    length = min(size, _CHECKSUMMED_BYTES)
    return zlib.crc32(os.pread(descriptor, length, 0) + os.pread(descriptor, length, size - length))


def _verify(file: StoredFile, descriptor: int) -> None:
    """Raise `Replaced` unless the open file is the listed one, which may have grown."""
    listed = file.version
    if not isinstance(listed, _Version):
        return
    status = os.fstat(descriptor)
    if listed.checksum is None:
        same = (status.st_mtime_ns, status.st_size) == (listed.modified, file.size)
    else:
        same = status.st_size >= file.size and _checksum(descriptor, file.size) == listed.checksum
    is_here = listed.machine == os.uname().nodename
    if not same or (is_here and (status.st_dev, status.st_ino) != listed.inode):
        raise Replaced(file.path)


# Guarding


def _refuse_overlap(shown: str, directory: str, protected: Protected) -> None:
    """Refuse a directory that is, or holds, a protected path under any name.

    Inodes are compared, because a disk that ignores case, a bind mount and a hard link each give
    one file several real paths.
    """
    own = _inode(directory)
    outside: set[str] = set()
    by_inode = {}
    for what, path in protected:
        parent, name = os.path.split(os.path.abspath(local_path(path)))
        # Both a symbolic link and what it leads to are needed.
        link = os.path.join(os.path.realpath(parent), name)
        for place in dict.fromkeys([link, os.path.realpath(link)]):
            inode = _inode(place)
            if inode == own:
                raise overlap_error(shown, "is", what, place)
            if inode:
                by_inode[inode] = what, place
            ancestor = os.path.dirname(place)
            while ancestor not in outside:
                if _inode(ancestor) == own:
                    raise overlap_error(shown, "holds", what, place)
                outside.add(ancestor)
                ancestor = os.path.dirname(ancestor)
    for folder, folders, files in os.walk(directory):
        for name in folders + files:
            inode = _inode(os.path.join(folder, name))
            if inode in by_inode:
                what, place = by_inode[inode]
                raise overlap_error(shown, "holds", f"{what} under another name", place)


def _inode(path: str) -> tuple[int, int] | None:
    """Return the device and inode of a path, without following a last link."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


# Replacing a directory


def _beside(path: str, role: str) -> str:
    """Return the hidden sibling of an output that is its "lock", or its "old" or "new" content."""
    parent, name = os.path.split(path)
    return os.path.join(parent, f".{name}.mr-{role}")


@contextlib.contextmanager
def _locked(path: str, say: Callable[[str], None]) -> Iterator[None]:
    """Hold the lock of an output directory, after waiting for any other run that has it."""
    lock_path = _beside(path, "lock")
    while True:
        with open(lock_path, "a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                say(f"waiting for another run that writes {path}")
                fcntl.flock(lock, fcntl.LOCK_EX)
            # The holder before us removes the file as it leaves; a lock on that guards nothing.
            if os.fstat(lock.fileno()).st_nlink:
                try:
                    yield
                finally:
                    os.unlink(lock_path)
                return


def _tidy(path: str) -> None:
    """Undo a swap that was cut short, and remove what is left of any run."""
    old = _beside(path, "old")
    if os.path.isdir(old) and not os.path.exists(path):
        os.rename(old, path)
    if os.path.isdir(old):
        # Renamed first, so that half-deleted output is never taken for the earlier output.
        shutil.rmtree(_beside(path, "new"), ignore_errors=True)
        os.rename(old, _beside(path, "new"))
    shutil.rmtree(_beside(path, "new"), ignore_errors=True)


def _recover(path: str) -> None:
    """Bring back a dataset that a killed run had moved aside, before reading it."""
    path = os.path.realpath(path)
    if not os.path.exists(path) and os.path.isdir(_beside(path, "old")):
        with _locked(path, lambda message: None):
            _tidy(path)


@contextlib.contextmanager
def _replacing(
    outdir: str, check: Callable[[], None], say: Callable[[str], None]
) -> Iterator[tuple[str, Callable[[], None]]]:
    """Yield an empty directory, and the function that makes it `outdir`.

    `check` runs at the start, and again before the swap, in case files have come since.
    """
    path = os.path.realpath(outdir)
    staging = _beside(path, "new")
    _refuse_mount_point(outdir, path)
    os.makedirs(os.path.dirname(path), exist_ok=True)

    def publish() -> None:
        check()
        if os.path.exists(path):
            _inherit_access(path, staging, say)
            os.rename(path, _beside(path, "old"))
        os.rename(staging, path)

    with _locked(path, say):
        try:
            _tidy(path)
            check()
            os.mkdir(staging)
            yield staging, publish
        finally:
            _tidy(path)


def _keep_files(old: str, new: str, removed: Collection[str]) -> None:
    """Link all but the `removed` files of a directory into its next version."""
    if os.path.isdir(old):
        _link_tree(old, new, removed, "")
    for folder in set(map(os.path.dirname, removed)):
        with contextlib.suppress(OSError):  # The first that is not empty ends it.
            while folder:
                os.rmdir(os.path.join(new, folder))
                folder = os.path.dirname(folder)


def _link_tree(source: str, target: str, removed: Collection[str], folder: str) -> None:
    """Link the files below one folder. A link never replaces a file, so none is overwritten."""
    for entry in list(os.scandir(os.path.join(source, folder))):
        name = folder + entry.name
        new = f"{target}/{name}"
        if name in removed:
            continue
        try:
            if entry.is_symlink():
                os.symlink(os.readlink(entry), new)
            elif entry.is_dir():
                os.makedirs(new, exist_ok=True)
                _link_tree(source, target, removed, f"{name}/")
                shutil.copymode(entry, new)
            else:
                os.link(entry, new)
        except FileExistsError:
            raise MRError(
                f"{printable(entry.path)} is in the way of a new part. Move it, and run again."
            ) from None


def _flush_to_disk(directory: str) -> None:
    """Sync the new files, so that no power cut leaves a manifest that lists lost records."""
    for folder, _, names in os.walk(directory):
        for name in names:
            with open(os.path.join(folder, name), "rb") as file:
                os.fsync(file.fileno())


def _refuse_mount_point(outdir: str, path: str) -> None:
    # A bind mount may lie on its parent's device, where `ismount` does not see it.
    points = []
    with contextlib.suppress(OSError), open("/proc/self/mountinfo", "rb") as table:
        points = [
            re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), line.split()[4])
            for line in table
        ]
    if os.path.ismount(path) or os.fsencode(path) in points:
        raise MRError(
            f"the output directory {outdir} is a mount point, which cannot be replaced all at"
            f" once. Name a directory inside it, as in {os.path.join(outdir, 'out')}"
        )


def _inherit_access(old: str, new: str, say: Callable[[str], None]) -> None:
    """Give the new output the owner, group and mode of the old, so that the same users read it."""
    before = os.stat(old)
    owner = before.st_uid if os.geteuid() == 0 else -1
    made = [
        os.path.join(folder, name) for folder, _, names in os.walk(new) for name in (".", *names)
    ]
    try:
        for path in made:
            status = os.lstat(path)
            # A file with another link is the old output's own.
            is_new = status.st_nlink == 1 or os.path.isdir(path)
            if is_new and (status.st_gid != before.st_gid or owner not in (-1, status.st_uid)):
                os.lchown(path, owner, before.st_gid)
    except PermissionError:
        say(f"warning: {old} cannot keep its group, since you are not in it")
    shutil.copymode(old, new)
