import json
import math
import pickle
import random
from collections import Counter

import pytest

import models
import mr_predefined as p
from mrcore import Aggregator, encode
from mrcore.testing import check_combinable, run_reducer

NAMES = ("key", "n", "m", "text")
ROWS = models.random_rows(random.Random(3), 400)


def numbers(group):
    return sorted(v for v in (models.value(row[1]) for row in group) if v is not None)


def by_m(group):
    timed = [row for row in group if models.value(row[2]) is not None]
    return sorted(timed, key=lambda row: models.value(row[2]))


def most_frequent(group):
    counts = Counter(row[3] for row in group)
    return sorted(counts, key=lambda text: (-counts[text], encode(text)))[:2]


EXACT = {
    "count": (p.Count(), lambda g: str(len(g))),
    "sum": (p.Sum("n"), lambda g: models.total(g, 1)),
    "min": (p.Min("n"), lambda g: models.as_text(numbers(g)[0])),
    "max": (p.Max("n"), lambda g: models.as_text(numbers(g)[-1])),
    "first": (p.First("n"), lambda g: g[0][1]),
    "last": (p.Last("text"), lambda g: g[-1][3]),
    "earliest": (p.First("text", by="m"), lambda g: by_m(g)[0][3]),
    "latest": (p.Last("m", by="m"), lambda g: by_m(g)[-1][2]),
    "distinct": (p.Distinct("n"), lambda g: str(len({row[1] for row in g}))),
    "median": (
        p.Quantile("n", 0.5),
        lambda g: models.as_text(numbers(g)[(len(numbers(g)) - 1) // 2]),
    ),
    "top": (p.Top("text", 2), lambda g: json.dumps(most_frequent(g), ensure_ascii=False)),
    "highest": (
        p.Top("n", 3, by="value"),
        lambda g: f"[{', '.join(map(models.as_text, numbers(g)[:-4:-1]))}]",
    ),
}
OTHERS = [
    p.Mean("n"),
    p.Sample("text", 3),
    p.Quantile("n", 0.9, approx=True),
    p.Distinct("n", approx=True),
]


def aggregate(aggregator, values):
    reducer = p.AggregateReduce(0, result=aggregator)
    return run_reducer(reducer, [(value,) for value in values], ["n"]).records[0].result


def test_all_in_one_pass_match_their_models():
    reducer = p.AggregateReduce(**{name: case[0] for name, case in EXACT.items()})
    result = run_reducer(reducer, ROWS, NAMES)
    assert result.fields == ("key", *EXACT)
    assert result.records == [
        (group[0][0], *(model(group) for _, model in EXACT.values()))
        for group in models.groups(ROWS)
    ]


@pytest.mark.parametrize("aggregator", [case[0] for case in EXACT.values()] + OTHERS)
def test_obeys_the_laws_of_combining(aggregator):
    assert check_combinable(aggregator, ROWS[:80], NAMES, rounds=10) is None


def test_the_sketch_does_not_depend_on_where_it_turns_from_a_set_into_registers():
    rows = [(i,) for i in range(450)]
    assert check_combinable(p.Distinct("n", approx=True), rows, ["n"], rounds=10) is None


@pytest.mark.parametrize(
    ("aggregator", "values", "expected"),
    [
        (p.Mean("n"), [1, 2, "-", 2], "1.66666666666667"),
        (p.Mean("n"), [10**20 + 1, 10**20 + 3], str(10**20 + 2)),
        (p.Mean("n"), ["-"], ""),
        (p.Min("n"), ["-"], ""),
        (p.Max("n"), [9, 10], "10"),
        (p.Quantile("n", 0.5), ["-"], ""),
        (p.Quantile("n", 0), [3, 1, 2], "1"),
        (p.Quantile("n", 1), [3, 1, 2], "3"),
        (p.Quantile("n", 0.07), range(1, 101), "7"),
        (p.Sample("n", 5), ["a", "a"], '["a", "a"]'),
    ],
)
def test_value(aggregator, values, expected):
    assert aggregate(aggregator, values) == expected


@pytest.mark.parametrize("count", [200, 201, 3000, 40_000, 150_000])
def test_approximate_distinct_is_within_three_standard_errors(count):
    estimate = int(aggregate(p.Distinct("n", approx=True), range(count)))
    assert abs(estimate - count) <= (0 if count <= 200 else 0.024 * count)


@pytest.mark.parametrize("q", [0.01, 0.5, 0.95, 0.999])
def test_approximate_quantile_is_within_half_a_percent(q):
    rng = random.Random(q)
    values = [round(rng.lognormvariate(8, 3), 3) * rng.choice([1, 1, -1]) for _ in range(5000)]
    exact = sorted(values)[math.ceil(round(q * 5000, 6)) - 1]
    assert float(aggregate(p.Quantile("n", q, approx=True), values)) == pytest.approx(exact, 0.005)


@pytest.mark.parametrize(
    ("aggregator", "kind"), [(p.Distinct("n", True), str), (p.Quantile("n", 0.5, True), int)]
)
def test_approximate_states_stop_growing(aggregator, kind):
    state, sizes = aggregator.start(), []
    for value in range(100_000, 1_000_000, 30):
        state = aggregator.add(state, [kind(value)])
    for offset in (1, 2):
        for value in range(100_000 + offset, 1_000_000, 90):
            state = aggregator.add(state, [kind(value)])
        sizes.append(len(pickle.dumps(state)))
    assert sizes[0] == sizes[1] < 32_000


def test_a_sample_favours_no_record():
    rows = [(key, text) for key in range(600) for text in "abbccc"]
    result = run_reducer(p.AggregateReduce(one=p.Sample("text", 1)), rows, ["key", "text"])
    drawn = Counter(json.loads(record.one)[0] for record in result.records)
    expected = {"a": 100, "b": 200, "c": 300}
    assert sum((drawn[text] - n) ** 2 / n for text, n in expected.items()) < 13.82


class Letters(Aggregator):
    """Takes no `times`, and wants as text the field that Sum wants as a number."""

    fields = ("n",)

    def start(self):
        return 0

    def add(self, state, record):
        return state + len(record.n)

    def merge(self, a, b):
        return a + b

    def finish(self, key, state):
        return state


def test_each_aggregator_gets_its_own_view_of_a_record():
    reducer = p.AggregateReduce(sum=p.Sum("n"), letters=Letters, hits=p.Count)
    assert run_reducer(reducer, [("a", "007")] * 3, ["key", "n"]).records == [("a", "21", "9", "3")]


class Halves(p.Sum):
    fields = {"n": lambda text: int(text) // 2}

    def __init__(self):
        pass


def test_an_aggregators_class_may_hold_a_lambda():
    reducer = p.AggregateReduce(0, halves=Halves)
    assert run_reducer(reducer, [(4,), (9,)], ["n"]).records == [("6",)]
    check_combinable(Halves, [(4,), (9,)])
