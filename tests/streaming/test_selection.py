"""Derived fields and conditions: once for each distinct value, with the effect of each record."""

import pytest

from mr_predefined import CopyMap, CopyReduce, PickMap, UniqueCountReduce, UniqueSumReduce
from mrcore import TZ, Derived, Importer, Job, Mapper, MRError, Noted, Reducer, batched
from support import rows_of, run, write

CALLS = []


def inverse(a):
    CALLS.append(a)
    return 12 // int(a)


class Pairs(Importer):
    name = "pairs"
    fields = ("a", "b")
    derived = (
        Derived("inverse", ("a",), inverse),
        Derived("twice", ("inverse",), lambda text: text * 2),
        Derived("both", ("a", TZ, "b"), lambda *texts: Noted("|".join(texts), "it is odd")),
    )

    def parse(self, line):
        return line.split(" ")


def ask(mapper, text, **settings):
    job = Job(format=Pairs, mapper=mapper, indir=write("log", text))
    return job.run(debug=True, **settings)


def test_a_function_is_called_once_for_each_distinct_input():
    CALLS.clear()
    assert rows_of(ask(PickMap("twice"), "1 x\n2 x\n" * 50)) == [("1212",), ("66",)] * 50
    assert sorted(CALLS) == ["1", "2"]


def test_a_failing_field_makes_each_of_its_records_bad():
    result = ask(PickMap("twice", "b"), "1 v\n0 w\n2 x\n0 y\n", max_bad=2)
    assert rows_of(result) == [("1212", "v"), ("66", "x")]
    assert [(reject.line, reject.reason[:17]) for reject in result.rejects] == [
        (2, "ZeroDivisionError"),
        (4, "ZeroDivisionError"),
    ]


def test_needs_come_in_their_order_and_a_note_has_a_count_and_an_example():
    result = ask(PickMap("both"), "1 x\n1 x\n2 y\n", tz="+01:00")
    assert rows_of(result) == [("1|+01:00|x",), ("1|+01:00|x",), ("2|+01:00|y",)]
    assert list(result.warnings()) == ["warning: it is odd (3 lines, such as '1 x')"]


@pytest.mark.parametrize(
    ("where", "kept", "warned"),
    [
        (["inverse>5", "b!=x"], ["1", "2"], []),
        (["b~."], ["1", "2", "2", "4"], []),
        (["a=9"], [], ["warning: no record met a=9. Values of a: '1', '2', '4'."]),
        (["b>1"], ["2"], ["warning: values that are not numbers do not meet b>1 (such as 'x')"]),
    ],
)
def test_conditions_filter_together_and_warn_alone(where, kept, warned):
    result = ask(PickMap("a"), "1 0\n2 x\n2 5\n4 -\n", where=where)
    assert ([a for (a,) in rows_of(result)], list(result.warnings())) == (kept, warned)
    assert result.records_in == 4


class Doubling(Mapper):
    fields = {"key": str, "n": int}

    def process(self, input, output):
        self.increment("seen")
        return input.key, 2 * input.n

    @batched
    def many(self, columns):
        self.increment("seen", len(columns["n"]))
        self.increment("batches")
        return [(key, 2 * int(n)) for key, n in zip(*columns.values(), strict=True)]


@pytest.mark.parametrize(
    ("last", "counters"), [("3", {"seen": 2, "batches": 1}), ("x", {"seen": 1})]
)
def test_a_batch_that_fails_goes_record_by_record_and_counts_once(last, counters):
    result = run(Doubling, None, [("a", 1), ("b", last)], max_bad=1)
    assert (rows_of(result), result.counters) == (
        [("a", "2"), ("b", "6")][: counters["seen"]],
        counters,
    )


class Ending(Mapper):
    def process(self, input, output):
        return input

    def end(self):
        return "a\tb", 5


def test_what_end_emits_is_escaped_too():
    assert rows_of(run(Ending, UniqueSumReduce, [("k", 1)])) == [(r"a\tb", "5"), ("k", "1")]


def test_a_copying_reducer_may_take_some_fields():
    assert rows_of(run(CopyMap(3), CopyReduce(2, 1), [("a b", "c d", "")])) == [("c d", "")]


class Prepared(Reducer):
    emits = ("key", "weight")

    def begin(self):
        self.weight = 7

    def start(self):
        return 0

    def add(self, state, record):
        return state + self.weight

    def merge(self, a, b):
        return a + b

    def finish(self, key, state):
        return key, state // (key != "bad")


def test_begin_prepares_a_reducer_for_combining_and_a_failure_names_its_key():
    assert rows_of(run(CopyMap, Prepared, [("a",), ("a",)])) == [("a", "14")]
    with pytest.raises(MRError, match=r"(?s)on the key 'bad'.*ZeroDivisionError"):
        run(CopyMap, Prepared, [("a",), ("bad",)])


def test_a_last_line_with_no_line_end_is_counted_and_copied_like_the_others():
    assert rows_of(run(CopyMap(2), UniqueCountReduce(1), b"a\tb\na\tb")) == [("a", "2", "b")]
    run(CopyMap(2), None, b"a\tb", outdir="out")
    assert rows_of(Job(indir="out").run(debug=True)) == [("a", "b")]


def test_a_reject_on_stderr_keeps_its_own_tabs_apart(capsys):
    run(CopyMap(3), None, b"a\tb\tc\na\tb\n", max_bad=1)
    shown = capsys.readouterr().err
    assert shown.startswith("rejected input.tsv:2: the line has 2 of the 3 fields needed")
    assert shown.endswith(": a\\tb\n")


class Numbering(Mapper):
    fields = ("text",)
    emits = ("text", "n", "line")
    line = 0

    def numbered(self, text):
        self.line += 1
        return text.replace("_", "\t"), "x" if text == "bad" else 1, self.line

    def process(self, input, output):
        return self.numbered(input.text)

    @batched
    def many(self, columns):
        return [self.numbered(text) for text in columns["text"]]


class TypedNumbering(Numbering):
    emits = {"text": str, "n": int, "line": int}


class Converting(Reducer):
    fields = {"text": str, "n": int, "line": int}

    def reduce(self, key, records):
        return records


def test_a_batched_method_runs_once_though_it_emits_a_tab():
    result = run(Numbering, None, [("a",), ("b_c",), ("d",)])
    assert rows_of(result) == [("a", "1", "1"), (r"b\tc", "1", "2"), ("d", "1", "3")]


@pytest.mark.parametrize("components", [(Numbering, Converting), (TypedNumbering, None)])
def test_a_batched_method_runs_once_though_a_row_is_bad(components):
    result = run(*components, [("a",), ("bad",), ("d",)], max_bad=1)
    assert rows_of(result) == [("a", "1", "1"), ("d", "1", "3")]
    assert [(reject.line, reject.text) for reject in result.rejects] == [(2, "bad")]
