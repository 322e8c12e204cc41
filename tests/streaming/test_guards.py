"""Rules of the tasks that only a particular input shows."""

import resource
from functools import partial

import attrs
import pytest

from mr_predefined import CopyMap, UniqueSumReduce
from mrcore import Importer, Job, Reducer, Unparsable
from support import mr, output, rows_of, run, write


def test_a_batch_that_the_fold_refuses_is_not_counted_twice():
    records = [("k", 1)] * 1000 + [("k", "bad")] + [("k", 1)] * 1000
    result = run(CopyMap(2), UniqueSumReduce(), records, memory="64K", max_bad=1)
    assert (rows_of(result), result.bad_records) == ([("k", "2000")], 1)


class Tallying(Reducer):
    emits = ("key", "count")

    def start(self):
        return 0

    def add(self, state, record):
        return state + 1

    def merge(self, a, b):
        return a + b

    def finish(self, key, state):
        return key, state


class WithHeader(Tallying):
    def begin(self):
        return "edge", 0


class WithFooter(Tallying):
    def end(self):
        return "edge", 0


@pytest.mark.parametrize(("reducer", "place"), [(WithHeader, 0), (WithFooter, -1)])
def test_a_reducer_with_begin_or_end_gets_its_partition_whole(reducer, place):
    keys = [(f"{number:04}",) for number in range(500)]
    rows = rows_of(run(CopyMap(), reducer(), keys, debug=False, workers=2, memory="64K"))
    assert rows.pop(place) == ("edge", "0")
    assert rows == [(key, "1") for (key,) in keys]


@attrs.define(slots=False)
class Traces(Importer):
    """An indented line continues the record before it."""

    name = "traces"
    fields = ("message",)
    splittable = False

    def read(self, lines):
        held = []
        for line in lines:
            if held and not line.startswith(" "):
                yield self._record(held)
                held = []
            held.append(line)
        if held:
            yield self._record(held)

    def _record(self, held):
        return Unparsable("bad") if held[0] == "bad" else ["".join(held)]


class DeclaredTraces(Traces):
    looks_ahead = True


@pytest.mark.parametrize("importer", [Traces, DeclaredTraces])
def test_an_importer_that_looks_ahead_has_its_own_lines_rejected(importer):
    log = write("app.log", b"a\n 1\nbad\n 2\nc\nbad\n")
    result = Job(format=importer, indir=log, outdir="out").run(debug=True, max_bad=3)
    assert rows_of(result) == [("a 1",), ("c",)]
    kept = [line.split(b"\t") for line in output("out/_rejected").splitlines()]
    assert [(line[2], line[4]) for line in kept] == [(b"3", b"bad"), (b"4", b" 2"), (b"6", b"bad")]


@pytest.mark.slow
def test_very_many_columns_take_little_memory():
    table = write("wide.tsv", [[f"c{number}" for number in range(20_000)]] + [range(20_000)] * 5)
    limit = partial(resource.setrlimit, resource.RLIMIT_DATA, (300 << 20, 300 << 20))
    done = mr("run", "--map", "CopyMap(20000)", "--format", "tsv", "-i", table, preexec_fn=limit)
    assert done.stdout.count("\t19999\n") == 5
