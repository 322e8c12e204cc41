"""Folding dictionary-encoded columns gives what `add` does for each record."""

import operator
import random

import pytest

import mr_predefined as p
from mr_arrow import encoding
from mr_arrow.mapping import ColumnMapper
from mr_arrow.statistics import ArrowStatistics
from mrcore import Aggregator, Derived, Job, Noted, Reducer, batched
from mrcore.model import true_text
from mrcore.seams import Manifest
from mrcore.streaming.shuffle import Shuffle
from support import write

NUMBERS = {
    "whole": lambda chance: str(chance.randrange(500)),
    "signed": lambda chance: chance.choice(["", "-", "-0", "007", str(chance.randint(-99, 99))]),
    "decimal": lambda chance: chance.choice(["1", "1.0", "1e3", "20ms", f"{chance.random():.3f}"]),
    "near 64 bits": lambda chance: str((1 << 63) // 900 + chance.randint(-99, 99)),
    "huge": lambda chance: chance.choice(["9" * 30, f"0.{1:040}", str(chance.randrange(99))]),
    "missing": lambda chance: "-",
}


def parity(size):
    return Noted("", "a size has no last digit") if size in ("", "-") else str(ord(size[-1]) % 2)


def initial(user):
    return user[:2]


def constant():
    return "c"


DERIVED = [
    Derived("parity", ("size",), parity),
    Derived("initial", ("user",), initial),
    Derived("both", ("initial", "level"), operator.add),
    Derived("constant", (), constant),
]


class Longest(Aggregator):
    fields = ("user",)

    def start(self):
        return 0

    def add(self, state, record):
        return max(state, len(record.user))

    @batched
    def states(self, groups):
        assert list(groups.columns) == ["user"]
        states = [0] * groups.size
        for group, text in zip(groups.numbers, groups.columns["user"], strict=True):
            states[group] = max(states[group], len(text))
        return states

    def merge(self, a, b):
        return max(a, b)

    def finish(self, key, state):
        return state


class Lengths(Reducer):
    emits = ("key", "length")

    def start(self):
        return 0

    def add(self, state, record):
        return state + sum(map(len, record))

    def merge(self, a, b):
        return a + b

    def finish(self, key, state):
        return key, state


AGGREGATORS = {
    "count": p.Count(),
    "errors": p.Count(where="level=ERROR"),
    "sum": p.Sum("size"),
    "mean": p.Mean("size"),
    "low": p.Min("size"),
    "high": p.Max("size"),
    "some": p.Sum("size", where="level!=INFO"),
    "share": p.Share("level=ERROR or size>50"),
    "users": p.Distinct("user"),
    "median": p.Quantile("size", 0.5),
    "top": p.Top("user", 2),
    "last": p.Last("user"),
    "longest": Longest(),
}
KEYS = ["service", "initial", "parity", "both", "constant", "day", "hour"]
FILTERS = ["level=ERROR", "size>=7", "parity=1", "both~^u1", "level=NONE", "constant=c"]


def write_records(chance, number, rows=900, services=40):
    records = [
        (
            chance.choice(
                [f"2024-03-0{1 + row // 300}T{row % 5:02}:{row % 60:02}:07Z"] * 30 + [""]
            ),
            chance.choice(["INFO", "INFO", "ERROR", ""]),
            f"s{chance.randrange(services)}",
            chance.choice([f"u{chance.randrange(70)}", "é", "\udcff"]),
            number(chance),
        )
        for row in range(rows)
    ]
    write("in/part-00000", records)
    Manifest(("timestamp", "level", "service", "user", "size")).seal("in")


@pytest.fixture
def used(monkeypatch):
    """The names of the native steps that a run has taken."""
    names = set()

    def watch(owner, name):
        method = getattr(owner, name)

        def watched(*arguments):
            names.add(name)
            return method(*arguments)

        monkeypatch.setattr(owner, name, watched)

    watch(ColumnMapper, "mapped")
    watch(ArrowStatistics, "sums")
    watch(ArrowStatistics, "extremes")
    return names


def question(keys, aggregators):
    fields = dict.fromkeys([*keys, "level", "user", "size"])
    reducer = p.AggregateReduce(len(keys), **{name: AGGREGATORS[name] for name in aggregators})
    return Job(mapper=p.PickMap(*fields), reducer=reducer, derived=DERIVED, indir="in")


@pytest.mark.parametrize("seed", range(60))
def test_random_questions(agree, used, seed):
    chance = random.Random(seed)
    write_records(chance, chance.choice(list(NUMBERS.values())))
    job = question(
        chance.sample(KEYS, chance.randrange(4)),
        chance.sample(list(AGGREGATORS), chance.randint(1, 6)),
    )
    where = chance.sample(FILTERS, chance.randrange(2))
    since = chance.choice([None, None, "2024-03-02T01:30Z"])
    seen = agree(job, memory=chance.choice(["64K", "8M"]), where=where, since=since)
    assert "error" not in seen.outcome
    assert (seen.native, seen.retries) == (900, 0)
    assert "mapped" in used


@pytest.mark.parametrize("numbers", NUMBERS)
def test_statistics_are_native_where_their_sums_fit(agree, used, numbers):
    write_records(random.Random(0), NUMBERS[numbers], services=200)
    seen = agree(question(["service"], ["sum", "mean", "low", "high"]), memory="8M")
    assert (seen.native, seen.retries) == (900, 0)
    assert ({"sums", "extremes"} <= used) == (numbers not in ("near 64 bits", "huge"))


def test_more_groups_than_one_pass_of_the_sort_takes(agree, used):
    rows = [(f"s{n * 7919 % 5000}", str(n % 89)) for n in range(9000)]
    write("many/part-00000", rows)
    Manifest(("service", "size")).seal("many")
    reducer = p.AggregateReduce(mean=p.Mean("size"), low=p.Min("size"))
    seen = agree(Job(mapper=p.CopyMap(2), reducer=reducer, indir="many"), memory="64M")
    assert seen.outcome["counts"][1] == 5000
    assert {"sums", "extremes"} <= used


@pytest.mark.parametrize("reducer", [Lengths(), p.MaxReduce(2, field="size"), p.UniqueReduce()])
def test_reducers_that_take_whole_rows(agree, used, reducer):
    write_records(random.Random(0), NUMBERS["whole"])
    job = Job(mapper=p.PickMap("initial", "size"), reducer=reducer, derived=DERIVED, indir="in")
    seen = agree(job)
    assert (seen.native, seen.retries) == (900, 0)
    assert "mapped" in used


def test_groups_that_do_not_fit_are_folded_a_range_of_rows_at_a_time(agree, monkeypatch):
    monkeypatch.setattr(encoding, "_GROUP_COST", 1 << 20)
    write_records(random.Random(0), NUMBERS["decimal"], rows=100)
    seen = agree(question(["service"], ["count", "mean", "users"]), memory="16M")
    assert (seen.native, seen.retries) == (100, 0)


class Declining(Longest):
    @batched
    def states(self, groups):
        return None


def test_an_aggregator_may_leave_its_rows_to_add(agree):
    write_records(random.Random(0), NUMBERS["whole"])
    reducer = p.AggregateReduce(longest=Declining(), sum=p.Sum("size"))
    job = Job(mapper=p.PickMap("service", "user", "size"), reducer=reducer, indir="in")
    assert agree(job).outcome["counts"][1] == 40


def test_a_bad_number_is_rejected_by_its_line(agree):
    write_records(random.Random(0), lambda chance: chance.choice(["1"] * 300 + ["x"]))
    seen = agree(question(["service"], ["sum"]), max_bad=9)
    assert seen.retries == 1
    assert seen.outcome["counts"][2] > 0


def test_a_value_that_a_filter_drops_need_not_be_a_number(agree):
    write("in/part-00000", [("INFO", "s", "u", "x"), ("ERROR", "s", "u", "4")] * 9)
    Manifest(("level", "service", "user", "size")).seal("in")
    seen = agree(question(["service"], ["sum"]), where=["level=ERROR"])
    assert (seen.outcome["output"], seen.retries) == (b"s\t36\n", 0)


def test_texts_that_are_equal_once_escaped_make_one_group(agree, used):
    write("app.jsonl", '{"user": "a\\tb", "n": 1}\n{"user": "a\\\\tb", "n": 2}\n' * 9)
    reducer = p.AggregateReduce(longest=Longest(), sum=p.Sum("n"))
    job = Job(mapper=p.PickMap("user", "n"), reducer=reducer, indir="app.jsonl", format="jsonl")
    output = agree(job).outcome["output"]
    assert output == b"a\\tb\t4\t27\n"
    assert not true_text.has_marks(output)
    assert "mapped" in used


class UnformattedSum(p.Sum):
    def finish(self, key, state):
        return state


class UnformattedSumReduce(p.UniqueSumReduce):
    def finish(self, key, state):
        return key, *state


@pytest.mark.parametrize(
    "reducer", [p.AggregateReduce(sum=UnformattedSum("size")), UnformattedSumReduce()]
)
def test_a_subclass_gets_sums_with_the_decimals_of_their_own_group(agree, used, reducer):
    write("in/part-00000", [("a", "3"), ("b", "0.125"), ("c", "1.5"), ("d", "-")])
    Manifest(("service", "size")).seal("in")
    seen = agree(Job(mapper=p.CopyMap(2), reducer=reducer, indir="in"))
    assert seen.outcome["output"] == b"a\t3\nb\t0.125\nc\t1.5\nd\t0\n"
    assert "mapped" in used


def test_long_states_are_written_one_at_a_time(agree, monkeypatch):
    lengths, state_lines = [], Shuffle.state_lines

    def watched(*arguments):
        lines = state_lines(*arguments)
        lengths.append(len(lines))
        return lines

    monkeypatch.setattr(Shuffle, "state_lines", watched)
    write("in/part-00000", [(f"s{n}", f"{n}{'u' * 300_000}") for n in range(9)])
    Manifest(("service", "user")).seal("in")
    reducer = p.AggregateReduce(users=p.Distinct("user"))
    seen = agree(Job(mapper=p.CopyMap(2), reducer=reducer, indir="in"), memory="256M")
    assert seen.outcome["output"] == b"".join(b"s%d\t1\n" % n for n in range(9))
    assert max(lengths) < 500_000
