"""Output as whole lines, the order of the input, and how a failure names its component."""

import json
from pathlib import Path

import pytest

from mr_predefined import CopyMap, CopyReduce, PickMap
from mrcore import Job, Mapper, MRError, Reducer, Stage, UsageError, open_dataset
from mrcore.streaming.plan import POSITION
from support import output, rows_of, run, write


class LineMap(Mapper):
    emits = ("line",)
    emits_lines = True

    def process(self, input, output):
        return (f"{input[0]}\t\\n",)


class LineReduce(Reducer):
    emits = ("line",)
    emits_lines = True

    def reduce(self, key, records):
        return (f"{key}\t\\n",)


@pytest.mark.parametrize("parts", ["tsv", "gzip"])
@pytest.mark.parametrize("components", [(LineMap, None), (CopyMap, LineReduce)])
def test_lines_are_written_as_they_are_and_read_as_a_plain_file(components, parts):
    result = run(*components, [("a",), ("b",)], outdir="out", parts=parts)
    assert (rows_of(result), result.counters) == ([("a\t\\n",), ("b\t\\n",)], {})
    assert parts != "tsv" or output("out") == b"a\t\\n\nb\t\\n\n"
    assert json.loads(Path("out/_schema.json").read_text())["version"] == 3
    assert list(open_dataset("out").rows()) == [["a\t\\n"], ["b\t\\n"]]
    again = Job(indir="out", mapper=PickMap(1, 0)).run(debug=True)
    assert rows_of(again) == [("\\n", "a"), ("\\n", "b")]


@pytest.mark.parametrize("setting", [{"parts": "parquet"}, {"partition_by": "line"}])
def test_lines_cannot_be_stored_by_field(setting):
    with pytest.raises(UsageError, match="whole lines"):
        run(LineMap, None, [("a",)], outdir="out", **setting)


def test_only_the_last_component_may_emit_lines():
    indir = write("in", [("a",)])
    for stages in ([Stage(LineMap), Stage(CopyMap)], [Stage(LineMap, CopyReduce)]):
        with pytest.raises(UsageError, match="last component"):
            Job(stages=stages, indir=indir).run(debug=True)


@pytest.mark.parametrize("settings", [{"debug": True}, {"workers": 2}])
def test_positions_sort_in_the_order_of_the_input(settings):
    values = [str(n * 7919 % 6000) for n in range(6000)]
    rows = [(value, "padding" * 5) for value in values]
    paths = [write("z", rows[:5000]), write("a", rows[5000:])]
    job = Job(indir=paths, mapper=PickMap(POSITION, 0), reducer=CopyReduce(1, 1))
    assert [value for (value,) in rows_of(job.run(memory="64K", **settings))] == values


class Wrapper(Mapper):
    display_name = "TheirJob"

    def begin(self):
        hidden = {"__tracebackhide__": True}
        exec(compile("def call(f): f()", "plumbing.py", "exec"), hidden)
        hidden["call"](lambda: 1 / 0)

    def process(self, input, output):
        return input


def test_a_failure_has_the_display_name_and_no_hidden_frames():
    with pytest.raises(MRError, match="TheirJob failed in begin") as caught:
        run(Wrapper, None, [("a",)])
    assert "ZeroDivisionError" in str(caught.value)
    assert "plumbing.py" not in str(caught.value)
