"""Groups, their order, and combining."""

import datetime
import pickle
import random
from decimal import Decimal
from itertools import repeat
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mr_predefined import CopyMap, MaxReduce, UniqueCountReduce, UniqueFirstReduce
from mrcore import Mapper, MRError, Reducer, encode, number, sort_key
from mrcore.model.order_tokens import order_token
from mrcore.streaming.plan import BoundReducer, Step
from mrcore.streaming.shuffle import Shuffle, read_states
from support import output, rows_of, run, write


def reducer(reduce, **members):
    return type("Custom", (Reducer,), {"reduce": reduce, **members})


@pytest.mark.parametrize(
    ("key_fields", "expected"),
    [(0, ["()"]), (1, ["'1'", "'2'"]), (2, ["('1', 'a')", "('1', 'b')", "('2', 'a')"])],
)
def test_the_key_is_text(key_fields, expected):
    keys = reducer(
        lambda self, key, records: (repr(key),),
        key_fields=key_fields,
        fields={"n": int},
        emits=("key",),
    )
    rows = [(2, "a"), (1, "b"), (1, "a"), (1, "a")]
    assert [record.key for record in run(CopyMap(2), keys, rows).records] == expected


NUMBERS = st.one_of(
    st.integers(), st.floats(allow_nan=False), st.decimals(allow_nan=False), st.none()
)
TIMES = st.datetimes(timezones=st.sampled_from([datetime.timezone.utc]))


@pytest.mark.parametrize("values", [NUMBERS, st.text(), st.dates(), TIMES])
@given(data=st.data(), descending=st.booleans())
def test_tokens_sort_as_their_values(values, data, descending):
    found = data.draw(st.lists(values, max_size=12))
    missing = [value for value in found if value in (None, "")]
    present = sorted(
        (value for value in found if value not in (None, "")),
        key=lambda v: Decimal(v) if isinstance(v, int | float) else v,
        reverse=descending,
    )
    # With a suffix, as when a second field follows.
    assert (
        sorted(found, key=lambda v: encode(order_token(v, descending) + "5")) == missing + present
    )


def passing(self, key, records):
    return records


def test_order_sorts_a_group_by_value_then_by_line():
    rows = [("a", 10, "x"), ("a", "9.0", "y"), ("a", "-", "z"), ("a", 9, "z"), ("a", -1, "x")]
    fields = {"key": str, "n": number, "text": str}

    def ordered(*order):
        custom = reducer(passing, fields=fields, order=order)
        return [f"{r.n}{r.text}" for r in run(CopyMap(3), custom, rows).records]

    assert ordered("n") == ["z", "-1x", "9z", "9.0y", "10x"]
    assert ordered("-n") == ["z", "10x", "9z", "9.0y", "-1x"]
    assert ordered("-text", "n") == ["z", "9z", "9.0y", "-1x", "10x"]


def test_order_by_time_holds_through_spills_and_partitions():
    rng = random.Random(5)
    start = datetime.datetime(2024, 1, 1, tzinfo=datetime.timezone.utc)
    times = [
        (start + datetime.timedelta(hours=hour)).astimezone(
            datetime.timezone(datetime.timedelta(hours=rng.randint(-11, 11)))
        )
        for hour in range(600)
    ]
    rows = [(key, time.isoformat()) for key in "abc" for time in rng.sample(times, 600)]
    fields = {"key": str, "time": datetime.datetime.fromisoformat}
    custom = reducer(passing, fields=fields, order=("time",))
    records = run(CopyMap(2), custom, rows, memory="8K", reducers=2).records
    assert [record.time for record in records if record.key == "b"] == list(map(str, times))


class Earliest(UniqueFirstReduce):
    fields = {"key": str, "time": int}
    order = ("time",)


def test_first_follows_order_when_combined():
    assert rows_of(run(CopyMap(2), Earliest(2), [("a", 10), ("a", 9)])) == [("a", "9")]


class Numbering(Reducer):
    emits = ("n", "key")
    seen = 0

    def reduce(self, key, records):
        self.seen += 1
        return self.seen, key


def test_one_reducer_is_one_task_for_a_reducer_that_could_tell():
    rows = [(f"{n:05}",) for n in range(4000)]
    result = run(CopyMap, Numbering, rows, debug=False, workers=3, memory="12K")
    assert rows_of(result) == [(str(n + 1), f"{n:05}") for n in range(4000)]


class KeepsTheRecord(Reducer):
    """Its state is the first record that it is given, which it then changes."""

    fields = {"key": str, "n": int}

    def start(self):
        return None

    def add(self, state, record):
        return self.merge(state, record)

    def merge(self, a, b):
        if a is None or b is None:
            return a or b
        assert sort_key(a) == sort_key(b) == b"a\t5"
        a.n += b.n
        return a

    def finish(self, key, state):
        return state


@pytest.mark.parametrize("memory", ["1K", "1G"])
def test_add_gets_a_fresh_picklable_record_each_time(memory):
    assert rows_of(run(CopyMap(2), KeepsTheRecord, [("a", 5)] * 99, memory=memory)) == [
        ("a", "495")
    ]


class ForgetsToReturn(KeepsTheRecord):
    def start(self):
        return []

    def add(self, state, record):
        state.append(record.n)


def test_a_forgotten_return_is_named():
    with pytest.raises(MRError, match=r"add\(\) must return the state"):
        run(CopyMap(2), ForgetsToReturn, [("a", 5)])


def test_an_error_in_reduce_is_fatal_and_names_the_key():
    failing = reducer(lambda self, key, records: 1 / 0)
    with pytest.raises(MRError, match=r"(?s)on the key 'k'.*1 / 0.*ZeroDivisionError"):
        run(CopyMap, failing, [("k",)], max_bad=5)


def test_final_gives_one_part_file_and_others_give_one_for_each_reducer(tmp_path):
    rows = [(key, len(key)) for key in ("a", "bbb", "cc")]
    run(CopyMap(2), reducer(passing, final=MaxReduce(2, True)), rows, reducers=4, outdir="top")
    run(CopyMap(2), reducer(passing), rows, reducers=4, outdir="all")
    assert output("top") == b"bbb\t3\ncc\t2\n"
    assert [len(list(tmp_path.glob(f"{name}/part-*"))) for name in ("top", "all")] == [1, 4]


class CountByReduce(Reducer):
    emits = ("key", "count")

    def reduce(self, key, records):
        return key, sum(1 for _ in records)


def test_keys_with_bytes_below_tab_have_one_order_combined_or_not():
    rows = [(key,) for key in ("a\x01", "a", "a\x0b", "a\x08b", "a\x0b1", "a b", "a\x01")]
    expected = sorted((key, str(rows.count((key,)))) for (key,) in set(rows))
    assert rows_of(run(CopyMap, CountByReduce, rows)) == expected
    assert rows_of(run(CopyMap, UniqueCountReduce, rows)) == expected


class SideFileByPath(Mapper):
    def process(self, input, output):
        return (Path(self.side_file(Path("./lists/stop.txt"))).read_text(),)


@pytest.mark.parametrize("listed", ["./lists/stop.txt", Path("lists/stop.txt")])
def test_a_side_file_can_be_named_by_a_path(listed):
    write("lists/stop.txt", "the")
    assert rows_of(run(SideFileByPath, None, [("a",)], files=[listed])) == [("the",)]


@pytest.mark.parametrize(
    "states",
    [[[1], [-2, 30]], [[1], []], [[True], [1]], [[1], (2,)], [[10**5000]], [[1.0]], [{"g"}], [7]],
    ids=range(8),
)
def test_states_come_back_as_they_were(states):
    shuffle = Shuffle(Step(1, (), ("key",), BoundReducer(Reducer(), ("key",), ("key",), 1)))
    # Another task's states may be in the other form.
    for others in ([], [[5]], [{5}]):
        lines = b"".join(shuffle.state_lines(repeat(b""), each) for each in (states, others))
        found = list(read_states(lines.decode().split()))
        assert found == [*states, *others]
        assert list(map(pickle.dumps, found)) == list(map(pickle.dumps, [*states, *others]))
