"""The behaviour that the Ruby MRToolkit documents for its predefined set, example by example."""

import re
from collections import Counter

import pytest

import mr_predefined as p
from mrcore import Mapper, UsageError
from support import rows_of, run

HITS = [
    ("192.0.2.2", "-", "-", "t1", "GET /a HTTP/1.1", "200", "10", "-", "x"),
    ("192.0.2.1", "-", "-", "t2", "POST /GET HTTP/1.1", "404", "-", "-", "y"),
    ("192.0.2.1", "-", "-", "t3", "GET /b HTTP/1.1", "200", "5", "-", "y"),
]
TABLE = [("b", 1, 10, "p", "q"), ("a", 3, 30, "t", "u"), ("a", 2, 20, "r", "s")]


def reduced(reducer, rows=TABLE):
    return [" ".join(row) for row in rows_of(run(p.CopyMap(len(rows[0])), reducer, rows))]


def test_copy_map():
    assert rows_of(run(p.CopyMap, None, TABLE)) == [("b",), ("a",), ("a",)]
    assert rows_of(run(p.CopyMap(2), None, TABLE)) == [("b", "1"), ("a", "3"), ("a", "2")]


@pytest.mark.parametrize("pattern", ["^GET", re.compile("^GET")])
def test_select_map_tests_a_field_past_those_it_copies(pattern):
    assert rows_of(run(p.SelectMap(pattern, 4), None, HITS)) == [("192.0.2.2",), ("192.0.2.1",)]


@pytest.mark.parametrize(
    ("reducer", "expected"),
    [
        (p.CopyReduce(), ["a", "a", "b"]),
        (p.CopyReduce(2, 2), ["20 r", "30 t", "10 p"]),
        (p.CopyReduce(copy=2, skip="field2"), ["20 r", "30 t", "10 p"]),
        (p.UniqueReduce(), ["a 3 30 t u", "b 1 10 p q"]),
        (p.SumReduce(1, 2), ["60"]),
        (p.UniqueSumReduce(), ["a 5", "b 1"]),
        (p.UniqueSumReduce(2, 2), ["a 5 50 t u", "b 1 10 p q"]),
        (p.UniqueCountReduce(), ["a 2", "b 1"]),
        (p.UniqueCountReduce(1), ["a 2 3", "b 1 1"]),
        (p.UniqueFirstReduce(), ["a", "b"]),
        (p.UniqueFirstReduce(1, 2), ["20", "10"]),
        (p.MaxReduce(), ["a 3 30 t u", "b 1 10 p q"]),
        (p.MinReduce(), ["a 2 20 r s", "b 1 10 p q"]),
        (p.MaxUniqueSumReduce(1), ["a 5"]),
    ],
)
def test_reducer(reducer, expected):
    assert reduced(reducer) == expected


def test_sums_by_two_fields_joined_with_a_bar():
    rows = [(f"{hit[0]}|{hit[8]}", hit[6], hit[0], hit[8]) for hit in HITS]
    assert reduced(p.UniqueSumReduce(1, 2), rows) == [
        "192.0.2.1|y 5 192.0.2.1 y",
        "192.0.2.2|x 10 192.0.2.2 x",
    ]


@pytest.mark.parametrize("reducer", [p.UniqueIndexedSumReduce, p.UniqueIndexedCountReduce])
def test_requests_per_address_and_status(reducer):
    rows = [(hit[0], hit[5], 1) for hit in HITS * 2]
    assert reduced(reducer, rows) == ["192.0.2.1 200 2", "192.0.2.1 404 2", "192.0.2.2 200 2"]


def test_max_reduce_keeps_up_to_three_of_each_group():
    rows = [("a", 9), ("a", 10), ("a", "-"), ("a", 2), ("a", 100), ("b", 1)]
    assert reduced(p.MaxReduce(3), rows) == ["a 100", "a 10", "a 9", "b 1"]


class NearestToTen(p.MaxReduce):
    def compare(self, x, y):
        return abs(x - 10) - abs(y - 10)


def test_compare_can_be_overridden():
    rows = [("a", 100), ("a", 9), ("a", 11), ("a", "10.5"), ("a", 1)]
    assert reduced(NearestToTen(3), rows) == ["a 10.5", "a 11", "a 9"]


def test_sums_are_exact():
    rows = [("a", "0.1"), ("a", "0.2"), ("b", "1e30"), ("b", "1e-30"), ("c", "-1.50"), ("c", "1.5")]
    assert reduced(p.UniqueSumReduce, rows) == ["a 0.3", f"b 1{'0' * 30}.{'0' * 29}1", "c 0"]


def test_a_sample_larger_than_the_input_is_the_input():
    assert sorted(reduced(p.SampleReduce(10))) == ["a", "a", "b"]


def test_samples_with_no_seed_differ():
    rows = [(i,) for i in range(500)]
    assert reduced(p.SampleReduce(10), rows) != reduced(p.SampleReduce(10), rows)


def test_each_record_is_equally_likely_to_be_sampled():
    weights = {"a": 1, "b": 2, "c": 3, "d": 4, "e": 10}
    rows = [(key,) for key, weight in weights.items() for _ in range(weight)]
    drawn = Counter(key for seed in range(250) for key in reduced(p.SampleReduce(4, seed), rows))
    expected = {key: 1000 * weight / len(rows) for key, weight in weights.items()}
    chi_square = sum((drawn[key] - count) ** 2 / count for key, count in expected.items())
    assert chi_square < 18.47  # Exceeded by chance once in a thousand, with 4 degrees of freedom.


class NineByPosition(Mapper):
    fields = ("ip", "client_id", "user_id", "dt_tm", "request", "status", "size", "referer", "ua")
    emits = ("path", "count")

    def process(self, input, output):
        if match := re.search(r"^GET\s+(\S+)\s", input.request):
            output.path = match[1]
            output.count = 1
        return output


def test_nine_fields_by_position_and_an_output_left_empty():
    result = run(NineByPosition, p.MaxUniqueSumReduce(10), HITS)
    assert rows_of(result) == [("/a", "1"), ("/b", "1")]
    assert not result.notes


def test_output_names():
    def names(reducer):
        return run(p.CopyMap(3), reducer, TABLE).fields

    assert names(p.UniqueSumReduce(1, 1)) == ("field0", "field1", "field2")
    assert names(p.UniqueCountReduce(1)) == ("field0", "count", "field1")
    assert run(NineByPosition, p.UniqueCountReduce(1), HITS).fields == ("path", "count", "count_2")


@pytest.mark.parametrize(
    "make",
    [
        lambda: p.CopyMap(0),
        lambda: p.CopyMap("2"),
        lambda: p.SelectMap("("),
        lambda: p.MaxReduce(1, "yes"),
        lambda: p.SampleReduce(-1),
        lambda: p.Quantile("size", 95),
        lambda: p.Sum(3),
        lambda: p.AggregateReduce(hits=1),
        lambda: p.JoinReduce("outer"),
    ],
)
def test_wrong_arguments_are_refused(make):
    with pytest.raises(UsageError):
        make()
