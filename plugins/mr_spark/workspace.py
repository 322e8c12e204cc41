"""Choose where executors write a run's working files, and remove those at the end."""

import contextlib
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterator

from mr_spark.executor import WORKING_FILE
from mrcore import MRError, UsageError, printable
from mrcore.seams import Run, Store, Transaction
from mrcore.storage.stores import scheme_of
from mrcore.storage.uploads import Destination, new_commit_id


def is_remote(path: str | None) -> bool:
    return scheme_of(path or "") not in (None, "file")


def workspace(
    run: Run, transaction: Transaction, given: str | None
) -> contextlib.AbstractContextManager[Destination]:
    """Return the place for the inner stages and the rejects. `given` is the user's choice."""
    if given:
        return workspace_in(run.store(given), given, run.reporter.say)
    if is_remote(run.outdir) and transaction.destination:
        return _tidied(transaction.destination)
    for path in run.paths:
        if scheme_of(path) == "hdfs":
            return workspace_in(run.store(path), run.store(path).qualify("."), run.reporter.say)
    # Beside a local output, the executors' parts reach their place by a rename.
    parent = transaction.directory if run.outdir else transaction.scratch
    return workspace_in(run.store(None), parent, run.reporter.say)


@contextlib.contextmanager
def workspace_in(store: Store, parent: str, say: Callable[[str], None]) -> Iterator[Destination]:
    """Give a place of the run's own in a directory of any store."""
    if store.name == "file":
        with shared_directory(parent.removeprefix("file://")) as directory:
            yield Destination(store, directory, new_commit_id())
        return
    # A transaction that is never committed leaves nothing behind.
    with store.transaction(f"{parent.rstrip('/')}/_mr-spark", lambda: None, say) as transaction:
        if not transaction.destination:
            raise UsageError(f"executors cannot write to the store of {printable(parent)}")
        with _tidied(transaction.destination) as destination:
            yield destination


@contextlib.contextmanager
def _tidied(destination: Destination) -> Iterator[Destination]:
    """Give a destination, and at the end delete the working files in it."""
    try:
        yield destination
    finally:
        store, directory = destination.store, destination.directory
        with contextlib.suppress(MRError):  # The next commit there deletes them too.
            names = [name for name in store.files_below(directory) if destination.has(name)]
            store.delete([f"{directory}/{name}" for name in names if name.startswith(WORKING_FILE)])


@contextlib.contextmanager
def shared_directory(parent: str) -> Iterator[str]:
    """Make a directory for one run's working files, and remove it at the end."""
    path = os.path.join(os.path.realpath(parent), f"_mr-spark-{uuid.uuid4().hex}")
    try:
        make_shared_directory(path)
    except OSError as error:
        raise UsageError(f"cannot work in {printable(parent)}: {error.strerror}") from None
    try:
        yield path
    finally:
        # Renamed first, so that a task that has yet to hear of the end can add nothing.
        with contextlib.suppress(FileNotFoundError):
            os.rename(path, f"{path}-ended")
        shutil.rmtree(f"{path}-ended", ignore_errors=True)


def make_shared_directory(path: str) -> None:
    """Make a directory that whoever may write in its parent, as one of its group, may write in too.

    Executors may run as another user. A new directory has neither its parent's group, unless that
    has the setgid bit, nor, under the usual umask, the group's permission to write.
    """
    os.mkdir(path)
    parent = os.stat(os.path.dirname(path))
    # A sticky directory that all may write in, such as /tmp, is not a group's.
    is_public = parent.st_mode & stat.S_ISVTX and parent.st_mode & stat.S_IWOTH
    if parent.st_mode & stat.S_IWGRP and not is_public:
        # We may not be in the group, and some file systems have no owners.
        with contextlib.suppress(OSError):
            os.chown(path, -1, parent.st_gid)
            os.chmod(path, os.stat(path).st_mode | stat.S_IRWXG | stat.S_ISGID)
