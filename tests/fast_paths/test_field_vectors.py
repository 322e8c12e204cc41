"""The vector forms of built-in fields, and the keys of a sort, equal their plain forms."""

import json
import random

import pytest

from mr_explore import rows
from mr_fields.calendar_fields import CALENDAR_FIELDS
from mr_fields.patterns import pattern_of, patterns_of
from mr_fields.time_field import find_time, fraction_of
from mr_predefined import AggregateReduce, Last, PickMap, Sum
from mrcore import Job, encode
from mrcore.model import wire
from mrcore.streaming.collector import Combiner
from support import write

TIMESTAMPS = [
    "#########", "##########", "##########.", "##########.###", "20240#1#0###", "#############",
    "#############.##", "################", "##################", "###################",
    "-##########", " ########## ", "[##########.#]", "#.#########e9", "##########.#.#", "##", "",
    "2024-03-1#T1#:2#:3#Z", "2024-03-1#T1#:2#:3#.###+01:00", "2024-03-1# 1#:2#:3#,######",
    "20240301T101530.##", "2024-03-01T10:15:30.٣#", "٣#########", "##########\0", "\udcff#\n",
]  # fmt: skip
WORDS = [
    "user", "#", "-#", "u##", "psycopg#.OperationalError", "a#Error:#", "/a/#", "1#.#.#.#:##",
    "abcdef##", "::#", "Mar", "# KB", "a@b", "é#", "٣", "\n", "\t", "\0", ",", "\udcff", "x" * 120,
]  # fmt: skip


def filled(chance, template):
    return "".join(chance.choice("00123456789") if c == "#" else c for c in template)


@pytest.mark.parametrize("name", ["timestamp", "epoch", "epoch_ms", "epoch_us"])
def test_times_and_fractions(name):
    chance, time = random.Random(0), find_time([name], None)
    fraction = fraction_of(time)
    for templates in [TIMESTAMPS, *([each] for each in TIMESTAMPS)]:
        texts = [filled(chance, chance.choice(templates)) for _ in range(20 * len(templates))]
        assert time.vector(texts, "UTC") == [time.function(text, "UTC") for text in texts]
        assert fraction.vector(texts) == list(map(fraction.function, texts))


@pytest.mark.parametrize("tz", ["UTC", "Australia/Lord_Howe", "Africa/Monrovia", "+00:07"])
# The epoch, the day that Monrovia left an offset with seconds, and a change at Lord Howe.
@pytest.mark.parametrize("middle", [0, 63_593_070, 1_712_415_600, 1_712_419_000])
@pytest.mark.parametrize("spread", [100, 3000, 10**7])
def test_instants_and_exact_times(tz, middle, spread):
    chance, fields = random.Random(0), {field.name: field for field in CALENDAR_FIELDS}
    times = [str(middle + chance.randrange(-spread, spread)) for _ in range(200)]
    fractions = [filled(chance, "#" * chance.randrange(10)).rstrip("0") for _ in times]
    instant, exact = fields["instant"], fields["_exact_time"]
    for column in (times, ["", *times[1:]], [""] * len(times)):
        pairs = list(zip(column, fractions, strict=True))
        assert instant.vector(column, fractions, tz) == [instant.function(*p, tz) for p in pairs]
        assert exact.vector(column, fractions) == [exact.function(*pair) for pair in pairs]


def test_patterns():
    chance = random.Random(0)
    for _ in range(200):
        template = "".join(word + chance.choice(["", " "]) for word in chance.choices(WORDS, k=5))
        messages = [filled(chance, template) for _ in range(5)]
        assert patterns_of(messages) == list(map(pattern_of, messages))


@pytest.mark.parametrize("timestamp", ["1709251######", "2024-03-01 10:1#:2#,###"])
def test_jobs(agree, timestamp):
    chance = random.Random(0)
    templates = chance.choices([timestamp] * 2000 + TIMESTAMPS, k=1500)
    events = [
        {"time": filled(chance, each), "message": filled(chance, " ".join(chance.sample(WORDS, 3)))}
        for each in templates
    ]
    write("events.jsonl", "".join(json.dumps(event) + "\n" for event in events))
    source = {"indir": "events.jsonl", "format": "jsonl"}
    copy = Job(mapper=PickMap("instant", "day", "pattern"), **source)
    assert agree(copy, memory="64M").outcome["counts"] == (1500, 1500, 0)
    latest = AggregateReduce(last=Last("message", by="time"))
    job = Job(mapper=PickMap("pattern", "message", "time"), reducer=latest, **source)
    assert agree(job, memory="64M").outcome["counts"][0] == 1500


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("limit", [None, 700])
def test_a_sort_with_keys_made_by_column(reverse, limit):
    chance = random.Random(0)
    templates = ["#", "##.", "#.##", "1#0.#0", "-#", "#e#", "#ms", "%d", "", "-", *TIMESTAMPS[:20]]
    cells = [[filled(chance, each) for each in chance.choices(templates, k=3)] for _ in range(900)]
    expected = sorted(cells, key=lambda row: rows._make_key(row[2] or row[1], reverse))
    with_keys = rows.SortKeys(column=2, fallback=1, extra=1, reverse=reverse).prefixed
    keyed = b"".join(with_keys(encode(wire.join_rows(part))) for part in (cells[:9], [], cells[9:]))
    chunks = (keyed[start : start + 1000] for start in range(0, len(keyed), 1000))
    found = list(wire.rows_of(rows.sorted_blocks(chunks, limit)))
    assert found == [row[:2] for row in expected[:limit]]


@pytest.mark.parametrize("odd", ["7", "soon", "a\tb", "\ud800"])
def test_rows_that_hold_their_position_are_combined_uncounted(agree, monkeypatch, odd):
    chance = random.Random(0)
    events = [
        {"time": filled(chance, "17092512#####"), "user": chance.choice("abc"), "ms": n}
        for n in range(2000)
    ]
    events[700]["ms"] = events[1500]["user"] = odd
    write("events.jsonl", "".join(json.dumps(event) + "\n" for event in events))
    reducer = AggregateReduce(last=Last("ms", by="time"), total=Sum("ms"))
    job = Job(
        mapper=PickMap("user", "ms", "time"), reducer=reducer, indir="events.jsonl", format="jsonl"
    )
    taken, try_write = [], Combiner.try_write_unique

    def watched(combiner, columns):
        taken.append(try_write(combiner, columns))
        return taken[-1]

    monkeypatch.setattr(Combiner, "try_write_unique", watched)
    assert agree(job, max_bad=1).outcome["counts"][2] == (odd != "7")
    assert any(taken)
    assert all(taken) == (odd == "7")
