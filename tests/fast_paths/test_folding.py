"""Folding whole columns gives what `add` does."""

import random

import pytest

import mr_predefined as p
from mrcore import Job
from mrcore.seams import Manifest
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
    "by add": p.AggregateReduce(n=p.Count(where="size=1"), d=p.Distinct("size", approx=True)),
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
