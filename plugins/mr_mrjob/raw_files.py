"""The input of `mapper_raw`: whole files of any bytes, which each task copies to its own disk."""

import bz2
import contextlib
import gzip
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mrcore import Importer, MRError

# mrjob decompresses these for the job, and leaves all others as they are.
_OPENERS: dict[str, Callable[[str], Any]] = {".gz": gzip.open, ".bz2": bz2.open}


class RawFiles(Importer):
    """Gives a file as records of its bytes, in Latin-1. Even an empty file has one."""

    name = "mapper_raw"
    fields = ("line",)

    def read_bytes(self, chunks: Iterator[bytes]) -> Iterator[Sequence[str]]:
        yield ("",)
        for chunk in chunks:
            yield (chunk.decode("latin-1"),)


class FileCopy:
    """Puts the records of `RawFiles` together again, in a file of the same name."""

    def __init__(self, uri: str, parent: str | None) -> None:
        self._directory = tempfile.TemporaryDirectory(prefix="mr-task-", dir=parent)
        self._path = os.path.join(self._directory.name, uri.rpartition("/")[2])

    def write(self, text: str) -> None:
        try:
            with open(self._path, "ab") as file:
                file.write(text.encode("latin-1"))
        except OSError as error:
            # Or --max-bad would let a full disk pass for bad records.
            raise MRError(f"cannot copy the input of mapper_raw to TMPDIR: {error}") from None

    @contextlib.contextmanager
    def completed(self) -> Iterator[str]:
        """Yield the copy's path, and then remove it."""
        with self._directory:
            plain_path, suffix = os.path.splitext(self._path)
            if suffix not in _OPENERS:
                yield self._path
                return
            with _OPENERS[suffix](self._path) as packed, open(plain_path, "wb") as plain:
                shutil.copyfileobj(packed, plain)
            yield plain_path
