"""Write TSV as Parquet."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from mr_parts.parquet import EXACT, Spelling, key_positions, offsets_of, spellings_of
from mrcore import MISSING, decode, encode, unique_names
from mrcore.seams import Manifest, Span

# A leading zero makes text, as in a postcode. So do more digits than the type can hold.
_PATTERNS = {
    "int": r"^(?:0|-?[1-9][0-9]{0,17})$",
    "float": r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,20})?(?:e[+-][0-9]{1,2})?$",
}
_TYPES = {"text": pa.string(), "int": pa.int64(), "float": pa.float64()}
_MISSING = pa.array([text.encode() for text in MISSING], pa.binary())


def _columns(block: bytes, width: int) -> list[Any]:
    """Each as bytes. The line put first keeps the reader from taking a record's BOM for its own."""
    names = list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(b"\n" + block),
        pyarrow.csv.ReadOptions(skip_rows=1, column_names=names, block_size=len(block) + 2),
        pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
    )
    return [column.combine_chunks() for column in table.columns]


def options_for(manifest: Manifest, blocks: Iterable[bytes], timed: bool) -> dict[str, Any]:
    """A column is of numbers if all its values are. The types of earlier parts stay if they fit."""
    width = len(manifest.columns)
    declared = [manifest.types.get(name) for name in manifest.columns]
    fitting = [[] if kind in ("str", "json") else list(_PATTERNS) for kind in declared]
    missing, decimals = ([Counter[Any]() for _ in range(width)] for _ in range(2))
    for block in blocks:
        for i, column in enumerate(_columns(block, width)):
            if not fitting[i]:
                continue
            absent = pc.is_in(column, _MISSING)
            missing[i].update(
                {
                    v["values"].as_py(): v["counts"].as_py()
                    for v in column.filter(absent).value_counts()
                }
            )
            present = column.filter(pc.invert(absent)).unique()
            fitting[i] = [
                k
                for k in fitting[i]
                if pc.all(pc.match_substring_regex(present, _PATTERNS[k]), min_count=0).as_py()
            ]
            decimals[i].update(len(text.partition(b".")[2]) for text in present[:1000].to_pylist())
    if manifest.part_options and all(
        spelling.type in ("text", *kinds)
        for spelling, kinds in zip(spellings_of(manifest), fitting, strict=True)
    ):
        return manifest.part_options
    columns = [
        Spelling(
            kinds[0],
            decode(max(nulls, key=nulls.__getitem__, default=b"")),
            next(iter(places)) if len(places) == 1 else None,
        )
        if kinds and places
        else Spelling()
        for kinds, nulls, places in zip(fitting, missing, decimals, strict=True)
    ]
    return {"columns": columns, "time": timed}


def write(spans: Iterable[Span], manifest: Manifest, stream: BinaryIO) -> list[int]:
    spellings, left_out = spellings_of(manifest), key_positions(manifest)
    timed = (manifest.part_options or {})["time"]
    key = [k["field"] for k in manifest.partition_levels if k["field"] not in manifest.columns]
    spelt = [encode(name).decode(errors="backslashreplace") for name in manifest.columns]
    *names, time, exact = unique_names([*spelt, *key, "time", EXACT])
    fields = [(names[i], _TYPES[s.type]) for i, s in enumerate(spellings) if i not in left_out]
    schema = pa.schema(
        [*fields, *[(time, pa.timestamp("ms", "UTC"))] * timed, (exact, pa.binary())]
    )
    collected: list[Any] = []
    with pyarrow.parquet.ParquetWriter(
        pa.PythonFile(stream, "w"),
        schema,
        compression="zstd",
        compression_level=6,
        use_dictionary=[name for name, _ in fields] + [exact],
        column_encoding={time: "DELTA_BINARY_PACKED"} if timed else None,
        dictionary_pagesize_limit=8 << 20,
        write_page_checksum=True,
        metadata_collector=collected,
    ) as writer:
        for span in spans:
            columns = _columns(span.block, len(spellings))
            inexact: dict[int, list[bytes]] = defaultdict(list)
            arrays = [
                _typed(columns[i], s, i, inexact)
                for i, s in enumerate(spellings)
                if i not in left_out
            ]
            arrays += [_timestamps(span.seconds())] if timed else []
            rows = range(len(columns[0]))
            patches = (
                [b"\t".join(inexact[row]) if row in inexact else None for row in rows]
                if inexact
                else None
            )
            arrays.append(
                pa.array(patches, pa.binary()) if patches else pa.nulls(len(rows), pa.binary())
            )
            writer.write_table(pa.table(arrays, schema=schema), row_group_size=len(rows))
    return offsets_of(collected[0])


def _typed(column: Any, spelling: Spelling, position: int, inexact: dict[int, list[bytes]]) -> Any:
    """The column in its type. The cells whose text that loses are added to `inexact`, by row."""
    if spelling.type == "text":
        try:
            return column.cast(pa.string())
        except pa.ArrowInvalid:
            pass  # Some bytes are not UTF-8.
    encoded = column.dictionary_encode()
    cells = encoded.dictionary
    if spelling.type == "text":
        values = pa.array(
            [cell.decode(errors="backslashreplace") for cell in cells.to_pylist()], pa.string()
        )
    else:
        numbers = pc.if_else(pc.match_substring_regex(cells, _PATTERNS[spelling.type]), cells, None)
        values = numbers.cast(pa.string()).cast(_TYPES[spelling.type])
    pairs = zip(values.to_pylist(), cells.to_pylist(), strict=True)
    lost = pa.array([encode(spelling.text(value)) != cell for value, cell in pairs], pa.bool_())
    rows = pc.indices_nonzero(lost.take(encoded.indices))
    for row, cell in zip(rows.to_pylist(), column.take(rows).to_pylist(), strict=True):
        inexact[row].append(b"%d\t%s" % (position, cell))
    return values.take(encoded.indices)


def _timestamps(seconds: list[str]) -> Any:
    texts = pa.array(seconds, pa.string())
    whole = pc.if_else(pc.match_substring_regex(texts, r"^-?[0-9]{1,11}$"), texts, None)
    return pc.multiply(whole.cast(pa.int64()), 1000).cast(pa.timestamp("ms", "UTC"))
