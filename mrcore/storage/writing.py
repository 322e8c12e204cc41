"""The contract of a part writer, which turns a task's output into the parts of a dataset."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Protocol

from mrcore.model import true_text, wire
from mrcore.storage.manifest import Manifest, Part
from mrcore.storage.splits import Split
from mrcore.storage.stores import Store, StoredFile


class TaskOutput(Protocol):
    """The parts that one task is writing."""

    # Filled in when the `with` block ends. Their names are relative to the directory.
    parts: list[Part]

    def write(self, block: bytes) -> None:
        """Add whole lines of TSV."""


class PartWriter:
    """Encodes, partitions and indexes records, inside the task that makes them.

    The client builds one for a run, and pickles it to the tasks. Each task opens it on a local
    directory, and sends back the parts that it wrote. The client then calls `finish`.
    """

    name: ClassVar[str]
    # That of the dataset to be, with no parts.
    manifest: Manifest
    # The files that partition fields need, by name. An engine that ships them sets their new paths.
    side_files: dict[str, str]
    # The pure packages that those fields import, to be shipped, and the modules that the nodes
    # must have for the encoding.
    packages: Sequence[str] = ()
    requires: Sequence[str] = ()
    # Whether the encoding must see every record, in `prepare`, before any part can be written.
    needs_all_records = False

    def __init__(
        self, run: Any, manifest: Manifest, encoding: str, partition_by: Sequence[str] = ()
    ) -> None:
        """Raise `UsageError` for an unknown encoding or field."""

    def prepare(self, blocks: Iterable[bytes]) -> None:
        """Choose the encoding's options from all the records, if it `needs_all_records`."""

    def open(
        self, directory: str, name: str, memory: int
    ) -> contextlib.AbstractContextManager[TaskOutput]:
        """Start a task's parts: one, or one in each partition that it has records for.

        They are called `name`, plus the encoding's suffix. No other task may use that name.
        """
        raise NotImplementedError

    def rewrite(
        self, split: Split, directory: str, memory: int, blocks: Iterable[bytes] | None = None
    ) -> list[Part]:
        """Write the records of a whole file again, or `blocks` in their place, under its name.

        A dataset's part stays in its partition, and takes the place of the old file, which is never
        written into. Any other file is a task's plain output, and is partitioned.
        """
        raise NotImplementedError

    def finish(
        self, parts: Sequence[Part], directory: str, rewrite: Callable[[list[Part]], list[Part]]
    ) -> Manifest:
        """Return the manifest of all the tasks' parts.

        Each task infers column types from its own records. This settles on one set, and passes the
        parts that disagree to `rewrite`, which returns them in that order. With no parts, it writes
        an empty one in `directory`.
        """
        raise NotImplementedError


def reserve_directories(directory: str, names: Iterable[str]) -> None:
    """Make the directories of a dataset's earlier parts, before tasks add parts to it.

    On a disk that ignores case, a task must know that `host=a` takes the name `host=A`.
    """
    for folder in set(map(os.path.dirname, names)):
        os.makedirs(os.path.join(directory, folder), exist_ok=True)


def store_plain_part(blocks: Iterable[bytes], path: str, part: Part) -> Part:
    """Return the entry of a task's plain part, whose content is `blocks`.

    If that has marked texts, the file `path` becomes its stored form. Otherwise it is left alone.
    """
    with open(f"{path}.stored", "wb") as file:
        for block in blocks:
            if true_text.has_marks(block):
                part = part._replace(escaped=True)
            if true_text.needs_doubling(block):
                part = part._replace(needs_version=3)
            file.write(true_text.to_stored(block))
    if not part.escaped:
        os.unlink(file.name)
        return part._replace(needs_version=None)
    os.replace(file.name, path)
    return part._replace(size=os.path.getsize(path))


def blocks_in(path: str) -> Iterator[bytes]:
    """Yield a local file as blocks of whole lines."""
    with open(path, "rb") as file:
        yield from wire.whole_lines(iter(partial(file.read, wire.BLOCK_SIZE), b""))


def split_of_part(store: Store, directory: str, manifest: Manifest, part: Part) -> Split:
    """Return a split that reads a part which `finish` passes on, with the part's own options."""
    file = StoredFile(f"{directory}/{part.name}", part.size or 0)
    own = manifest._replace(parts=None, part_options=part.options)
    return Split(store, file, manifest=own, part=part, records=part.records)
