"""Read other tools' Parquet and ORC as a dataset: describe the files, and give their cells as text.

The columns are those of all the files, with structs flattened to dotted names, and then the keys
of any Hive directories.
"""

import contextlib
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, time
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from mr_parts import hive
from mr_parts.parquet_schema import READ_OPTIONS
from mrcore import MRError, decode, printable
from mrcore.model import true_text
from mrcore.model.derived import TIME
from mrcore.seams import Batch, Manifest, Part, Split, Task

_ROWS_PER_BATCH = 8192
_FOOTERS_AT_ONCE = 8
# A column of one of these names is a record's time, whatever other timestamps the table has.
_TIME_NAMES = (TIME, "dt_tm", "timestamp", "@timestamp", "time", "ts")
# Text with none of these needs no escaping or decoding.
_SPECIAL_BYTE = r"[^ -~]|\\"
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# The name that a manifest has for each kind of type.
_TYPE_NAMES = {
    pa.types.is_boolean: "bool",
    pa.types.is_integer: "int",
    pa.types.is_floating: "float",
    pa.types.is_decimal: "number",
    pa.types.is_date: "date",
    pa.types.is_nested: "json",
}


class _Footer(NamedTuple):
    """What a file says of itself."""

    # The type of each flattened column.
    types: dict[str, Any]
    rows: int | None
    # The rows of each row group, where those can be read alone.
    groups: Sequence[int] = ()
    # For each timestamp column that has statistics, the first and last second of each row group.
    times: dict[str, list[tuple[int, ...]]] = {}


class _ParquetFile:
    """An open Parquet file."""

    def __init__(self, stream: Any) -> None:
        # Spark's INT96 timestamps may lie outside the years that nanoseconds can count.
        self._file = pyarrow.parquet.ParquetFile(
            stream, coerce_int96_timestamp_unit="us", **READ_OPTIONS
        )
        self.schema = self._file.schema_arrow
        metadata = self._file.metadata
        self._groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]

    def footer(self) -> _Footer:
        types = _flat_types(self.schema)
        times = {}
        for position, column in enumerate(self._file.schema):
            kind = types.get(column.path)
            # Without a zone, the instant depends on the reader's options.
            if kind and pa.types.is_timestamp(kind) and kind.tz and column.physical_type == "INT64":
                times[column.path] = [_seconds(g.column(position), column) for g in self._groups]
        rows = [group.num_rows for group in self._groups]
        return _Footer(types, sum(rows), rows, times)

    def batches(self, split: Split, columns: Sequence[str]) -> Iterator[tuple[int, Any]]:
        """Yield the rows of the split's row groups, each batch with the number of its first."""
        first = 1
        for number, start in enumerate(_group_starts(split, len(self._groups))):
            if not split.start <= start < (split.end or split.file.size):
                first += self._groups[number].num_rows
                continue
            for rows in self._file.iter_batches(_ROWS_PER_BATCH, [number], columns, False):
                yield first, rows
                first += len(rows)


class _OrcFile:
    """An open ORC file. pyarrow does not tell the rows of a stripe, so one task reads them all."""

    def __init__(self, stream: Any) -> None:
        import pyarrow.orc

        self._file = pyarrow.orc.ORCFile(stream)
        self.schema = self._file.schema

    def footer(self) -> _Footer:
        return _Footer(_flat_types(self.schema), self._file.nrows)

    def batches(self, split: Split, columns: Sequence[str]) -> Iterator[tuple[int, Any]]:
        """Yield all the rows, each batch with the number of its first."""
        positions = [
            position
            for position, name in enumerate(self.schema.names)
            if any(f"{column}.".startswith(f"{name}.") for column in columns)
        ]
        first = 1
        for number in range(self._file.nstripes):
            stripe = self._file.read_stripe(
                number, [self.schema.names[p] for p in positions or [0]]
            )
            for start in range(0, len(stripe), _ROWS_PER_BATCH):
                yield first + start, stripe.slice(start, _ROWS_PER_BATCH)
            first += len(stripe)


_FILE_CLASSES: dict[str, type[_ParquetFile | _OrcFile]] = {
    "external-parquet": _ParquetFile,
    "external-orc": _OrcFile,
}


@contextlib.contextmanager
def _opened(split: Split, format_name: str) -> Iterator[_ParquetFile | _OrcFile]:
    with split.open_seekable() as stream:
        try:
            yield _FILE_CLASSES[format_name](stream)
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            kind = format_name.removeprefix("external-")
            raise MRError(
                f"cannot read the {kind} file {printable(split.label)}: {error}"
            ) from None


# Describing a table


def describe(splits: Sequence[Split], format_name: str) -> list[Split]:
    """Return the splits of a table's files, with one manifest and each file's entry."""

    def footer_of(split: Split) -> _Footer:
        with _opened(split, format_name) as file:
            return file.footer()

    with ThreadPoolExecutor(_FOOTERS_AT_ONCE) as pool:
        footers = list(pool.map(footer_of, splits))
    types: dict[str, list[Any]] = {}
    for footer in footers:
        for name, kind in footer.types.items():
            types.setdefault(name, []).append(kind)
    keys = [key for key in hive.key_names(s.file.path for s in splits) if key not in types]
    if not types:
        raise MRError(f"{printable(splits[0].label)} is a table with no columns")
    time_column = _time_column({name: kinds[0] for name, kinds in types.items()})
    sparse = [name for name, kinds in types.items() if len(kinds) < len(footers)]
    manifest = Manifest(
        (*types, *keys),
        _importer(time_column, sparse),
        part_format=format_name,
        partition=[{"field": key, "options": []} for key in keys] or None,
        types=_declared_types(types),
    )
    described = []
    for split, footer in zip(splits, footers, strict=True):
        values = hive.keys_of(split.file.path)
        times = footer.times.get(time_column or "") or [()] * len(footer.groups)
        starts = _group_starts(split, len(footer.groups))
        spans = [(s, rows, *t) for s, rows, t in zip(starts, footer.groups, times, strict=True)]
        whole = (min(map(min, times)), max(map(max, times))) if times and all(times) else None
        key = tuple(values.get(name, "") for name in keys) or None
        part = Part(split.label, footer.rows, split.file.size, whole, spans or None, key)
        described.append(attrs.evolve(split, manifest=manifest, part=part, records=footer.rows))
    return described


def _importer(time_column: str | None, sparse: list[str]) -> dict[str, Any] | None:
    """Return the importer of any plain table, which names its time and the columns that vary."""
    # Files that lack a column of a usual name may have their time under another.
    if time_column and time_column in sparse and time_column.lower() in _TIME_NAMES:
        time_column = None
    if not (time_column or sparse):
        return None
    options = {"time_field": time_column} if time_column else {}
    return {"name": "csv", "options": options, "sparse": sparse}


def _flat_types(fields: Any, prefix: str = "") -> dict[str, Any]:
    """Return the type of each column, with the members of structs as columns of their own."""
    types: dict[str, Any] = {}
    for field in fields:
        name = prefix + field.name
        is_struct = pa.types.is_struct(field.type)
        columns = _flat_types(field.type, f"{name}.") if is_struct else {name: field.type}
        if repeated := types.keys() & columns.keys():
            raise ValueError(f"it has two columns named {min(repeated)!r}")
        types.update(columns)
    return types


def _declared_types(types: dict[str, list[Any]]) -> dict[str, str]:
    """Return the manifest's name for the type of each column on which all the files agree."""
    declared = {}
    for column, kinds in types.items():
        for fits, name in _TYPE_NAMES.items():
            if all(map(fits, kinds)):
                declared[column] = name
        if all(pa.types.is_string(kind) or pa.types.is_large_string(kind) for kind in kinds):
            declared[column] = "str"
    return declared


def _time_column(types: dict[str, Any]) -> str | None:
    """Return the timestamp or date column that gives a record's time, if there is one."""
    timestamps = [name for name, kind in types.items() if pa.types.is_timestamp(kind)]
    dates = [name for name, kind in types.items() if pa.types.is_date(kind)]
    for usual in _TIME_NAMES:
        for name in types:
            if name.lower() == usual:
                # Text or a number there is read as in any other input.
                return name if name in timestamps + dates else None
    return next(iter(timestamps + dates), None)


def _seconds(chunk: Any, column: Any) -> tuple[int, ...]:
    """Return the first and last second of a column chunk, or nothing if they are not known."""
    statistics = chunk.statistics
    unit = json.loads(column.logical_type.to_json()).get("timeUnit")
    per_second = {"milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}.get(unit)
    if not (per_second and statistics and statistics.has_min_max) or statistics.null_count != 0:
        return ()
    return statistics.min_raw // per_second, statistics.max_raw // per_second


def _group_starts(split: Split, groups: int) -> list[int]:
    """Give each row group an equal share of the file, by whose start a split can name it."""
    return [split.file.size * number // groups for number in range(groups)]


# Reading


class _Rows(Batch):
    """Rows whose Python texts are made only if they are asked for."""

    def __init__(self, file: str, first: int, texts: dict[int, Any]) -> None:
        """Take each column as an array of strings or, where pyarrow cannot hold it, as a list."""
        self.file, self.first, self._texts = file, first, texts

    @cached_property
    def _columns(self) -> dict[int, list[str]]:  # type: ignore[override]
        return {
            position: texts if isinstance(texts, list) else texts.to_pylist()
            for position, texts in self._texts.items()
        }

    def arrays(self) -> list[Any] | None:
        """Return each column as an array of its texts in valid UTF-8, if they can be had so."""
        if any(isinstance(texts, list) for texts in self._texts.values()):
            return None
        return [texts.view(pa.binary()) for texts in self._texts.values()]


def read(split: Split, wanted: Sequence[int], task: Task) -> Iterator[Batch]:
    """Yield the wanted columns of a split as text. A column that its file lacks is empty."""
    manifest, part = split.manifest, split.part
    assert manifest is not None
    assert part is not None
    names = {position: manifest.columns[position] for position in wanted}
    fields = [level["field"] for level in manifest.partition_levels]
    keys = dict(zip(fields, part.keys, strict=True))
    with _opened(split, manifest.part_format) as file:
        stored = [name for name in _flat_types(file.schema) if name in names.values()]
        for first, rows in file.batches(split, stored):
            arrays = _flat_arrays(rows.schema, rows.columns)
            texts = {name: _texts(arrays[name]) for name in stored}
            columns = {
                position: texts[name]
                if name in texts
                else _repeat(true_text.mark(keys.get(name, "")), len(rows))
                for position, name in names.items()
            }
            yield _Rows(split.label, first, columns)
    task.advance(split.size)


def _flat_arrays(fields: Any, arrays: Sequence[Any], prefix: str = "") -> dict[str, Any]:
    columns = {}
    for field, array in zip(fields, arrays, strict=True):
        if pa.types.is_struct(field.type):
            columns.update(_flat_arrays(field.type, array.flatten(), f"{prefix}{field.name}."))
        else:
            columns[prefix + field.name] = array
    return columns


def _repeat(text: str, count: int) -> Any:
    return pa.repeat(text, count) if text.isascii() else [text] * count


def _texts(array: Any) -> Any:
    """Return a column's values as text, with nulls empty."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    kind = array.type
    if pa.types.is_timestamp(kind):
        return _timestamp_texts(array).fill_null("")
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        texts = array.cast(pa.string()).fill_null("")
        if not pc.any(pc.match_substring_regex(texts.view(pa.binary()), _SPECIAL_BYTE)).as_py():
            return texts
        # Writers do not all check that their strings are UTF-8.
        return [true_text.mark(decode(value)) for value in texts.view(pa.binary()).to_pylist()]
    if pa.types.is_primitive(kind) and not pa.types.is_duration(kind):
        return array.cast(pa.string()).fill_null("")
    if pa.types.is_duration(kind):
        counts = array.cast(pa.int64()).to_pylist()
        return ["" if n is None else f"{Decimal(n) / _PER_SECOND[kind.unit]:f}" for n in counts]
    values = (_as_json(value, kind) for value in array.to_pylist())
    return [true_text.mark(_json_text(value)) for value in values]


def _timestamp_texts(array: Any) -> Any:
    """Return ISO 8601 texts: in UTC if the column has a zone, and with no fraction that is zero."""
    texts = array.cast(pa.timestamp(array.type.unit)).cast(pa.string())
    texts = pc.replace_substring(texts, " ", "T")
    texts = pc.replace_substring_regex(texts, r"\.0+$", "")
    return pc.binary_join_element_wise(texts, "Z", "") if array.type.tz else texts


def _json_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _as_json(value: Any, kind: Any) -> Any:
    """Return a value of this Arrow type in the types that JSON has."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if pa.types.is_map(kind):
        return {
            _json_text(_as_json(key, kind.key_type)): _as_json(item, kind.item_type)
            for key, item in value
        }
    if pa.types.is_struct(kind):
        return {field.name: _as_json(value[field.name], field.type) for field in kind}
    if isinstance(value, list):
        return [_as_json(item, kind.value_type) for item in value]
    if isinstance(value, bytes):
        return decode(value)
    if isinstance(value, date | time):
        return value.isoformat()
    return f"{value:f}" if isinstance(value, Decimal) else str(value)
