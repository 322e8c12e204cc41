"""A name that would be ignored is refused or warned about, and a user's own names are left be."""

from pathlib import Path

import pytest

from mr_predefined import CopyMap, CopyReduce, UniqueCountReduce
from mrcore import Job, Stage, UsageError
from support import rows_of, run, write


def declared(base, **members):
    return type("Mine", (base,), members)


def method(self, *arguments):
    return None


def run_with(**members):
    return declared(Job, **members)().run(indir=write("in", [("a",)]), debug=True, outdir="out")


@pytest.mark.parametrize(
    ("base", "name", "ours"),
    [
        (CopyMap, "process_begin", "begin()"),
        (CopyMap, "process_end", "end()"),
        (CopyMap, "mapper_final", "end()"),
        (CopyMap, "emit_separator", "mr show --as"),
        (CopyMap, "field_separator", "`format`"),
        (CopyMap, "catch_errors", "--max-bad"),
        (CopyReduce, "reducer_final", "end()"),
        (CopyReduce, "process_term", "reduce(self, key, records)"),
        (CopyReduce, "process", "a Mapper's process"),
        (CopyReduce, "combiner", "start, add, merge and finish"),
        (Job, "steps", "`stages`"),
        (Job, "job", "`stages`"),
        (Job, "mapper_init", "begin()"),
        (Job, "extra", "`files`"),
    ],
)
def test_rubys_and_mrjobs_names_get_a_warning_with_ours(base, name, ours, capsys):
    mine = declared(base, **{name: method})
    parts = {CopyMap: {"mapper": mine}, CopyReduce: {"stages": [Stage(None, mine)] * 2}}
    assert rows_of(run_with(**parts.get(base, {name: method}))) == [("a",)]
    (warning,) = capsys.readouterr().err.splitlines()
    assert warning.startswith(f"warning: Mine.{name} is ignored")
    assert ours in warning


def test_a_method_that_the_class_calls_is_its_own(capsys):
    mine = declared(CopyMap, process_end=method, end=lambda self: self.process_end())
    run(mine, None, [("a",)])
    assert capsys.readouterr().err == ""


def test_a_job_may_have_attributes_that_merely_resemble_settings(capsys):
    own = {"status": 404, "date_format": "%Y", "time_format": "%H", "states": ["CA"], "stage": "x"}
    own |= {"mapping": {}, "filter": "x", "paths": ["/"], "ports": [80], "index": "x", "parts": 4}
    assert rows_of(run_with(**own)) == [("a",)]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "own",
    [{"parts": "wheels"}, {"partition_by": "month"}, {"partition_by": ("a", "b")}, {"part": "x"}],
    ids=str,
)
def test_a_later_setting_never_makes_a_job_fail(own, capsys):
    assert rows_of(run_with(**own)) == [("a",)]
    assert Path("out/part-00000").read_text() == "a\n"
    assert capsys.readouterr().err.startswith("warning: ")


@pytest.mark.parametrize(
    ("name", "value", "meant"),
    [
        ("infiles", "logs", "indir"),
        ("input_dir", "logs", "indir"),
        ("outdor", "out", "outdir"),
        ("output_dir", "out", "outdir"),
        ("log_format", "csv", "format"),
        ("reduser", UniqueCountReduce, "reducer"),
        ("map", CopyMap(), "mapper"),
        ("num_reducers", 2, "reducers"),
        ("stage", [Stage(CopyMap)], "stages"),
        ("hadoop_opts", {}, "hadoop_options"),
    ],
)
def test_a_misspelt_setting_is_refused(name, value, meant):
    with pytest.raises(UsageError, match=f"Did you mean '{meant}'"):
        run_with(**{name: value})


def test_a_more_distant_name_gets_a_warning(capsys):
    assert rows_of(run_with(output_path="x")) == [("a",)]
    assert "Did you mean 'outdir'" in capsys.readouterr().err


def test_unequal_numbers_of_tabs_get_a_hint(capsys):
    mapper = declared(CopyMap, fields=("line",), bind=method)
    run(mapper, None, b"one two\nthree\tfour\n")
    assert "--format text" in capsys.readouterr().err
    run(mapper, None, b"one\ttwo\nthree\tfour\n")
    assert "--format text" not in capsys.readouterr().err
