"""The writer's work by the hour gives what its work by the record does."""

import random
from datetime import datetime, timedelta
from pathlib import Path

import pyarrow.parquet
import pytest

from ingest.tools import mr
from mr_parts import hours, parquet_writing, time_index
from support import write


def written(directory, *options):
    mr("import", "csv", "log.csv", "-o", directory, "--parts", "parquet", *options)
    parts = sorted(Path(directory).glob("*/*.parquet"))
    tables = {part.parent.name: pyarrow.parquet.ParquetFile(part).read() for part in parts}
    return Path(directory, "_schema.json").read_text(), tables


@pytest.mark.parametrize("tz", ["UTC", "Asia/Kathmandu", "Europe/Berlin"])
@pytest.mark.parametrize(
    ("form", "field"),
    [("%Y-%m-%d %H:%M:%S", "day"), ("%Y-%m-%dT%H:%M:%S.%f-03:30", "day"), ("%FT%TZ", "hour")],
)
def test_partitions_times_and_the_index_are_the_same(form, field, tz, monkeypatch):
    chance = random.Random(1)
    # Clocks go back in Berlin on the next day.
    start = datetime(2024, 10, 26, 12)
    moments = [start + timedelta(seconds=400 * n + chance.uniform(0, 450)) for n in range(300)]
    write("log.csv", "n,timestamp\n" + "".join(f"{n},{t:{form}}\n" for n, t in enumerate(moments)))
    found = []

    def noted(block, column):
        found.append(hours.stretches_of(block, column))
        return found[-1]

    monkeypatch.setattr(time_index, "stretches_of", noted)
    by_hour = written("by-hour", "--partition-by", field, "--tz", tz)
    assert found
    assert all(found)
    monkeypatch.setattr(time_index, "stretches_of", lambda block, column: None)
    monkeypatch.setattr(parquet_writing, "_seconds_by_hour", lambda span, columns: None)
    assert by_hour == written("by-record", "--partition-by", field, "--tz", tz)


@pytest.mark.parametrize("odd", [b"", b"10:61:00", b"10:00:00 \xff"])
def test_a_block_with_an_odd_timestamp_is_not_divided(odd):
    assert hours.stretches_of(b"a\t10:00:00\tb\na\t%s\tb\n" % odd, 1) is None


@pytest.mark.parametrize(
    "odd", ["", "-", "-0", "007", "+7", "0x1f", " 7", "1.5", "-" + "9" * 15, "9" * 19, "2024-03-01"]
)
def test_an_odd_value_among_timestamps_and_integers_is_stored_the_same(odd, monkeypatch):
    rows = [f"a,{n - 9},2024-03-01 10:{n:02}:30\n" for n in range(40)]
    rows.insert(30, f"a,{odd},{odd}\n")
    write("log.csv", "key,n,timestamp\n" + "".join(rows))
    by_column = written("by-column", "--partition-by", "key")
    monkeypatch.setattr(parquet_writing, "_seconds_by_hour", lambda span, columns: None)
    monkeypatch.setattr(parquet_writing, "_plain_ints", lambda column, missing: None)
    assert by_column == written("by-value", "--partition-by", "key")
