"""`--stats`, `--quiet`, and the rest of what a program that runs jobs relies on."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from mr_predefined import PickMap
from mrcore import Job, Mapper, MRError, UsageError, as_dict
from mrcore.testing import run_mapper
from support import ROOT, rows_of, run, write


class Halves(Mapper):
    fields = {"n": int}

    def process(self, input, output):
        self.increment("halved")
        return (input.n // 2,)


def stats():
    found = json.loads(Path("stats.json").read_text())
    assert found.pop("seconds") >= 0
    return found


def test_the_stats_of_a_run(capsys):
    settings = {"max_bad": 1, "hadoop_options": {"x": 1}, "stats": "stats.json", "quiet": True}
    run(Halves, None, [(4,), ("x",), (8,)], **settings)
    assert stats() == {
        "ok": True,
        "records_in": 3,
        "records_out": 2,
        "bad_records": 1,
        "unparsable_lines": 0,
        "counters": {"halved": 2},
        "warnings": ["-D has no effect on the engine local"],
    }
    said = capsys.readouterr().err
    assert "warning: -D has no effect" in said
    assert "rejected" in said


def test_any_failure_replaces_an_earlier_success(mr_here):
    succeed = ["run", "--map", "CopyMap", "-i", write("in", [("a",)]), "--debug"]
    failures = {"there is no job file": (1, ["gone.py"]), "ZeroDivision": (1, ["broken.py"])}
    failures["unknown mapper"] = (2, ["--map", "Gone"])
    write("broken.py", "1 / 0")
    for message, (status, arguments) in failures.items():
        mr_here(*succeed, "--stats", "stats.json")
        assert (stats()["ok"], stats()["records_out"], "error" in stats()) == (True, 1, False)
        mr_here("run", *arguments, "--stats", "stats.json", status=status)
        assert not stats()["ok"]
        assert message in stats()["error"]
    with pytest.raises(MRError):
        run(Halves, None, [("x",)], stats="stats.json")
    assert "cannot take 'x'" in stats()["error"]


class Peeking(Mapper):
    def process(self, input, output):
        return (stats()["ok"],)


def test_a_run_that_has_not_ended_is_not_ok():
    write("stats.json", '{"ok": true}')
    assert rows_of(run(Peeking, None, [("a",)], stats="stats.json")) == [("False",)]


@pytest.mark.parametrize("path", ["input.tsv", "no/such/stats.json", "-", "."])
def test_a_bad_place_for_stats_is_refused_before_any_work(path):
    with pytest.raises(UsageError, match="--stats"):
        run(Halves, None, [(4,)], stats=path, outdir="out")
    assert (Path("input.tsv").read_text(), Path("out").exists()) == ("4\n", False)


@pytest.mark.parametrize("text", ['{"a": 1}\n{"a": 2}\n', '[\n  {"a": 1}\n]\n'])
def test_stats_do_not_overwrite_a_json_input(text):
    write("events.json", text)
    with pytest.raises(UsageError, match="other data"):
        Job(mapper=PickMap("a"), indir="events.json").run(stats="events.json")
    assert Path("events.json").read_text() == text


def test_stats_do_not_overwrite_a_manifest():
    run(Halves, None, [(4,)], outdir="out")
    manifest = Path("out/_schema.json").read_bytes()
    with pytest.raises(UsageError, match="other data"):
        run(Halves, None, [(4,)], stats="out/_schema.json")
    assert Path("out/_schema.json").read_bytes() == manifest


def test_quiet_leaves_only_warnings_and_errors(mr_here, logs):
    command = ["-i", logs, "--debug", "--quiet", "--stats", "stats.json"]
    assert mr_here("run", "--map", "CopyMap", *command).stderr == ""
    assert mr_here("summarize", *command).output == "1000\n"
    assert stats()["records_in"] == 1000
    assert mr_here("run", "--map", "CopyMap", *command, "-Dx=1").stderr.startswith("warning: -D")
    assert "mr: error" in mr_here("run", "--map", "PickMap('no')", *command, status=2).stderr


def test_records_turn_into_dicts_whatever_their_names():
    names = ("a b", "items", "time", "_time")
    (record,) = run_mapper(PickMap(0, 1, 2, 3), [tuple("wxyz")], names).records
    assert dict(record) == as_dict(record) == dict(zip(names, "wxyz", strict=True))
    (record,) = run_mapper(PickMap("keys"), [{"keys": "3"}]).records
    assert (record.keys, as_dict(record)) == ("3", {"keys": "3"})


def test_mypy_checks_the_keywords_of_run():
    pytest.importorskip("mypy")
    calls = ['outdir="x", workers=2, since="7d"', 'outdri="x"', 'workers="two"']
    write("use.py", "from mrcore import Job\n" + "".join(f"Job().run({c})\n" for c in calls))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", Path("use.py").resolve()]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert [line.split(":")[1] for line in said.splitlines() if ": error" in line] == ["3", "4"]


class Meeting(Mapper):
    def process(self, input, output):
        ARRIVED[input[0]].set()
        assert MAY_LEAVE[input[0]].wait(60)
        return input


ARRIVED, MAY_LEAVE = {}, {}


def test_a_property_that_the_engine_ignores_is_warned_of(capsys):
    run(None, None, [("a",)], hadoop_options={"x": "1"})
    assert "warning: -D has no effect" in capsys.readouterr().err


def test_overlapping_runs_in_threads_restore_stdout():
    before, threads = sys.stdout, {}
    for name in "ab":
        ARRIVED[name], MAY_LEAVE[name] = threading.Event(), threading.Event()
        job = Job(mapper=Meeting, indir=write(name, [(name,)]))
        threads[name] = threading.Thread(target=job.run, kwargs={"debug": True})
        threads[name].start()
        assert ARRIVED[name].wait(60)
    for name in "ab":
        MAY_LEAVE[name].set()
        threads[name].join()
    assert sys.stdout is before


class Stops(Mapper):
    def process(self, input, output):
        return (Path(self.side_file("stop.txt")).read_text(),)


def test_a_side_file_that_is_given_replaces_the_jobs_own():
    job = Job(mapper=Stops, files=write("stop.txt", "own"), indir=write("in", [("a",)]))
    assert rows_of(job.run(files=[write("alt/stop.txt", "given")], debug=True)) == [("given",)]
