"""A split: a listed file, or a range of one, which one map task reads."""

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import attrs

from mrcore.errors import MRError, printable
from mrcore.model import true_text, wire
from mrcore.storage import signatures, unpacking
from mrcore.storage.manifest import PACKED_SUFFIXES, Manifest, Part
from mrcore.storage.stores import Replaced, Store, StoredFile
from mrcore.storage.unpacking import Member
from mrcore.streaming.batches import Batch, batches_of
from mrcore.streaming.parsing import Text
from mrcore.streaming.plan import Layout
from mrcore.streaming.reading import Readable
from mrcore.streaming.task import Task

# How much of a file is looked at before the job, where the store cannot seek.
HEAD_SIZE = 1 << 20
# An empty file that is compressed has a header, with its name.
_LARGEST_EMPTY = 512
_LINE_SEARCH = 4096


@attrs.define(slots=False, eq=False)
class Split(Readable):
    """A listed file, or a range of one, which a map task reads."""

    store: Store
    file: StoredFile
    source: int = 0
    # Where whole lines start and end in a plain file. None is the end of any file.
    start: int = 0
    end: int | None = None
    # Of a dataset's part: that dataset, its entry for the part, and the records in the split.
    manifest: Manifest | None = None
    part: Part | None = None
    records: int | None = None
    # What messages call a file that this run wrote itself, and which needs no cleaning.
    alias: str | None = None
    rank: int = 0
    # The members of an archive that are left out, by name: another split reads them, or none does.
    skipped_members: frozenset[str] = frozenset()
    # What the importer must know of the lines before `start`, as its `record_start` gave it.
    state: object = None

    @property
    def is_pipe(self) -> bool:
        return isinstance(self.store, PipeStore)

    @property
    def label(self) -> str:
        return self.alias or self.file.path

    @property
    def size(self) -> int:
        return (self.file.size if self.end is None else self.end) - self.start

    @property
    def is_plain(self) -> bool:
        """Whether the bytes are known to be lines as they lie, with nothing to decompress.

        A part goes by its name, since its first record may look like an archive's start.
        """
        if self.manifest:
            return self.manifest.part_format == "tsv" and not self.file.path.endswith(
                PACKED_SUFFIXES
            )
        return self.alias is not None or self.start > 0 or self.end is not None

    @property
    def can_be_cut(self) -> bool:
        return self.store.seekable

    def open(self) -> contextlib.AbstractContextManager[BinaryIO]:
        return self.store.open(self.file, self.start)

    @contextlib.contextmanager
    def open_seekable(self) -> Iterator[BinaryIO]:
        """Open the whole file, from a local copy if the store's stream cannot seek."""
        with self.store.open(self.file) as stream:
            if stream.seekable():
                yield stream
                return
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(stream, copy)
                yield copy

    def is_packed(self) -> bool:
        """Return whether the file is compressed or an archive, so that it must be read whole."""
        if self.manifest or self.is_plain or not self.size or not self.store.seekable:
            return bool(self.manifest) and not self.is_plain
        if self.store.name != "file" and self.size < HEAD_SIZE:
            return True  # To read it whole costs no more than to ask.
        with self.open() as stream:
            start = stream.read(signatures.SIGNATURE_LENGTH)
        return bool(signatures.compression_of(start) or signatures.archive_of(start))

    def members(self, size: int, advance: Callable[[int], None], careful: bool) -> Iterator[Member]:
        """Yield the file, or each member of an archive, decompressed in chunks of about `size`.

        With `careful`, all that precedes any damage is given before the error.
        """
        with self.open() as stream:
            yield from self.members_of(stream, size, advance, careful)

    def members_of(
        self, stream: BinaryIO, size: int, advance: Callable[[int], None], careful: bool
    ) -> Iterator[Member]:
        """Do as `members` does, with a stream that is already open."""
        chunks = self._chunks(stream, size, advance)
        if not self.is_plain:
            chunks = unpacking.decompressed(chunks, self.label, size, careful)
        whole = Member(self.label, self.file.modified, chunks)
        if self.is_plain or self.manifest:
            return iter([whole])
        members = unpacking.members(whole, size, careful)
        return (member for member in members if member.name not in self.skipped_members)

    def _chunks(
        self, stream: BinaryIO, size: int, advance: Callable[[int], None]
    ) -> Iterator[bytes]:
        # A log may grow as we read. Its last split goes on to the end that it has by then.
        remaining = self.size
        # A chunk that ends with a line need not be copied to make a block.
        aligns = self.store.name == "file" and type(stream) is io.BufferedReader
        while True:
            wanted = _through_line_end(stream, size) if aligns else size
            chunk = stream.read(wanted if self.end is None else min(wanted, remaining))
            if not chunk:
                break
            remaining -= len(chunk)
            advance(len(chunk))
            yield chunk
        if remaining > 0:
            raise Replaced(self.label)

    def batches(self, layout: Layout, wanted: Sequence[int], task: Task) -> Iterator[Batch]:
        if not (layout.format and layout.format.is_binary):
            yield from super().batches(layout, wanted, task)
            return
        with self.open() as stream:
            chunks = self._chunks(stream, task.block_size, task.advance)
            records = layout.format.build(layout.columns).read_bytes(chunks)
            yield from batches_of(self.label, records, task.block_size)

    def texts(self, layout: Layout, task: Task) -> Iterator[Text]:
        for member in self.members(task.block_size, task.advance, False):
            yield self.text_of(member, layout)

    def text_of(self, member: Member, layout: Layout) -> Text:
        """Return a member's content as blocks of clean lines."""
        # What a task wrote needs no cleaning: a BOM at its start is data.
        if self.alias or (self.part and self.records is not None and not layout.format):
            blocks = wire.whole_lines(member.chunks)
        else:
            blocks = unpacking.clean(member.chunks, layout, member.name, at_start=self.start == 0)
        if self.records is not None and not self.is_plain:
            blocks = self._verify_count(blocks)
        if self.part and self.part.escaped:
            blocks = true_text.read_stored(blocks, to_parse=layout.format is not None)
        return Text(member.name, blocks, self.start, modified=member.modified, state=self.state)

    def _verify_count(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Pass the blocks on, and fail if they hold other than the listed number of records.

        The size of a part that was compressed by hand says nothing of what it holds.
        """
        records = 0
        for block in blocks:
            records += block.count(b"\n")
            yield block
        if records != self.records:
            raise MRError(
                f"{printable(self.label)} is cut short or changed: it has {records:,} records, not"
                f" the {self.records:,} that were written. Restore it, or run `mr repair` on its"
                " dataset."
            )

    def peek(self, layout: Layout) -> Iterator[Text]:
        """Yield the texts, to look at before the job: only their start, if the store is slow."""
        if layout.format and layout.format.is_binary:
            return
        whole = self.store.seekable
        with contextlib.suppress(unpacking.Damaged):  # It is for the task to report.
            for member in self.members(wire.BLOCK_SIZE // 8, lambda size: None, True):
                text = self.text_of(member, layout)
                yield text._replace(blocks=_until_damage(text.blocks, whole))
                if not whole:
                    return


class MaybeEmpty(Split):
    """A split that gives a batch even if it has no records, so that its mapper begins and ends."""

    @classmethod
    def of(cls, split: Split) -> Split:
        """Return the split as one of these, if its file may be empty."""
        is_tiny_packed = split.size < _LARGEST_EMPTY and split.file.path.endswith(PACKED_SUFFIXES)
        if split.size and not is_tiny_packed:
            return split
        return cls(**attrs.asdict(split, recurse=False))

    @property
    def size(self) -> int:
        return max(1, super().size)  # Engines give no task to a split of no size.

    def batches(self, layout: Layout, wanted: Sequence[int], task: Task) -> Iterator[Batch]:
        batches = Split(**attrs.asdict(self, recurse=False)).batches(layout, wanted, task)
        yield next(batches, Batch(self.label, 1, {position: [] for position in wanted}))
        yield from batches


def _through_line_end(stream: BinaryIO, size: int) -> int:
    """Return how many of the next `size` bytes end with a line, if one ends near their end."""
    near = max(0, size - _LINE_SEARCH)
    end = os.pread(stream.fileno(), size - near, stream.tell() + near).rfind(b"\n") + 1
    return near + end if end else size


def _until_damage(blocks: Iterable[bytes], whole: bool) -> Iterator[bytes]:
    size = 0
    with contextlib.suppress(unpacking.Damaged):
        for block in blocks:
            yield block
            size += len(block)
            if size >= HEAD_SIZE and not whole:
                return


class PipeStore(Store):
    """Stands in for the store of one pipe, which only this process can read."""

    name = "pipe"
    seekable = False

    def __init__(self, path: str | int) -> None:
        self._stream = open(path, "rb", closefd=isinstance(path, str))  # noqa: SIM115
        self._head: list[bytes] = []
        # While this is set, what is read is kept, and is given again to the next reader.
        self.buffering = True

    def open(self, file: StoredFile, start: int = 0) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext(unpacking.ChunkReader(self._chunks()))

    def _chunks(self) -> Iterator[bytes]:
        yield from self._head[:]
        while chunk := self._stream.read1(wire.BLOCK_SIZE):
            if self.buffering:
                self._head.append(chunk)
            yield chunk
