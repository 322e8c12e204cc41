"""A mapper marked `@pure` gives what it would without the mark, and is called less."""

import random

import pytest

from mr_predefined import UniqueSumReduce
from mrcore import Job, Mapper, pure
from mrcore.testing import run_job, run_mapper
from support import rows_of, write

calls = []


class Words(Mapper):
    fields = {"text": str, "weight": int}
    emits = ("word", "weight")

    def begin(self):
        return "begin", 1

    @pure
    def process(self, input, output):
        calls.append(input.text)
        self.increment("words", len(words := input.text.split()))
        if input.text == "bad":
            raise ValueError("bad")
        if input.text == "tab":
            return "a\tb", 1
        if input.text == "unsummable":
            return "x", "many"
        if len(words) == 1:
            return words[0], input.weight
        return ((word, input.weight) for word in words)


def texts(odd=(), count=3000):
    chance = random.Random(0)
    usual = ["", "one", "two", "one two", "a b c a", "é \udcff"]
    records = [(chance.choice(usual), chance.choice([1, 2, "-", 10**30])) for _ in range(count)]
    for record in [*odd, *odd]:
        records.insert(chance.randrange(count), record)
    return write("in.tsv", records)


@pytest.mark.parametrize("odd", [None, ("bad", 1), ("tab", 1), ("unsummable", 1), ("one", "x")])
@pytest.mark.parametrize(
    ("reducer", "shortcut"), [(None, False), (UniqueSumReduce, False), (UniqueSumReduce, True)]
)
def test_output_counters_and_rejects_are_the_same(agree, odd, reducer, shortcut):
    job = Job(mapper=Words, reducer=reducer, indir=texts([odd] if odd else []))
    seen = agree(job, shortcut=shortcut, max_bad=9)
    assert seen.outcome["counters"]["words"] > 3000
    assert seen.retries == bool(odd and shortcut)


def test_a_bad_record_stops_the_run_at_its_own_line(agree):
    job = Job(mapper=Words, reducer=UniqueSumReduce, indir=texts([("bad", 1)]))
    assert "in.tsv, line " in agree(job).outcome["error"]


def test_it_is_called_once_for_each_distinct_input():
    calls.clear()
    Job(mapper=Words, indir=texts()).run(debug=True)
    assert len(calls) == 6 * 4


def test_it_stops_remembering_when_little_repeats():
    records = [(f"w{n}", 1) for n in range(3000)] + [("same", 1)] * 3000
    calls.clear()
    result = Job(mapper=Words, indir=write("in.tsv", records)).run(debug=True, memory="256K")
    assert (len(calls), result.records_out) == (6000, 6001)


class Many(Mapper):
    fields = {"count": int}
    emits = ("number", "one")

    @pure
    def process(self, input, output):
        return [(number % 7, 1) for number in range(input.count)]


def test_an_input_with_very_many_rows(agree):
    job = Job(mapper=Many, reducer=UniqueSumReduce, indir=write("in.tsv", [[3], [11000], [3]]))
    assert agree(job).outcome["output"].startswith(b"0\t1574\n")


class Stateful(Mapper):
    fields = ("word",)
    emits = ("word",)

    def __init__(self, fault):
        self.fault, self.seen = fault, []

    @pure
    def process(self, input, output):
        fresh = input.word not in self.seen
        self.seen.append(input.word)
        if self.fault == "counts":
            self.increment("distinct", fresh)
        word = {"numbers": len(self.seen), "looks back": self.seen[-2:][0]}.get(self.fault, "w")
        return None if self.fault == "filters" and not fresh else (word,)

    def end(self):
        return (len(self.seen),) if self.fault == "totals" else None


@pytest.mark.parametrize("fault", ["numbers", "looks back", "filters", "counts", "totals"])
def test_testing_catches_a_wrong_mark(fault):
    with pytest.raises(AssertionError, match=r"Stateful\.process is marked @pure, but"):
        run_mapper(Stateful(fault), [("a",), ("b",), ("c",)])


def test_testing_passes_a_right_mark():
    result = run_job(
        Job(mapper=Words, reducer=UniqueSumReduce), [("a a", 2), ("bad", 1)], max_bad=1
    )
    assert (rows_of(result), result.bad_records) == ([("a", "4"), ("begin", "1")], 1)
