"""Timestamps read as vectors, interchangeable times and thinned hits change no answer."""

import json
import random
from datetime import datetime, timedelta

import pytest

from mr_arrow.times import TimestampReader
from mr_explore.fields import Extract
from mr_predefined import AggregateReduce, Count, Distinct, PickMap, SessionReduce
from mrcore import Job
from mrcore.seams import Counted, Manifest
from mrcore.streaming import memos, selection
from mrcore.testing import check_combinable, run_reducer
from support import rows_of, write

SHAPES = {
    "apache": "%d/%b/%Y:%H:%M:%S -0330",
    "iso": "%Y-%m-%dT%H:%M:%SZ",
    "fraction": "%Y-%m-%dT%H:%M:%S.%f+01:00",
    "no zone": "%Y-%m-%d %H:%M:%S,123",
    "short name": "%Y-%m-%d %H:%M:%S EST",
}
ODD_TIMESTAMPS = [
    "", "-", "soon", "1709500000", "2024-03-31T01:59:60Z", "2024-03-31T24:00:00Z", "2024-03-31",
    "2024-02-30T10:00:00Z", "2024-03-31T10:61:00Z", "1969-12-31T23:59:59Z",
    "0001-01-01T00:00:00Z", "31/Mar/2024:10:00:00 +9999", "31/Mar/2024:10:00:0",
    "2024-03-31T10:00:00.5x+01:00", "\udcff" * 30, "2024-03-31T10:00:00.123456789+01:00",
    "2024-03-31T10:00+01:00", "2024-03-31 10:00:00,1", "2024-03-31T10:00:00.٣٣٣+01:00",
    "31/Dec/1969:20:29:59 -0330",
]  # fmt: skip


def hits(shape, seed=0, start=datetime(2024, 3, 30, 18)):
    """Around the hour that Europe skips."""
    chance, moment, records = random.Random(seed), start, []
    for _ in range(1200):
        moment += timedelta(seconds=chance.choice([0, 0, 1, 30, 60, 61, 400, -90]))
        timestamp = (moment + timedelta(microseconds=chance.randrange(10**6))).strftime(
            SHAPES[shape]
        )
        records.append((f"ip{chance.randrange(4)}", timestamp, chance.choice(["200", "404"])))
    for timestamp in ODD_TIMESTAMPS:
        records.insert(chance.randrange(30, len(records)), ("ip0", timestamp, "200"))
    write("hits/part-00000", records)
    Manifest(("ip", "timestamp", "status")).seal("hits")
    return "hits"


def by(*keys, indir):
    reducer = AggregateReduce(len(keys), hits=Count(), visitors=Distinct("ip"))
    return Job(mapper=PickMap(*keys, "ip"), reducer=reducer, indir=indir)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("keys", "settings"),
    [
        (["day"], {}),
        (["hour", "weekday"], {"tz": "Europe/Paris"}),
        (["minute"], {"tz": "Asia/Kathmandu"}),
        (["time"], {"tz": "Europe/Paris"}),
        (["day", "timestamp"], {}),
        (["hour"], {"where": ["status=404"], "tz": "+00:07"}),
        (["status"], {"since": "2024-03-31T01:07:11", "until": "2024-03-31T09:00"}),
        (["status"], {"until": "1960-01-01"}),
    ],
)
def test_fields_and_conditions_of_time(agree, shape, keys, settings):
    seen = agree(by(*keys, indir=hits(shape)), **settings)
    assert (seen.native, seen.retries) == (1200 + len(ODD_TIMESTAMPS), 0)


@pytest.mark.parametrize("start", [datetime(2024, 4, 6, 20), datetime(2024, 10, 5, 20)])
def test_a_zone_that_moves_by_half_an_hour(agree, start):
    job = by("time", indir=hits("no zone", start=start))
    assert agree(job, tz="Australia/Lord_Howe").retries == 0


@pytest.mark.parametrize("shape", ["apache", "no zone"])
@pytest.mark.parametrize("gap", [0, 0.5, 60, 60.5, 1800, float("inf")])
@pytest.mark.parametrize("keys", [[], ["ip"], ["status", "ip"]])
def test_sessions(agree, shape, gap, keys):
    reducer = SessionReduce(gap, key_fields=len(keys))
    job = Job(mapper=PickMap(*keys, "time"), reducer=reducer, indir=hits(shape, len(keys)))
    seen = agree(job, where=["status=200"] * (gap == 60))
    assert (seen.retries, seen.outcome["counters"]["records with no time"] > 5) == (0, True)


def test_sessions_merge_in_any_order():
    chance = random.Random(0)
    times = [chance.choice([str(n), f"{n}.5", "-"]) for n in chance.choices(range(900), k=300)]
    check_combinable(SessionReduce(4), [(chance.choice("ab"), t) for t in times], ["ip", "time"])


class LongVisits(SessionReduce):
    def reduce(self, key, records):
        records = list(records)
        assert [record.time for record in records] == sorted(record.time for record in records)
        return [visit for visit in super().reduce(key, iter(records)) if visit[-1] > 1]


def test_a_subclass_of_sessions_may_still_write_reduce():
    result = run_reducer(LongVisits(5), [("a", 100), ("a", 9), ("a", 11)], ["ip", "time"])
    assert rows_of(result) == [("a", "9", "11", "2")]


@pytest.mark.parametrize("settings", [{}, {"since": "2024-03-30"}, {"where": ["status=200"]}])
def test_timestamps_with_no_zone_and_of_several_lengths_are_merged(agree, monkeypatch, settings):
    chance, start = random.Random(0), datetime(2024, 3, 30, 18)
    moments = [start + timedelta(milliseconds=chance.randrange(600_000)) for _ in range(900)]
    texts = [moment.isoformat(" ", "milliseconds").rstrip("0").rstrip(".") for moment in moments]
    write("hits/part-00000", [("ip0", text, chance.choice(["200", "404"])) for text in texts])
    Manifest(("ip", "timestamp", "status")).seal("hits")
    sizes, init = [], Counted.__init__

    def watched(self, columns, times):
        sizes.append(len(times))
        init(self, columns, times)

    monkeypatch.setattr(Counted, "__init__", watched)
    seen = agree(by("day", indir="hits"), memory="16M", **settings)
    assert (seen.native, seen.retries) == (900, 0)
    assert seen.outcome["notes"]
    assert sum(sizes) < 20


@pytest.mark.parametrize("odd", ["order 7 to\nnowhere", "to \udcff", "no match"])
def test_values_that_do_not_repeat_skip_the_memo(agree, monkeypatch, odd):
    chance, start = random.Random(0), datetime(2024, 3, 30, 18)
    events = [
        {"time": str(start + timedelta(seconds=7 * n)), "text": f"{n} to {chance.choice('ab')}"}
        for n in range(900)
    ]
    events[500]["text"], events[600]["time"] = odd, "soon"
    write("events.jsonl", "".join(json.dumps(event) + "\n" for event in events))
    fields = Extract.parse(r"text~to.(?P<word>\w+)").fields()
    job = Job(mapper=PickMap("word", "hour"), derived=fields, indir="events.jsonl", format="jsonl")
    kept, apply = [], memos.Memo.apply

    def watched(memo, inputs):
        values = apply(memo, inputs)
        kept.append(len(memo.values))
        return values

    with monkeypatch.context() as patch:
        patch.setattr(memos.Memo, "apply", watched)
        without_memo = agree(job, memory="64M", max_bad=1).outcome
    assert 0 in kept
    monkeypatch.setattr(memos, "SAMPLED", 10**6)
    assert agree(job, max_bad=1).outcome == without_memo


@pytest.mark.parametrize("shape", ["apache", "fraction", "no zone"])
@pytest.mark.parametrize("fields", [["ip"], ["ip", "hour"]])
@pytest.mark.parametrize(
    "bounds",
    [
        {"since": "2024-03-31T09:30:07"},
        {"since": "2024-03-31T01:00", "until": "2024-03-31T06:00", "where": ["status=404"]},
        {"since": "2024-05-01"},
        {"until": "2024-03-01"},
    ],
)
def test_batches_that_their_hours_settle(agree, monkeypatch, shape, fields, bounds):
    settle, answers = selection.Selector._settle_by_hours, []

    def watched(*arguments):
        answers.append(settle(*arguments))
        return answers[-1]

    monkeypatch.setattr(selection.Selector, "_settle_by_hours", watched)
    job = Job(mapper=PickMap(*fields), indir=hits(shape))
    agree(job, memory="32K", shortcut=False, tz="Europe/Paris", **bounds)
    assert any(answers)


def test_a_bound_that_no_record_meets_shows_the_earliest_time():
    moments = [datetime(2024, 3, 9) - timedelta(minutes=number) for number in range(2000)]
    write("a.jsonl", "".join(f'{{"time": "{moment.isoformat()}Z"}}\n' for moment in moments))
    job = Job(mapper=PickMap("time"), indir="a.jsonl", format="jsonl")
    (warning,) = job.run(debug=True, memory="32K", since="2025-01-01").warnings()
    assert f"Some are at {moments[-1].isoformat()}" in warning


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("keys", [["asctime"], ["ts", "asctime"], ["timestamp"]])
def test_a_timestamp_that_is_the_first_of_several_fields(agree, monkeypatch, keys, wrapped):
    chance, lines = random.Random(0), []
    for number in range(1500):
        moment = datetime(2024, 3, 30) + timedelta(minutes=7 * number)
        own = chance.choice([f"{moment:%Y-%m-%dT%H:%M:%S}Z"] * 20 + ["", "soon"])
        line = json.dumps({"ip": f"ip{number % 3}", chance.choice(keys): own})
        if wrapped:
            time = f"{moment + timedelta(days=9):%Y-%m-%dT%H:%M:%S}.000000000Z"
            line = json.dumps({"log": line + "\n", "stream": "stdout", "time": time})
        lines.append(line + "\n")
    write("in.log", "".join(lines))
    calls, read = [], TimestampReader.read
    monkeypatch.setattr(TimestampReader, "read", lambda *all: calls.append(1) or read(*all))
    format = 'jsonl(unwrap="docker")' if wrapped else "jsonl"
    seen = agree(by("day", indir="in.log"), format=format)
    assert (seen.native, seen.retries) == (1500, 0)
    assert calls
