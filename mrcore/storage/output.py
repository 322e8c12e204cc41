"""Local output that is all or nothing: built beside its place, then swapped in under a lock."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Callable, Iterable, Iterator

from mrcore.errors import MRError
from mrcore.storage import dataset, guards


def _beside(path: str, role: str) -> str:
    parent, name = os.path.split(path)
    return os.path.join(parent, f".{name}.mr-{role}")


@contextlib.contextmanager
def _locked(path: str, say: Callable[[str], None]) -> Iterator[None]:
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


def recover(path: str) -> None:
    """Bring back a dataset that a killed run had moved aside, before reading it."""
    path = os.path.realpath(path)
    if not os.path.exists(path) and os.path.isdir(_beside(path, "old")):
        with _locked(path, lambda message: None):
            _tidy(path)


def refuse_dangerous(outdir: str, protected: Iterable[tuple[str, str]]) -> None:
    path = os.path.realpath(outdir)
    if os.path.exists(path) and not os.path.isdir(path):
        raise MRError(f"the output directory {outdir} is a file. Choose another.")
    guards.refuse_overlap(outdir, path, resolved(protected))


def resolved(protected: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Each local path both as a link and as its target, and the working directory."""
    for what, path in (*protected, ("the working directory", os.getcwd())):
        parent, name = os.path.split(os.path.abspath(path))
        yield what, os.path.join(os.path.realpath(parent), name)
        yield what, os.path.realpath(path)


def refuse_precious(outdir: str) -> None:
    if os.path.isdir(outdir):
        guards.refuse_precious(outdir, os.listdir(outdir), lambda: dataset.read_schema(outdir))


@contextlib.contextmanager
def replacing(outdir: str, check: Callable[[], None], say: Callable[[str], None]) -> Iterator[str]:
    """Lend an empty directory that becomes `outdir` if the block succeeds and seals it.

    `check` runs at the start, and again before the swap, in case files have come since.
    """
    path = os.path.realpath(outdir)
    staging = _beside(path, "new")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with _locked(path, say):
        try:
            _tidy(path)
            check()
            os.mkdir(staging)
            yield staging
            if os.path.exists(os.path.join(staging, dataset.SUCCESS)):
                check()
                if os.path.exists(path):
                    shutil.copymode(path, staging)
                    os.rename(path, _beside(path, "old"))
                os.rename(staging, path)
        finally:
            _tidy(path)
