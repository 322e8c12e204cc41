"""The part writer: it runs in each task, and partitions, indexes and encodes the task's output.

Records first go to a spool for each partition: a TSV file beside the part to be. For plain TSV the
spool then becomes the part. Any other encoding reads it back, a span at a time.
"""

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from mr_parts import hive, hours
from mr_parts.fields import FieldReader, options_of
from mr_parts.parquet import Parquet
from mr_parts.time_index import Clock, Range, TimeIndex, union
from mrcore import MRError, encode
from mrcore.model import timestamps, true_text, wire
from mrcore.model.block_parsing import count_lines
from mrcore.model.derived import TIME
from mrcore.seams import Layout, Manifest, Part, PartFormat, Run, Span, Split, TsvBatch, part_name
from mrcore.storage.listing import read_records
from mrcore.storage.writing import PartWriter

# The values of the partition fields. It is empty if the dataset is not partitioned.
Keys = tuple[str, ...]

# A plain span costs only a line of the manifest, but a small encoded one would compress poorly.
_PLAIN_SPAN_SIZES = (1, 4 << 20)
# Two blocks are enough, though each may fall short of its size to end with a line.
_SMALLEST_ENCODED_SPAN = 248 << 10
_LARGEST_ENCODED_SPAN = 16 << 20
# Records are partitioned and indexed about this many bytes at a time.
_PIECE_SIZE = wire.BLOCK_SIZE
# What Python takes to hold a piece, beside its bytes.
_PIECE_OVERHEAD = 120


class _Piece(NamedTuple):
    """Some lines of one partition, and the range of their times if that is known already."""

    lines: bytes
    times: Range = ()


class Writer(PartWriter):
    """Writes parts in any encoding, with Hive's partition directories and a time index.

    To add to a dataset, pass its manifest: new parts then get its column types where those fit.
    """

    name = "parts"

    def __init__(
        self, run: Run, manifest: Manifest, encoding: str, partition_by: Sequence[str] = ()
    ) -> None:
        self.format: PartFormat = run.registry.part_format(encoding)
        kind = type(self.format)
        self.needs_all_records = (
            kind.prepare is not PartFormat.prepare and kind.merge is PartFormat.merge
        )
        self._is_prepared = False
        self._key_readers = [
            FieldReader(run, manifest, field) for field in dict.fromkeys(partition_by)
        ]
        self.partition_by = [reader.bound.fields[0] for reader in self._key_readers]
        self.side_files = {
            name: path for reader in self._key_readers for name, path in reader.side_files.items()
        }
        derivations = (d for reader in self._key_readers for d in reader.bound.derivations.values())
        self.packages = [name for derivation in derivations for name in derivation.packages]
        self.requires = self.format.requires
        self.clock = Clock(run, manifest)
        self._time_reader = FieldReader(run, manifest, TIME) if self.clock else None

        self.manifest = manifest._replace(
            parts=None, part_format="tsv" if self.format.is_text else self.format.name
        )
        if levels := [
            {"field": bound.fields[0], "options": options_of(bound, bound.keys[0])}
            for bound in (reader.bound for reader in self._key_readers)
        ]:
            partition = levels[0] if len(levels) == 1 else levels
            self.manifest = self.manifest._replace(partition=partition)

    def prepare(self, blocks: Iterable[bytes]) -> None:
        options = self.format.prepare(self.manifest, blocks, bool(self.clock))
        self._fix_options(options if self.needs_all_records else self._merged([options]))

    def _merged(self, of_parts: Sequence[object]) -> dict[str, object] | None:
        return self.format.merge(self.manifest, of_parts)

    def _fix_options(self, options: dict[str, object] | None) -> None:
        self.manifest = self.manifest._replace(part_options=options)
        self._is_prepared = True

    @contextlib.contextmanager
    def open(self, directory: str, name: str, memory: int) -> Iterator["_TaskOutput"]:
        for reader in self._key_readers:
            reader.side_files = self.side_files
        output = _TaskOutput(self, directory, name, memory)
        yield output
        output.close()

    def rewrite(
        self, split: Split, directory: str, memory: int, blocks: Iterable[bytes] | None = None
    ) -> list[Part]:
        if blocks is None:
            blocks = read_records([split], lambda name: self.format)
        if not (split.manifest and split.part):
            with self.open(directory, os.path.basename(split.file.path), memory) as output:
                for block in blocks:
                    output.write(block)
            return output.parts

        folder, name = os.path.split(split.part.name)
        os.makedirs(os.path.join(directory, folder), exist_ok=True)
        spool = _Spool(self, directory, os.path.join(folder, name.partition(".")[0]), memory)
        for block in blocks:
            spool.append(block)
        return [spool.encode(self._stored_times(split))._replace(key=split.part.key)]

    def finish(
        self, parts: Sequence[Part], directory: str, rewrite: Callable[[list[Part]], list[Part]]
    ) -> Manifest:
        # A part with no options of its own was in the dataset before this run.
        earlier = self.manifest.part_options
        parts = [part._replace(options=part.options or earlier) for part in parts]
        if not parts:
            parts = [_Spool(self, directory, part_name(0), 0).encode({})]
        if not self._is_prepared:
            self._fix_options(self._merged([part.options for part in parts]))
        settled = self.manifest.part_options
        disagreeing = [
            part
            for part in parts
            if part.options != settled and not self.format.agrees(part.options, settled)
        ]
        if disagreeing:
            # A part that is uploaded again has a new name.
            names = (part.name for part in disagreeing)
            rewritten = dict(zip(names, rewrite(disagreeing), strict=True))
            parts = [rewritten.get(part.name, part) for part in parts]
        parts = sorted(parts, key=lambda part: [encode(key) for key in part.keys])
        return self.manifest._replace(parts=[part._replace(options=None) for part in parts])

    def batch_of(self, block: bytes) -> TsvBatch:
        return TsvBatch("", 0, 1, block, Layout(self.manifest.columns))

    def partitioned(self, block: bytes) -> dict[Keys, _Piece]:
        """Divide a block's lines among the partitions."""
        by_hour = self._partitioned_by_hour(block)
        if by_hour:
            return by_hour
        return {keys: _Piece(lines) for keys, lines in self._partitioned_by_record(block).items()}

    def _partitioned_by_hour(self, block: bytes) -> dict[Keys, _Piece] | None:
        """Divide a block by whole hours, or return None if its partitions do not go by those."""
        if not all(reader.is_period for reader in self._key_readers):
            return None
        groups: dict[Keys, list[hours.Stretch]] = defaultdict(list)
        for stretch in self.clock.stretches_of(block) or ():
            hour = self._hour_start(stretch.timestamp, stretch.clock)
            if hour is None:
                return None
            texts = [reader.text_during(hour) for reader in self._key_readers]
            keys = tuple(text for text in texts if text is not None)
            if len(keys) < len(texts):
                return None
            groups[keys].append(stretch)
        return {
            keys: _Piece(b"".join(each.lines for each in group), self.clock.range_of_hours(group))
            for keys, group in groups.items()
        }

    def _hour_start(self, timestamp: str, clock: timestamps.Clock) -> int | None:
        """Return the second at which an hour starts, or None if its records are read one by one."""
        assert self._time_reader
        starts = self.clock.hour_of(hours.Stretch(b"", timestamp, clock))
        if not starts:
            return None
        if starts[0] == starts[1]:
            return starts[0]
        # It has no zone, and so is in that of this run.
        hour = self._time_reader.timestamp_parser().hour_start([timestamp], 0, clock)
        return hour.seconds if hour else None

    def _partitioned_by_record(self, block: bytes) -> dict[Keys, bytes]:
        batch = self.batch_of(block)
        columns = [reader.texts(batch) for reader in self._key_readers]
        if batch.may_have_marks():
            columns = [list(map(true_text.unmark, column)) for column in columns]
        if all(column.count(column[0]) == len(column) for column in columns):
            return {tuple(column[0] for column in columns): block}
        groups: dict[Keys, list[bytes]] = defaultdict(list)
        for keys, line in zip(zip(*columns, strict=True), block.split(b"\n")[:-1], strict=True):
            groups[keys].append(line)
        return {keys: b"\n".join([*lines, b""]) for keys, lines in groups.items()}

    def options_for(self, blocks: Iterable[bytes]) -> dict[str, object] | None:
        """Return the options to write a part of these records with, such as its column types."""
        if self._is_prepared:
            return self.manifest.part_options
        return self.format.prepare(self.manifest, blocks, bool(self.clock))

    def seconds_of(self, block: bytes, stored: dict[Keys, str]) -> Callable[[], list[str]]:
        """Return a span's `seconds`. `stored` has the times that stay as they were written."""
        by_record = partial(self._seconds_by_record, block, stored)
        column = self._time_reader.timestamp_column if self._time_reader else None
        if stored or column is None:
            return by_record
        return hours.HourlySeconds(by_record, column, self._hour_start)

    def _seconds_by_record(self, block: bytes, stored: dict[Keys, str]) -> list[str]:
        if not self._time_reader:
            return []
        seconds: list[str] = []
        for piece in _pieces(block):
            batch = self.batch_of(piece)
            computed = self._time_reader.texts(batch)
            if stored:
                computed = list(map(stored.get, self._time_reader.inputs(batch), computed))
            seconds += computed
        return seconds

    def _stored_times(self, split: Split) -> dict[Keys, str]:
        """Return the times in a Parquet part that this run would compute otherwise, by timestamp.

        A timestamp with no zone was read in the zone of the run that wrote it.
        """
        if not (self._time_reader and isinstance(self.format, Parquet)):
            return {}
        differing = {}
        for batch, stored in self.format.read_with_times(split, self._time_reader.bound.wanted):
            inputs, computed = self._time_reader.inputs(batch), self._time_reader.texts(batch)
            for timestamp, old, new in zip(inputs, stored, computed, strict=True):
                if old != new:
                    differing[timestamp] = old
        return differing


class _TaskOutput:
    """The parts that one task is writing. Only one file is open at a time."""

    def __init__(self, writer: Writer, directory: str, name: str, memory: int) -> None:
        self.parts: list[Part] = []
        self._writer, self._directory, self._name, self._memory = writer, directory, name, memory
        self._fields = writer.partition_by
        self._folders = hive.Directories(directory, self._fields)
        self._spools: dict[Keys, _Spool] = {}
        self._buffers: dict[Keys, list[_Piece]] = defaultdict(list)
        self._buffered = 0
        if not self._fields:
            self._spool(())  # A task with no records still writes its part.

    def write(self, block: bytes) -> None:
        if not self._fields:
            self._spools[()].append(block)
            return
        for lines in _pieces(block):
            for keys, piece in self._writer.partitioned(lines).items():
                self._buffers[keys].append(piece)
                self._buffered += len(piece.lines) + _PIECE_OVERHEAD
            if self._buffered > min(self._memory // 8, _LARGEST_ENCODED_SPAN):
                self._flush()

    def close(self) -> None:
        self._flush()
        for keys, spool in self._spools.items():
            key = keys[0] if len(keys) == 1 else keys or None
            self.parts.append(spool.encode({})._replace(key=key))

    def _flush(self) -> None:
        while self._buffers:
            keys, pieces = self._buffers.popitem()
            if all(piece.times for piece in pieces):
                self._spool(keys).append_pieces(pieces)
            else:
                self._spool(keys).append(b"".join(piece.lines for piece in pieces))
        self._buffered = 0

    def _spool(self, keys: Keys) -> "_Spool":
        if keys not in self._spools:
            name = os.path.join(self._folders.make(keys), self._name)
            spool = _Spool(self._writer, self._directory, name, self._memory)
            if os.path.lexists(spool.target):
                raise MRError(f"{spool.name} is there already, and a part is never overwritten")
            self._spools[keys] = spool
        return self._spools[keys]


class _Spool:
    """The records of one part as TSV in a hidden file, with their time index."""

    def __init__(self, writer: Writer, directory: str, name: str, memory: int) -> None:
        self._writer, self._is_plain = writer, writer.format.name == "tsv"
        self.name = name + writer.format.suffix
        self.target = os.path.join(directory, self.name)
        folder, base = os.path.split(self.target)
        self._path = os.path.join(folder, f".{base}.spool")
        largest = max(_SMALLEST_ENCODED_SPAN, min(_LARGEST_ENCODED_SPAN, memory // 16))
        sizes = _PLAIN_SPAN_SIZES if self._is_plain else (_SMALLEST_ENCODED_SPAN, largest)
        self._index = TimeIndex(*sizes)
        self._has_marks = False
        open(self._path, "xb").close()

    def append(self, block: bytes) -> None:
        clock, batch_of = self._writer.clock, self._writer.batch_of
        self.append_pieces(_Piece(each, clock.range_of(batch_of(each))) for each in _pieces(block))

    def append_pieces(self, pieces: Iterable[_Piece]) -> None:
        """Append lines whose times have been found."""
        with open(self._path, "ab") as file:
            for lines, times in pieces:
                file.write(lines)
                self._has_marks = self._has_marks or true_text.has_marks(lines)
                self._index.add(count_lines(lines), len(lines), times)

    def encode(self, stored_times: dict[Keys, str]) -> Part:
        """Turn the spool into the part, and return the part's entry for the manifest."""
        writer, spans = self._writer, self._index.spans
        times = union(span.times for span in spans) or None
        needs = self._needed_version()
        if self._is_plain and not self._has_marks:
            options = None
            offsets = list(accumulate((span.size for span in spans), initial=0))
            os.replace(self._path, self.target)
        else:
            options = writer.options_for(self._blocks())
            to_write = (
                Span(self._stored(block), writer.seconds_of(block, stored_times))
                for block in self._blocks()
            )
            manifest = writer.manifest._replace(part_options=options)
            with open(f"{self._path}.encoded", "wb") as stream:
                offsets = writer.format.write(to_write, manifest, stream)
            os.replace(stream.name, self.target)
            os.unlink(self._path)
        # An engine can cut plain TSV anywhere, so only times make its spans worth listing.
        if self._is_plain and not any(span.times for span in spans):
            offsets = []
        listed = [
            [offset, span.records, *span.times]
            for offset, span in zip(offsets, spans, strict=False)
        ]
        records, size = sum(span.records for span in spans), os.path.getsize(self.target)
        part = Part(self.name, records, size, times, listed if len(listed) > 1 else None)
        return part._replace(options=options, escaped=self._has_marks or None, needs_version=needs)

    def _stored(self, block: bytes) -> bytes:
        """Return lines as the encoding takes them. One that is not text takes them marked."""
        if self._has_marks and self._writer.format.is_text:
            return true_text.to_stored(block)
        return block

    def _needed_version(self) -> int | None:
        """Return 3 if older readers would not get the part's values in their escaped form."""
        if not self._has_marks:
            return None
        is_text = self._writer.format.is_text
        return 3 if not is_text or any(map(true_text.needs_doubling, self._blocks())) else None

    def _blocks(self) -> Iterator[bytes]:
        """Read the spool back, as one block for each span."""
        with open(self._path, "rb") as file:
            for span in self._index.spans:
                yield file.read(span.size)


def _pieces(block: bytes) -> Iterator[bytes]:
    """Cut a large block into pieces, between lines."""
    start = 0
    while len(block) - start > 2 * _PIECE_SIZE:
        end = block.index(b"\n", start + _PIECE_SIZE) + 1
        yield block[start:end]
        start = end
    if start < len(block):
        yield block[start:]
