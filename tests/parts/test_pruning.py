"""Pruning changes how much is read, and never the answer."""

import json
import random
from datetime import datetime, timezone
from pathlib import Path
from types import SimpleNamespace

import pytest

from mr_parts.time_index import starts_span, union
from mr_predefined import AggregateReduce, Count, PickMap
from mrcore import Condition, Derived, Job, open_dataset, time_zone
from mrcore.registry.loading import CORE, Registry
from support import write

# On this day clocks go forward in New York.
START = int(datetime(2024, 3, 10, tzinfo=timezone.utc).timestamp())
ZONES = ["UTC", "+14:00", "-12:00", "Asia/Kathmandu", "America/New_York"]
HOUR = 3600


def written_in(zone, pattern):
    return lambda second: datetime.fromtimestamp(second, time_zone(zone)).strftime(pattern)


TIMESTAMPS = {
    "epoch": str,
    "iso": written_in("UTC", "%Y-%m-%dT%H:%M:%S.000Z"),
    "apache": written_in("Asia/Kolkata", "%d/%b/%Y:%H:%M:%S %z"),
    "no zone": written_in("UTC", "%Y-%m-%d %H:%M:%S"),
}
LAYOUTS = [
    ("tsv", ["kind"]),
    ("tsv", ["day", "kind"]),
    ("gzip", []),
    ("zstd", ["day"]),
    ("parquet", []),
    ("parquet", ["kind", "day"]),
]


@pytest.fixture(autouse=True)
def small_spans(monkeypatch):
    monkeypatch.setattr("mr_parts.writer._SMALLEST_ENCODED_SPAN", 50)
    monkeypatch.setattr("mr_parts.writer._PIECE_SIZE", 10)


def store(rows, parts, partition_by, tz="UTC"):
    """Write a dataset whose spans hold a few records each."""
    source = write("in", [("timestamp", "kind", "n"), *rows])
    settings = {"parts": parts, "partition_by": partition_by, "tz": tz, "memory": "4K"}
    Job(indir=source, format="tsv", outdir="out").run(debug=True, **settings)


def numbers(**question):
    return sorted(int(n) for (n,) in open_dataset("out", **question).rows("n"))


def iso(second):
    return datetime.fromtimestamp(second, timezone.utc).isoformat()


@pytest.mark.slow
@pytest.mark.parametrize("timestamp", TIMESTAMPS)
@pytest.mark.parametrize(("parts", "partition_by"), LAYOUTS, ids=str)
def test_pruned_and_unpruned_answers_are_equal(parts, partition_by, timestamp):
    chance = random.Random(f"{parts}{partition_by}{timestamp}")
    # The index goes by whole hours, so their ends are where a range could be too narrow.
    within_hour = [0, 0, HOUR - 1, HOUR - 1, 1799, 1800]
    seconds = sorted(
        START + chance.randrange(120) * HOUR + chance.choice(within_hour) for _ in range(40)
    )
    seconds.insert(20, seconds.pop(2))
    texts = [TIMESTAMPS[timestamp](second) for second in seconds]
    texts[30] = chance.choice([texts[30], "-"])
    rows = [(text, chance.choice(["a", "b", ""]), n) for n, text in enumerate(texts)]
    store(rows, parts, partition_by, chance.choice(ZONES))

    for tz in ZONES:
        # With no condition, nothing is pruned.
        everything = list(open_dataset("out", tz=tz).rows("n", "time", "day", "kind"))
        assert sorted(int(row[0]) for row in everything) == list(range(40))
        timed = [(int(n), int(time)) for n, time, _, _ in everything if time]
        times = sorted(time for _, time in timed)
        for edge in [times[0], times[-1], *chance.sample(times, 3)]:
            found = numbers(since=iso(edge), until=iso(edge + 1), tz=tz)
            assert found == sorted(n for n, time in timed if time == edge)
        since, until = sorted(chance.sample(range(times[0], times[-1]), 2))
        found = numbers(since=iso(since), until=iso(until), tz=tz)
        assert found == sorted(n for n, time in timed if since <= time < until)

        _, _, day, kind = chance.choice(everything)
        found = numbers(where=[f"day={day}", f"kind!={kind}"], tz=tz)
        assert found == sorted(int(r[0]) for r in everything if r[2] == day and r[3] != kind)


@pytest.mark.parametrize("tz", ["+14:00", "-12:00"])
@pytest.mark.parametrize("text", ["2024-03-10 05:00:00", "2024-03-10 05:59:59"])
def test_a_timestamp_with_no_zone_is_found_in_the_farthest_zones(text, tz):
    store([(text, "a", 1)], "gzip", [])
    assert numbers(since=text, tz=tz) == [1]
    assert numbers(until=f"{text}.5", tz=tz) == [1]


def records_read(**question):
    return Job(indir="out").run(debug=True, **question).records_in


@pytest.mark.parametrize(("parts", "partition_by"), [("tsv", "kind"), ("zstd", None)])
def test_only_the_spans_of_the_range_are_read(parts, partition_by):
    days = [0, 1, 2, 1, 1, 3]
    store(
        [(START + day * 24 * HOUR, "a" * 600, n) for n, day in enumerate(days)], parts, partition_by
    )
    second_day = {"since": "2024-03-11", "until": "2024-03-12"}
    assert (numbers(**second_day), records_read(**second_day)) == ([1, 3, 4], 3)
    assert (numbers(since="2024-03-11"), records_read(since="2024-03-11")) == ([1, 2, 3, 4, 5], 5)
    assert (numbers(until="2024-03-11"), records_read(until="2024-03-11")) == ([0], 1)


def test_a_condition_on_a_record_time_that_is_no_range_prunes_nothing_wrongly():
    store([(START + day * 24 * HOUR, "a" * 600, day) for day in range(3)], "zstd", [])
    assert numbers(where=[f"_time<={START}"]) == [0]
    assert numbers(where=[f"_time!={START}"]) == [1, 2]
    assert numbers(where=["n>=1", "n<2"]) == [1]


def test_each_level_of_nested_partitions_is_pruned():
    rows = [(START + n % 2 * 24 * HOUR, "abc"[n % 3], n) for n in range(12)]
    store(rows, "parquet", ["day", "kind"])
    assert len(list(Path("out").glob("day=2024-03-1[01]/kind=[abc]/part-*.parquet"))) == 6
    assert json.loads(Path("out/_schema.json").read_text())["version"] == 3
    assert records_read(where=["kind=b"]) == 4
    assert records_read(where=["day=2024-03-11"]) == 6
    assert numbers(where=["kind=b", "day=2024-03-11"]) == [1, 7]


def test_a_condition_that_is_only_watched_prunes_nothing():
    store([(START, kind, n) for n, kind in enumerate("aab")], "tsv", ["kind"])
    mapper = PickMap("kind", "n")
    mapper.watched = [Condition.parse("kind=a")]
    job = Job(mapper=mapper, reducer=AggregateReduce(0, all=Count()), indir="out")
    assert job.run(where=["n>=0"], debug=True).records == [("3",)]


def test_the_range_of_several_is_unknown_if_one_is():
    assert union([(5, 6), (1, 2), (3, 9)]) == (1, 9)
    assert union([(1, 2), ()]) == union([]) == ()


def test_a_span_ends_when_it_is_full_or_with_its_day():
    day, next_day = (0, 86399), (86399, 86400)
    assert starts_span(100, day, day, 10, 100)
    assert not starts_span(99, day, day, 10, 100)
    assert starts_span(10, day, next_day, 10, 100)
    assert not starts_span(9, day, next_day, 10, 100)
    assert not starts_span(10, (), next_day, 10, 100)


def time_by_way_of_a_derived_field():
    return [
        Derived("ticks", ("n",), lambda n: "" if n == "0" else n + "000"),
        Derived("_time", ("ticks",), lambda ticks: ticks and int(ticks) * 100),
    ]


def test_a_time_that_comes_from_a_derived_field_is_indexed_too(monkeypatch):
    hook = SimpleNamespace(function=time_by_way_of_a_derived_field, argnames=())
    monkeypatch.setattr(Registry, "field_hooks", lambda self: [(CORE, hook)])
    for rows, times in [("2\n1\n3\n", [100_000, 300_000]), ("2\n0\n", None)]:
        Job(indir=write("in", "n\n" + rows), format="tsv", outdir="out").run(
            parts="gzip", debug=True
        )
        (part,) = json.loads(Path("out/_schema.json").read_text())["parts"]
        assert part.get("times") == times
