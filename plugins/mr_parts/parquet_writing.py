"""Write texts as Parquet: a dataset's part, or an exported file.

Arrays are built from buffers here, since `pyarrow.array` imports pandas wherever that is installed.
"""

import contextlib
import json
import re
import tempfile
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from functools import partial
from itertools import accumulate
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from mr_parts.hours import HourlySeconds
from mr_parts.parquet_columns import (
    ColumnFormat,
    ColumnStats,
    file_names,
    formats_of,
    key_positions,
)
from mr_parts.parquet_schema import TIME_TYPE, arrow_type, offsets_of, schema_of, values_of
from mrcore import MISSING, decode, encode, format_number
from mrcore.model import true_text, wire
from mrcore.model.column_types import ColumnProfile
from mrcore.model.timestamps import find_clock, seconds_into_hour
from mrcore.seams import Manifest, Span

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
# The text of an exported row group. A few are in memory at once.
_GROUP_BYTES = 8 << 20
_THREADS = 2
# The distinct values of a column become Python objects this many at a time.
_VALUES_AT_ONCE = 16_384
_VALUES_SAMPLED = 20
# A time is stored only if its seconds have at most 11 digits.
_SECONDS_LIMIT = 10**11 - 1

# The first block that `stats_of` split, and its columns, which are the next to be written.
_first_split: list[tuple[bytes, list[Any]]] = []


def stats_of(manifest: Manifest, blocks: Iterable[bytes]) -> list[ColumnStats]:
    """Read blocks of TSV, and return what each column holds."""
    stats = [ColumnStats(manifest.types.get(name)) for name in manifest.columns]
    # The files lack the partition fields, so those need no type.
    undecided = [i for i in range(len(stats)) if i not in key_positions(manifest)]
    _first_split.clear()
    first: list[tuple[bytes, list[Any]]] = []
    for block in blocks:
        # Most columns are known to be text after the first block.
        undecided = [i for i in undecided if stats[i].profile.fitting]
        if not undecided:
            break
        columns = _columns(block, len(stats))
        first = first or [(block, columns)]
        for position in undecided:
            _count_into(stats[position], columns[position])
    _first_split.extend(first)
    return stats


def _count_into(stats: ColumnStats, column: Any) -> None:
    # A few values show most columns to be text, which spares counting the rest.
    stats.profile.add([decode(cell) for cell in column[:_VALUES_SAMPLED].to_pylist()])
    if not stats.profile.fitting:
        return
    ints = _plain_ints(column, MISSING)
    if ints is not None:
        # The least and the greatest have the most digits, so they fit no type that others do not.
        ends = [str(end) for end in pc.min_max(ints).as_py().values() if end is not None]
        stats.add(dict.fromkeys(ends, 1))
        column = column.filter(ints.is_null())
    counted = column.value_counts()
    for start in range(0, len(counted), _VALUES_AT_ONCE):
        if stats.profile.fitting:
            values, counts = counted[start : start + _VALUES_AT_ONCE].flatten()
            texts = _decoded(values.to_pylist())
            stats.add(dict(zip(texts, counts.to_pylist(), strict=True)))


def _plain_ints(column: Any, missing: Iterable[str]) -> Any:
    """Return a column of bytes as integers and nulls, or None if that would lose some text."""
    is_missing = pc.is_in(column, _binary([text.encode() for text in missing]))
    texts = _without(column.view(pa.string()), is_missing)
    try:
        # A cast that fails is slow, so a few values go first.
        texts[:_VALUES_SAMPLED].cast(pa.int64())
        ints = texts.cast(pa.int64())
    except (pa.ArrowInvalid, UnicodeError):
        return None
    return ints if ints.cast(pa.string()).equals(texts) else None


def write_part(spans: Iterable[Span], manifest: Manifest, stream: BinaryIO) -> list[int]:
    """Write a row group for each span, and return the byte at which each starts."""
    options = manifest.part_options or {}
    formats = formats_of(options)
    stored = [i for i in range(len(formats)) if i not in key_positions(manifest)]
    *names, time, exact = file_names(manifest, options)
    schema = schema_of(manifest)
    metadata: list[Any] = []
    with pyarrow.parquet.ParquetWriter(
        pa.PythonFile(stream, "w"),
        schema,
        compression="zstd",
        compression_level=3,
        use_dictionary=[*(names[i] for i in stored), exact],
        column_encoding={time: "DELTA_BINARY_PACKED"} if options["time"] else None,
        dictionary_pagesize_limit=8 << 20,
        write_page_checksum=True,
        metadata_collector=metadata,
    ) as writer:
        for span in spans:
            arrays, patches = [], []
            columns = _columns(span.block, len(formats))
            for position in stored:
                values, patch = _typed_exactly(columns[position], formats[position], position)
                arrays.append(values)
                if patch is not None:
                    patches.append(patch)
            rows = len(columns[0])
            if options["time"]:
                seconds = _seconds_by_hour(span, columns)
                if seconds is None:
                    seconds = _whole_seconds(span.seconds())
                arrays.append(seconds.view(pa.timestamp("s", "UTC")).cast(TIME_TYPE))
            arrays.append(_joined(patches, rows))
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema), row_group_size=rows)
    return offsets_of(metadata[0])


def write_file(
    names: Sequence[str], blocks: Iterable[bytes], types: Mapping[str, str], stream: BinaryIO
) -> None:
    """Write blocks of marked TSV as a file for other tools, where missing text is null too.

    A column's type depends on all its values, so they wait in a temporary file.
    """
    profiles = [ColumnProfile(types.get(name)) for name in names]
    as_bytes = pa.schema((str(position), pa.binary()) for position in range(len(names)))
    split = partial(_columns, width=len(names))
    _first_split.clear()  # Or two threads might both try to take it.
    with tempfile.TemporaryFile() as spool:
        with pa.ipc.new_stream(spool, as_bytes) as spooling:
            for columns in _ahead(split, _row_groups(blocks)):
                spooling.write_batch(pa.RecordBatch.from_arrays(columns, schema=as_bytes))
                for profile, column in zip(profiles, columns, strict=True):
                    _add_distinct(profile, column)

        formats = [ColumnFormat(p.storage_type, "", [p.whole_digits, p.scale]) for p in profiles]
        schema = pa.schema(zip(map(_unicode, names), map(arrow_type, formats), strict=True))

        def table_of(group: Any) -> Any:
            arrays = list(map(_exported, group.columns, profiles, formats))
            return pa.Table.from_arrays(arrays, schema=schema)

        spool.seek(0)
        with pyarrow.parquet.ParquetWriter(stream, schema) as writer:
            for table in _ahead(table_of, pa.ipc.open_stream(spool)):
                writer.write_table(table)


def _ahead(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Do as `map`, with a few items begun in threads. pyarrow lets others run while it works."""
    with ThreadPoolExecutor(_THREADS) as pool:
        started: deque[Future[Any]] = deque()
        for item in items:
            started.append(pool.submit(function, item))
            if len(started) > _THREADS:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


def _add_distinct(profile: ColumnProfile, column: Any) -> None:
    # The first few values mostly show that a column is text, and the others need no hashing.
    for values in (column[:10], column):
        if profile.fitting:
            profile.add([true_text.unmark(decode(cell)) for cell in values.unique().to_pylist()])


def _exported(column: Any, profile: ColumnProfile, format: ColumnFormat) -> Any:
    """Return a column of bytes as one of an exported file."""
    is_missing = pc.is_in(column, _binary([text.encode() for text in MISSING]))
    if profile.kind == "int" and format.type == "int":
        return _without(column.view(pa.string()), is_missing).cast(pa.int64())
    if profile.kind == "text" and not true_text.has_marks(column.buffers()[2].to_pybytes()):
        with contextlib.suppress(pa.ArrowInvalid):  # Some bytes may not be UTF-8.
            return _without(column.cast(pa.string()), is_missing)
    encoded = column.dictionary_encode()
    texts = [true_text.unmark(decode(cell)) for cell in encoded.dictionary.to_pylist()]
    distinct = [None if text in MISSING else text for text in texts]
    if profile.kind == "json":
        distinct = [text and _spaced_json(text) for text in distinct]
    elif profile.kind == "number" and format.type == "text":
        distinct = [text and format_number(Decimal(text)) for text in distinct]
    return _typed(distinct, format).take(encoded.indices)


def _without(texts: Any, is_missing: Any) -> Any:
    """Return strings with nulls in place of the missing ones. The texts are not copied."""
    _, offsets, data = texts.buffers()
    present = pc.invert(is_missing).buffers()[1]
    return pa.Array.from_buffers(pa.string(), len(texts), [present, offsets, data])


def _spaced_json(text: str) -> str | None:
    value = json.loads(text)
    return None if value is None else json.dumps(value, ensure_ascii=False)


def _row_groups(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Join blocks into the lines of each row group. Where the blocks were cut does not matter."""
    group: list[bytes] = []
    size = 0
    for block in blocks:
        # A plain TSV file may have a CR within a line, where pyarrow would end the line.
        block = block.replace(b"\r", encode(true_text.mark("\r")))
        while end := block.find(b"\n", max(0, _GROUP_BYTES - size)) + 1:
            yield b"".join([*group, block[:end]])
            group, size, block = [], 0, block[end:]
        group.append(block)
        size += len(block)
    if size:
        yield b"".join(group)


def _columns(block: bytes, width: int) -> list[Any]:
    """Split a block of TSV into arrays of bytes."""
    if _first_split:
        earlier, columns = _first_split.pop()
        if earlier == block:
            return columns
        del earlier, columns
    names = [str(position) for position in range(width)]
    # The reader drops one BOM, which must not be a record's.
    if block.startswith(wire.BOM):
        block = wire.BOM + block
    # The reader has its own thread, which must hold no Python object: see `READ_OPTIONS`.
    copy = pa.BufferOutputStream()
    copy.write(block)
    table = pyarrow.csv.read_csv(
        pa.BufferReader(copy.getvalue()),
        pyarrow.csv.ReadOptions(column_names=names, block_size=len(block) + 2, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
    )
    return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]


def _typed_exactly(column: Any, format: ColumnFormat, position: int) -> tuple[Any, Any]:
    """Return a column of bytes in its type, and its share of `EXACT` if that loses some text."""
    if format.type == "text" and not true_text.has_marks(column.buffers()[2].to_pybytes()):
        try:
            return column.cast(pa.string()), None
        except pa.ArrowInvalid:
            pass  # Some bytes are not UTF-8.
    ints = _plain_ints(column, [format.missing]) if format.type == "int" else None
    if ints is not None:
        return ints, None
    encoded = column.dictionary_encode()
    values, patches = [], []
    for start in range(0, len(encoded.dictionary), _VALUES_AT_ONCE):
        cells = encoded.dictionary[start : start + _VALUES_AT_ONCE].to_pylist()
        texts = list(map(true_text.unmark, _decoded(cells)))
        nulls = () if format.type == "text" else MISSING
        values.append(_typed([None if text in nulls else text for text in texts], format))
        read_back = map(format.text, values_of(values[-1]))
        lost = [
            None if again == text else b"%d\t%s" % (position, cell)
            for again, text, cell in zip(read_back, texts, cells, strict=True)
        ]
        patches.append(_binary(lost))
    patch = pa.concat_arrays(patches)
    return (
        pa.concat_arrays(values).take(encoded.indices),
        patch.take(encoded.indices) if patch.null_count < len(patch) else None,
    )


def _decoded(cells: list[bytes]) -> list[str]:
    return decode(b"\n".join(cells)).split("\n") if cells else []


def _joined(patches: Sequence[Any], rows: int) -> Any:
    """Return the column `EXACT`, from the shares of the columns."""
    if len(patches) <= 1:
        return patches[0] if patches else pa.nulls(rows, pa.binary())
    tab = _binary([b"\t"])[0]
    joined = patches[0]
    for patch in patches[1:]:
        joined = pc.coalesce(pc.binary_join_element_wise(joined, patch, tab), joined, patch)
    return joined


def _typed(texts: Sequence[str | None], format: ColumnFormat) -> Any:
    """Return an array of that format's type. Every text must be one of its values."""
    type = arrow_type(format)
    if format.type == "text":
        texts = [text and _unicode(text) for text in texts]
    elif format.type == "decimal":
        texts = [text and format_number(Decimal(text)) for text in texts]
    elif format.type in ("datetime", "instant"):
        microseconds = [text and _microseconds(text) for text in texts]
        return _strings(microseconds).cast(pa.int64()).view(type)
    return _strings(texts).cast(type)


def _microseconds(text: str) -> str:
    """Return a timestamp as microseconds since the epoch. One with no zone is taken for UTC."""
    moment = datetime.fromisoformat(text)
    moment = moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)
    return str((moment - _EPOCH) // timedelta(microseconds=1))


def _seconds_by_hour(span: Span, columns: Sequence[Any]) -> Any:
    """Return a span's times by parsing only each distinct hour, or None if some is irregular."""
    hourly = span.seconds
    if not isinstance(hourly, HourlySeconds):
        return None
    column = columns[hourly.column]
    clock = find_clock(decode(column[0].as_py()))
    if clock is None:
        return None
    zero = clock.text("00:00", "0")
    digits = "[0-5][0-9]:[0-5][0-9]" + re.escape(zero[5:]).replace("0", "[0-9]")
    shape = rf"\A[ -~]{{{clock.start}}}{digits}[ -~]*\z"
    if pc.match_substring_regex(column, shape).false_count:
        return None
    hours = pc.binary_replace_slice(column, clock.start, clock.end, zero).dictionary_encode()
    starts = [hourly.hour_start(decode(hour), clock) for hour in hours.dictionary.to_pylist()]
    if any(start is None or abs(start) + 3600 > _SECONDS_LIMIT for start in starts):
        return None
    clocks = pc.binary_slice(column, clock.start, clock.seconds_end).dictionary_encode()
    minutes_and_seconds = _decoded(clocks.dictionary.to_pylist())
    offsets = map(seconds_into_hour().__getitem__, minutes_and_seconds)
    return pc.add(_integers(starts).take(hours.indices), _integers(offsets).take(clocks.indices))


def _integers(values: Iterable[Any]) -> Any:
    held = array("q", values)
    return pa.Array.from_buffers(pa.int64(), len(held), [None, pa.py_buffer(held)])


def _whole_seconds(seconds: list[str]) -> Any:
    """Return times as integers, with a null for each that is not known."""
    offsets = array("i", accumulate(map(len, seconds), initial=0))
    data = "".join(seconds).encode("ascii", "replace")
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    texts = pa.Array.from_buffers(pa.string(), len(seconds), buffers)
    is_whole = pc.match_substring_regex(texts, "^-?[0-9]{1,11}$")
    return pc.if_else(is_whole, texts, pa.nulls(len(texts), pa.string())).cast(pa.int64())


def _strings(texts: Sequence[str | None]) -> Any:
    return _binary([None if text is None else text.encode() for text in texts]).view(pa.string())


def _binary(cells: Sequence[bytes | None]) -> Any:
    """Return an array of bytes, with a null for each None."""
    filled = [cell or b"" for cell in cells]
    offsets = array("i", accumulate(map(len, filled), initial=0))
    present = pa.py_buffer(bytes([cell is not None for cell in cells]))
    bitmap = pa.Array.from_buffers(pa.uint8(), len(cells), [None, present]).cast(pa.bool_())
    buffers = [bitmap.buffers()[1], pa.py_buffer(offsets), pa.py_buffer(b"".join(filled))]
    return pa.Array.from_buffers(pa.binary(), len(cells), buffers)


def _unicode(text: str) -> str:
    r"""Return a text as valid UTF-8, as Parquet requires: any other byte becomes `\xff`."""
    return text if text.isascii() else encode(text).decode("utf-8", "backslashreplace")
