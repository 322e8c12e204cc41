"""Folding whole columns gives what `add` does."""

import random
from collections import defaultdict

import pytest

import mr_predefined as p
from mrcore import Aggregator, Job, MRError, batched
from mrcore.seams import Manifest
from mrcore.streaming.collector import Combiner
from support import write

KEYS = ["a", "b", "", "é", "\udcff", "a\x01", "a\x0b", "a b", "\x0b1"]
NUMBERS = {
    "whole": ["0", "1", "7", "007", "12"],
    "ones": ["1"],
    "odd": ["", "-", "1", "1.0", "0.10", "-0", "-3", "+4", "1e3", "9" * 5000, f"0.1{1:040}"],
    "bad": ["1"] * 200 + ["٣", "1,200", " 1", "1_0", "nan"],
}  # fmt: skip
REDUCERS = {
    "count": p.UniqueCountReduce(),
    "sum": p.UniqueSumReduce(),
    "top": p.MaxUniqueSumReduce(3),
    "max": p.MaxReduce(4, overall=True),
    "min": p.MinReduce(4, overall=True),
    "pairs": p.AggregateReduce(2, n=p.Count()),
    "several": p.AggregateReduce(
        n=p.Count(), s=p.Sum("size"), d=p.Distinct("size"), q=p.Quantile("size", 0.9)
    ),
    "no key": p.AggregateReduce(0, s=p.Sum("size"), d=p.Distinct("key")),
    "where": p.AggregateReduce(
        n=p.Count(where="size=1"), s=p.Sum("size", where="key=a"), m=p.Max("size", where="size=8")
    ),
    "approx": p.AggregateReduce(
        d=p.Distinct("size", approx=True), q=p.Quantile("size", 0.5, approx=True)
    ),
    "shares": p.AggregateReduce(
        all=p.Share("size>=7"), some=p.Share("size>=7", where="size!=1"), mean=p.Mean("size")
    ),
    "extremes": p.AggregateReduce(low=p.Min("size"), high=p.Max("size")),
    "lists": p.AggregateReduce(
        common=p.Top("size", 2), high=p.Top("size", 1, by="value"), some=p.Sample("size", 2)
    ),
    "ends": p.AggregateReduce(first=p.First("size"), last=p.Last("size", where="size!=7")),
    "by add": p.AggregateReduce(n=p.Count(where="size=1"), first=p.First("size", by="size")),
    "extra": p.UniqueCountReduce(extra=1),
    "max of each": p.MaxReduce(2),
    "min of each": p.MinReduce(),
    "last line": p.UniqueReduce(),
    "first line": p.UniqueFirstReduce(2),
}


@pytest.mark.parametrize("numbers", NUMBERS)
@pytest.mark.parametrize("reducer", REDUCERS)
def test_reducers(agree, reducer, numbers):
    chance = random.Random(0)
    keys = KEYS[:5] if numbers == "odd" else KEYS
    write(
        "in/part-00000",
        [(chance.choice(keys), chance.choice(NUMBERS[numbers])) for _ in range(300)],
    )
    Manifest(("key", "size")).seal("in")
    job = Job(mapper=p.CopyMap(2), reducer=REDUCERS[reducer], indir="in")
    assert agree(job, memory="32K", max_bad=300).outcome["counts"][1] > 0


class Doubled(p.UniqueCountReduce):
    def add(self, state, record, times=1):
        return super().add(state, record, 2 * times)


class Twice(p.Count):
    def add(self, state, record, times=1):
        return state + 2 * times


@pytest.mark.parametrize("reducer", [Doubled(), p.AggregateReduce(n=Twice())])
def test_a_subclass_keeps_its_own_add(agree, reducer):
    job = Job(mapper=p.CopyMap(), reducer=reducer, indir=write("in.tsv", [["a"]] * 3))
    assert agree(job).outcome["output"] == b"a\t6\n"


@pytest.mark.parametrize(
    "name", ["several", "where", "approx", "shares", "extremes", "lists", "ends", "last line"]
)
def test_built_in_aggregators_take_whole_columns(monkeypatch, name):
    monkeypatch.setattr(Combiner, "_fold_each", None)
    write("in/part-00000", [("a", "1"), ("a", "12"), ("b", "-")])
    Manifest(("key", "size")).seal("in")
    job = Job(mapper=p.CopyMap(2), reducer=REDUCERS[name], indir="in")
    assert len(job.run(debug=True).records) == 2


@pytest.mark.parametrize("reducer", [p.UniqueReduce(), p.AggregateReduce(size=p.Last("size"))])
def test_line_order_yields_to_a_secondary_sort(agree, reducer):
    reducer.fields, reducer.order = {"key": str, "size": int}, ("-size",)
    write("in/part-00000", [("a", "7"), ("a", "12"), ("a", "9")])
    Manifest(("key", "size")).seal("in")
    job = Job(mapper=p.CopyMap(2), reducer=reducer, indir="in")
    assert agree(job).outcome["output"] == b"a\t7\n"


class Letters(Aggregator):
    fields = ("field0",)
    missing_states = 0

    def start(self):
        return 0

    def add(self, state, record):
        raise AssertionError("the batched method is there")

    @batched
    def states(self, groups):
        states = [0] * (groups.size - self.missing_states)
        if not self.missing_states:
            for group, text, times in zip(
                groups.numbers, groups.columns["field0"], groups.times, strict=True
            ):
                states[group] += len(text) * times
        return states

    def merge(self, a, b):
        return a + b

    def finish(self, key, state):
        return state


def test_an_aggregator_of_a_plugin_takes_whole_columns():
    letters, source = Letters(), write("in.tsv", [["ab"], ["c"], ["ab"]])
    job = Job(mapper=p.CopyMap(), reducer=p.AggregateReduce(n=letters), indir=source)
    assert job.run(debug=True).records == [("ab", "4"), ("c", "1")]
    letters.missing_states = 1
    with pytest.raises(MRError, match="Letters gave 1 states for 2 groups"):
        job.run(debug=True)


class OneByOne(p.AggregateReduce):
    def finish(self, key, state):
        return (*super().finish(key, state)[:-1], "own")


@pytest.mark.parametrize("key_fields", [0, 1, 2])
@pytest.mark.parametrize("kind", [p.AggregateReduce, OneByOne])
def test_groups_whose_states_lie_in_several_blocks(kind, key_fields):
    chance = random.Random(0)
    rows = [(f"k{chance.randrange(900)}", str(chance.randrange(3))) for _ in range(9000)]
    write("in/part-00000", rows)
    Manifest(("key", "size")).seal("in")
    reducer = kind(key_fields, n=p.Count(), sizes=p.Distinct("size"))
    result = Job(mapper=p.CopyMap(2), reducer=reducer, indir="in").run(debug=True, memory="256K")
    groups = defaultdict(list)
    for row in rows:
        groups[row[:key_fields]].append(row[1])
    assert result.records == [
        (*key, str(len(sizes)), "own" if kind is OneByOne else str(len(set(sizes))))
        for key, sizes in sorted(groups.items())
    ]


class Only(p.Distinct):
    """The first value that is a digit. It raises StopIteration if there is none."""

    def finish(self, key, state):
        return next(filter(str.isdigit, state))


@pytest.mark.parametrize(("key_fields", "key"), [(0, r"\(\)"), (1, "'b'")])
def test_an_error_in_finish_names_its_group(key_fields, key):
    rows = [["a", "1"], ["b", "x"], ["c", "2"]] if key_fields else [["b", "x"]]
    reducer = p.AggregateReduce(key_fields, n=Only("field1"))
    job = Job(mapper=p.CopyMap(2), reducer=reducer, indir=write("in.tsv", rows))
    with pytest.raises(MRError, match=rf"(?s)on the key {key}.*StopIteration"):
        job.run(debug=True)
