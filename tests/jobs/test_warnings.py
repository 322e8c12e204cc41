"""What a run warns of, and which of its warnings --quiet keeps."""

import json
from pathlib import Path

import pytest

from mr_predefined import CopyMap, FilterMap, JoinReduce, PickMap
from mrcore import Input, Job, Mapper, Reducer
from support import rows_of, run, write


@pytest.mark.parametrize(
    ("condition", "is_mistake"),
    [
        ("status=503", False),
        ("status>=600", False),
        ("method=BREW", False),
        ("path~^/nowhere", False),
        ("status in 502,503", False),
        ("status=5xx", True),
        ("status=error", True),
        ("method=get", True),
        ("hour=1", True),
        ("status=502,503", True),
    ],
)
def test_quiet_hides_an_unmet_condition_unless_it_is_a_mistake(
    mr_here, logs, condition, is_mistake
):
    command = ["summarize", logs, "--debug", "--where", condition]
    said = mr_here(*command, "--quiet", "--stats", "stats.json").stderr
    assert said.startswith("warning: no record met") if is_mistake else said == ""
    assert "no record met" in json.loads(Path("stats.json").read_text())["warnings"][0]
    assert "warning: no record met" in mr_here(*command).stderr


@pytest.mark.parametrize("own_mappers", [True, False])
def test_each_input_of_a_join_has_its_own_warning(own_mappers):
    paths = [write("left", [("k", "old")]), write("right", [("k", "new")])]
    if own_mappers:
        inputs = [Input(path, mapper=FilterMap(0, 1, where="field1=new")) for path in paths]
        result = Job(indir=inputs, reducer=JoinReduce).run(debug=True)
    else:
        job = Job(indir=paths, mapper=CopyMap(2), reducer=JoinReduce)
        result = job.run(where="field1=new", debug=True)
    assert list(result.warnings()) == [
        "warning: no record of the 1st input met field1=new. Values of field1: 'old'."
    ]


def test_a_condition_that_one_of_several_files_meets_gets_no_warning():
    paths = [write("monday", [("k", "old")]), write("tuesday", [("k", "new")])]
    result = Job(indir=paths, mapper=PickMap(0)).run(where="field1=new", debug=True)
    assert (rows_of(result), list(result.warnings())) == ([("k",)], [])


class Numbers(Mapper):
    fields = {"k": str, "v": int}
    emits = {"k": str, "v": int}

    def process(self, input, output):
        return input


class Falling(Reducer):
    order = ("-v",)

    def reduce(self, key, records):
        return records


class FallingNumbers(Falling):
    fields = {"k": str, "v": int}


def test_numbers_that_are_ordered_as_text_get_a_warning_whose_cure_works():
    rows = [("a", 9), ("a", 100)]
    (warning,) = run(Numbers, Falling, rows).warnings()
    assert "Falling.order sorts 'v' as text" in warning
    assert warning.endswith('fields = {"k": str, "v": int}')
    cured = run(Numbers, FallingNumbers, rows)
    assert (rows_of(cured), list(cured.warnings())) == ([("a", "100"), ("a", "9")], [])
