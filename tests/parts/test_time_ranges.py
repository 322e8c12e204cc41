"""--since and --until pass over what lies outside them, and over nothing else."""

import random
from datetime import datetime, timedelta, timezone

import pytest

from mr_predefined import PickMap
from mrcore import Job
from support import rows_of, write

START = datetime(2024, 3, 1, tzinfo=timezone.utc)
TIMESTAMPS = {
    "apache": lambda t: t.astimezone(timezone(timedelta(hours=t.second % 3))).strftime(
        "%d/%b/%Y:%H:%M:%S %z"
    ),
    "iso": lambda t: t.isoformat(timespec="milliseconds"),
    "no zone": lambda t: t.strftime("%Y-%m-%d %H:%M:%S"),
    "epoch": lambda t: str(int(t.timestamp())),
}


def month(timestamp, falling, per_day=300):
    """Each day is a little over the smallest span."""
    chance = random.Random(1)
    times = (START + timedelta(n / per_day, chance.randrange(600)) for n in range(30 * per_day))
    times = list(times)[:: -1 if falling else 1]
    return write(
        "in", [("timestamp", "filler"), *((timestamp(time), "x" * 1000) for time in times)]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parts", "timestamp"),
    [("gzip", "apache"), ("parquet", "iso"), ("zstd", "no zone"), ("zstd", "epoch")],
)
def test_one_day_of_thirty_reads_little_and_misses_nothing(parts, timestamp):
    source = month(TIMESTAMPS[timestamp], falling=timestamp == "epoch")
    Job(indir=source, format="tsv", outdir="out").run(parts=parts, debug=True)
    job = Job(mapper=PickMap("timestamp"))
    for tz in ("UTC", "Pacific/Kiritimati"):
        question = {"since": "2024-03-12", "until": "2024-03-13", "tz": tz, "debug": True}
        result = job.run(indir="out", **question)
        assert rows_of(result) == rows_of(job.run(indir=source, format="tsv", **question)) != []
        assert result.records_in <= 0.15 * 9000
    assert rows_of(job.run(indir="out", workers=2, memory="8M")) == rows_of(
        job.run(indir=source, format="tsv")
    )


@pytest.mark.parametrize(
    "timestamp", ["noon", "2024-03-01T00:99:00Z", "2024-03-01T00:00:0xZ", "2024-03-01T00:00;00Z"]
)
def test_a_timestamp_that_cannot_be_read_is_still_counted(timestamp, capsys):
    rows = [("timestamp",), ("2024-03-01T00:00:00Z",), (timestamp,)]
    Job(indir=write("in", rows), format="tsv", outdir="out").run(parts="zstd", debug=True)
    assert Job(indir="out").run(since="2025-01-01", debug=True).records == []
    assert repr(timestamp) in capsys.readouterr().err


def test_a_range_beyond_the_input_is_warned_of(logs, capsys):
    Job(indir=logs, outdir="out").run(parts="zstd", debug=True)
    assert Job(indir="out").run(since="7d").records_in == 0
    assert "The input goes from 2024-03-01T" in capsys.readouterr().err
