"""The helpers that plugin authors test with."""

import os
import threading
from fractions import Fraction

import pytest

import mr_predefined as predefined
from mrcore import (
    Aggregator,
    Importer,
    Job,
    Mapper,
    MRError,
    Reducer,
    Stage,
    Unparsable,
    UsageError,
    sort_key,
)
from mrcore.testing import check_combinable, run_importer, run_job, run_mapper, run_reducer

SIZES = [("a", 1), ("b", 20), ("a", 2), ("a", 9), ("b", 10)]


class Doubled(Mapper):
    fields = {"key": str, "size": int}
    emits = ("key", "double")

    def process(self, input, output):
        if input.size is None:
            self.increment("missing")
            return None
        return input.key, 2 * input.size


class Joined(Reducer):
    fields = ("key", "size")
    emits = ("key", "sizes")

    def reduce(self, key, records):
        return key, ",".join(record.size for record in records)


class Pairs(Importer):
    name = "pairs"
    fields = ("key", "size")

    def parse(self, line):
        if "=" not in line:
            raise Unparsable("no =")
        return line.split("=", 1)


class Total(Reducer):
    fields = {"key": str, "size": int}
    emits = ("key", "total")

    def start(self):
        return 0

    def add(self, state, record, times=1):
        return state + record.size * times

    def merge(self, a, b):
        return a + b

    def finish(self, key, state):
        return key, state


class MeanOfMeans(Aggregator):
    fields = {"size": int}

    def start(self):
        return Fraction(0), 0

    def add(self, state, record):
        mean, count = state
        return (mean * count + record.size) / (count + 1), count + 1

    def merge(self, a, b):
        return ((a[0] + b[0]) / 2, a[1] + b[1]) if a[1] and b[1] else a if a[1] else b

    def finish(self, key, state):
        return state[0]


def test_a_mapper_takes_its_own_fields_as_names():
    result = run_mapper(Doubled, [("b", 2, "ignored"), ("c", None), ("a", "-"), ("a", 1)])
    assert result.records == [("b", "4"), ("a", "2")]
    assert result.fields == ("key", "double")
    assert result.counters == {"missing": 2}


@pytest.mark.parametrize(
    ("records", "names"),
    [
        ([(3, "a")], ("size", "key")),
        ([{"size": 3, "key": "a"}, {"key": "b"}], None),
        ([{"size": 3, "key": "a", "other": 1}], ("key", "size")),
        (["a\t3\n"], None),
        (iter([["a", 3]]), None),
    ],
)
def test_records_come_in_several_forms(records, names):
    assert run_mapper(Doubled(), records, names).records == [("a", "6")]


def test_a_result_feeds_the_next_step_under_its_names():
    doubled = run_mapper(Doubled, SIZES)
    summed = run_reducer(predefined.UniqueSumReduce(), doubled)
    assert summed.records == [("a", "24"), ("b", "60")]
    assert summed.fields == ("key", "double")


def test_values_pass_through_the_wire_format():
    records = [("\ufeffa\tb\n", 1.5), ("\udcff", None)]
    result = run_mapper(predefined.CopyMap(2), records)
    assert result.records == [("\ufeffa\\tb\\n", "1.5"), ("\udcff", "")]
    assert result.fields == ("field0", "field1")


def test_an_empty_field_alone_is_a_record():
    assert run_reducer(predefined.UniqueCountReduce, [("",), ("",)]).records == [("", "2")]


def test_no_records_give_no_records():
    assert run_mapper(Doubled, []).records == []
    assert run_reducer(Total, []).records == []
    assert run_importer(Pairs, []).records == []


def test_a_reducer_sees_its_records_in_byte_order():
    assert run_reducer(Joined, [("a", 9), ("a", 10)]).records == [("a", "10,9")]


def test_a_reducers_final_runs():
    assert run_reducer(predefined.MaxUniqueSumReduce(1), SIZES).records == [("b", "30")]


def test_side_files_are_lent(tmp_path):
    (tmp_path / "names.tsv").write_text("a\tApple\n")
    mapper = predefined.LookupMap("names.tsv", "key", adds="name")
    result = run_mapper(mapper, SIZES[:2], ("key", "size"), [tmp_path / "names.tsv"])
    assert result.records == [("a", "Apple")]


def test_a_local_class_runs_in_this_process():
    class Where(Mapper):
        emits = ("pid",)

        def process(self, input, output):
            return (os.getpid(),)

    assert run_mapper(Where, [("x",)]).records == [(str(os.getpid()),)]


def test_a_job_runs_without_touching_its_own_directories(tmp_path):
    class Sums(Job):
        stages = [Stage(Doubled, Total), Stage(None, predefined.MaxReduce(1, overall=True))]
        indir = tmp_path / "absent"
        outdir = tmp_path / "out"

    assert run_job(Sums, SIZES).records == [("b", "60")]
    assert list(tmp_path.iterdir()) == []


def test_a_job_with_a_format_takes_lines_and_settings():
    job = Job(mapper=Doubled, reducer=Total, format=Pairs)
    result = run_job(job, ["a=1", "a=x", b"a=2\n"], max_bad=1)
    assert (result.records, result.bad_records) == ([("a", "6")], 1)


def test_an_importer_may_refuse_most_lines():
    result = run_importer(Pairs, ["junk", "a=1", "", "more junk"])
    assert (result.records, result.unparsable_lines) == ([("a", "1")], 2)
    assert result.fields == ("key", "size")


@pytest.mark.parametrize(
    ("records", "names", "message"),
    [
        ([("a", 1), ("b", "many")], None, "line 2: field 'size' cannot take 'many'"),
        ([("a", 1)], ("key", "sizes"), "unknown field 'size'. Did you mean 'sizes'"),
        ([("a", 1)], "key", "names is a string"),
        ("a\t1", None, "not one str"),
        ([1], None, "a record is a tuple, a dict or a line, not 1"),
    ],
)
def test_mistakes_are_explained(records, names, message):
    with pytest.raises(MRError, match=message):
        run_mapper(Doubled, records, names)


class Latest(Total):
    order = ("size",)

    def start(self):
        return b"", None

    def add(self, state, record):
        return max(state, (sort_key(record), record.size))

    def merge(self, a, b):
        return max(a, b)

    def finish(self, key, state):
        return key, state[1]


class Scaled(Total):
    def begin(self):
        self.factor = 1
        yield "header", 0

    def merge(self, a, b):
        return (a + b) * self.factor


@pytest.mark.parametrize(
    "sound",
    [
        Total,
        Latest,
        Scaled,
        predefined.Count,
        predefined.Mean("size"),
        predefined.Last("size"),
        predefined.SumReduce(skip=1),
        predefined.UniqueIndexedCountReduce(),
        predefined.MaxUniqueSumReduce(2),
        predefined.AggregateReduce(hits=predefined.Count(), mean=predefined.Mean("size")),
    ],
    ids=lambda sound: getattr(sound, "__name__", type(sound).__name__),
)
def test_sound_combiners_pass(sound):
    assert check_combinable(sound, [*SIZES, ("\x01", 3), ("", 4)], ("key", "size")) is None


def test_a_mean_of_means_is_caught_and_the_split_is_shown():
    with pytest.raises(AssertionError, match="MeanOfMeans depends on") as caught:
        check_combinable(MeanOfMeans, [(1,), (2,), (9,)])
    report = str(caught.value)
    assert "in one pass: [('" in report
    assert "in parts:    [('" in report
    assert "part1 = [(" in report
    assert "merged as merge(" in report


def test_a_seed_repeats_its_report():
    reports = set()
    for _ in range(2):
        with pytest.raises(AssertionError) as caught:
            check_combinable(MeanOfMeans, [(n * n,) for n in range(40)], seed=3)
        reports.add(str(caught.value))
    assert len(reports) == 1


class IgnoresTimes(Total):
    def add(self, state, record, times=1):
        return state + record.size


class StartsAtOne(Total):
    def start(self):
        return 1


class LastSeen(Total):
    def add(self, state, record):
        return record.size

    def merge(self, a, b):
        return b or a


class CannotMergeNothing(Total):
    def start(self):
        return None

    def add(self, state, record):
        return (state or 0) + record.size


class KeepsStateOnItself(Total):
    seen = 0

    def add(self, state, record):
        self.seen += 1
        return state + self.seen


class WrongFinal(Total):
    final = StartsAtOne


class FloatSum(Total):
    def add(self, state, record):
        return state + record.size / 10


@pytest.mark.parametrize(
    "flawed",
    [
        IgnoresTimes,
        StartsAtOne,
        LastSeen,
        CannotMergeNothing,
        KeepsStateOnItself,
        WrongFinal,
        FloatSum,
    ],
)
def test_flawed_reducers_are_caught(flawed):
    with pytest.raises(AssertionError, match=f"{flawed.__name__} depends on"):
        check_combinable(flawed, SIZES)


def test_a_flawed_aggregator_is_caught_inside_a_reducer():
    with pytest.raises(AssertionError, match="AggregateReduce depends on"):
        check_combinable(predefined.AggregateReduce(mean=MeanOfMeans), SIZES, ("key", "size"))


def test_a_state_must_be_picklable():
    class Locked(Total):
        def add(self, state, record):
            return threading.Lock()

    with pytest.raises(MRError, match="cannot be pickled"):
        check_combinable(Locked, SIZES)


def test_a_plain_reducer_has_nothing_to_check():
    with pytest.raises(UsageError, match="never combined"):
        check_combinable(Joined, SIZES)
