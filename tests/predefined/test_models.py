"""Each predefined reducer against its model, however the work is divided."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import models
from mr_predefined import CopyMap, SampleReduce
from mrcore import Mapper, Reducer
from mrcore.testing import check_combinable
from support import rows_of, run

ROWS = st.lists(
    st.tuples(*map(st.sampled_from, (models.KEYS, models.NUMBERS, models.NUMBERS, models.TEXTS))),
    max_size=60,
)
COMBINABLE = [name for name in models.CASES if not name.startswith("copy")]


class Called(Mapper):
    """CopyMap, but without its promise, so that `process` really runs."""

    def __init__(self, width):
        self.fields = tuple(f"field{i}" for i in range(width))

    def process(self, input, output):
        for i, value in enumerate(input):
            output[i] = value
        return output


class Uncombined(Reducer):
    """Feeds a combinable reducer from `reduce`, one record at a time and in one state."""

    def __init__(self, inner):
        self.inner, self.key_fields, self.final = inner, inner.key_fields, inner.final

    def bind(self, input_names):
        emits = self.inner.bind(input_names)
        self.fields = self.inner.fields
        self.names = input_names
        return emits

    def reduce(self, key, records):
        from mrcore import texts
        from mrcore.model.records import Schema
        from mrcore.streaming.codegen import record_reader

        schemas = map(Schema, self.inner.views or ())
        views = [record_reader(s, list(map(self.names.index, s.names))) for s in schemas]
        state = self.inner.start()
        for record in records:
            state = self.inner.add(state, [view(texts(record)) for view in views] or record)
        return self.inner.finish(key, state)


@pytest.mark.slow
@pytest.mark.parametrize("name", models.CASES)
@settings(max_examples=40)
@given(rows=ROWS, memory=st.sampled_from(["1K", "8K", "512M"]), called=st.booleans())
def test_matches_the_model_with_and_without_spills(name, rows, memory, called):
    width, reducer, _ = models.CASES[name]
    mapper = Called(width) if called else CopyMap(width)
    assert rows_of(run(mapper, reducer, rows, memory=memory)) == models.expected(name, rows)


@pytest.mark.parametrize("name", models.CASES)
@settings(max_examples=15)
@given(rows=ROWS, reducers=st.integers(2, 7))
def test_more_reducers_give_the_same_lines(name, rows, reducers):
    width, reducer, _ = models.CASES[name]
    found = rows_of(run(CopyMap(width), reducer, rows, reducers=reducers, memory="4K"))
    assert sorted(found) == sorted(models.expected(name, rows))


@pytest.mark.parametrize("name", COMBINABLE)
@settings(max_examples=15)
@given(rows=ROWS)
def test_combining_changes_nothing(name, rows):
    width, reducer, _ = models.CASES[name]
    assert rows_of(run(CopyMap(width), Uncombined(reducer), rows)) == models.expected(name, rows)


@pytest.mark.parametrize("name", COMBINABLE)
def test_obeys_the_laws_of_combining(name):
    width, reducer, _ = models.CASES[name]
    rows = [row[:width] for row in models.random_rows(random.Random(1), 60)]
    assert check_combinable(reducer, rows, rounds=10) is None


@pytest.mark.parametrize("name", models.CASES)
def test_workers_and_key_ranges_change_nothing(name, spills):
    width, reducer, _ = models.CASES[name]
    rows = models.random_rows(random.Random(name), 3000)
    found = run(CopyMap(width), reducer, rows, debug=False, workers=3, memory="24K")
    assert rows_of(found) == models.expected(name, rows)


def test_a_seed_gives_one_sample_however_the_work_is_divided():
    rows = models.random_rows(random.Random(2), 2000)
    divisions = [
        {},
        {"memory": "4K", "reducers": 3},
        {"debug": False, "workers": 3, "memory": "9K"},
    ]
    samples = [rows_of(run(CopyMap(2), SampleReduce(25, seed=7), rows, **d)) for d in divisions]
    assert samples[0] == samples[1] == samples[2]
    assert len(samples[0]) == 25
    assert samples[0] != rows_of(run(CopyMap(2), SampleReduce(25, seed=8), rows))
