"""Temporary directories that do not outlast a killed run by more than the next one."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator

_PREFIX = "mr-scratch-"


@contextlib.contextmanager
def scratch_directory() -> Iterator[str]:
    """Create a directory in TMPDIR, which is locked while it is in use and removed after."""
    _sweep(tempfile.gettempdir())
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as path:
        lock = os.open(path, os.O_RDONLY)
        try:
            with contextlib.suppress(OSError):  # Then no sweep can lock it either.
                fcntl.flock(lock, fcntl.LOCK_EX)
            # Only now may a sweep look at it, as it passes over empty ones.
            inner = os.path.join(path, "locked")
            os.mkdir(inner)
            yield inner
        finally:
            os.close(lock)


def _sweep(parent: str) -> None:
    """Remove the scratch directories that killed runs have left."""
    with contextlib.suppress(OSError):  # TMPDIR need not be readable.
        for name in os.listdir(parent):
            if name.startswith(_PREFIX):
                with contextlib.suppress(OSError):
                    _remove_if_abandoned(os.path.join(parent, name))


def _remove_if_abandoned(path: str) -> None:
    lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        if os.fstat(lock).st_uid == os.getuid() and os.listdir(lock):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(path)
    finally:
        os.close(lock)
