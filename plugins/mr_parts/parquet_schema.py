"""What the writer and the reader of Parquet parts share: Arrow's types, and a file's layout."""

from datetime import timezone
from typing import Any

import pyarrow as pa

from mr_parts.parquet_columns import ColumnFormat, file_names, formats_of, key_positions
from mrcore.model.column_types import DECIMAL_DIGITS
from mrcore.seams import Manifest

TIME_TYPE = pa.timestamp("ms", "UTC")
# Check the pages, and read only in the calling thread: a thread of pyarrow's that still holds a
# Python object at exit makes the process abort.
READ_OPTIONS = {"pre_buffer": False, "page_checksum_verification": True}
_ARROW_TYPES = {
    "text": pa.string(),
    "bool": pa.bool_(),
    "int": pa.int64(),
    "float": pa.float64(),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "instant": pa.timestamp("us", "UTC"),
}


def arrow_type(format: ColumnFormat) -> Any:
    if format.type == "decimal":
        return pa.decimal128(DECIMAL_DIGITS, format.style[1])
    return _ARROW_TYPES[format.type]


def schema_of(manifest: Manifest) -> Any:
    """Return the schema of a dataset's parts: the stored columns, perhaps the time, and `EXACT`."""
    options, left_out = manifest.part_options or {}, key_positions(manifest)
    *names, time, exact = file_names(manifest, options)
    formats = enumerate(formats_of(options))
    fields = [(names[i], arrow_type(format)) for i, format in formats if i not in left_out]
    if options["time"]:
        fields.append((time, TIME_TYPE))
    return pa.schema([*fields, (exact, pa.binary())])


def offsets_of(metadata: Any) -> list[int]:
    """Return the byte at which each row group starts. For the first, that is the file's start."""
    firsts = (metadata.row_group(n).column(0) for n in range(1, metadata.num_row_groups))
    later = [column.dictionary_page_offset or column.data_page_offset for column in firsts]
    return [0, *later][: metadata.num_row_groups]


def values_of(array: Any) -> list[Any]:
    """Return an array's values. pyarrow would import pandas to give timestamps their zone."""
    if not (pa.types.is_timestamp(array.type) and array.type.tz):
        return list(array.to_pylist())
    moments = array.view(pa.timestamp(array.type.unit)).to_pylist()
    return [moment and moment.replace(tzinfo=timezone.utc) for moment in moments]
