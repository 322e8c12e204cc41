import json
import os
from pathlib import Path

import pytest

from support import EXAMPLES, SAMPLE_LOG, log_line, mr, output, write

TWO_JOBS = """
from mr_predefined import CopyMap, MaxReduce, UniqueCountReduce
from mrcore import Job, Mapper, Stage

class Stop(Mapper):
    def process(self, input, output):
        breakpoint()
        return input

class Debugged(Job):
    mapper = Stop

class Staged(Job):
    stages = [Stage(CopyMap, UniqueCountReduce), Stage(None, MaxReduce(1, overall=True))]
"""


@pytest.fixture(autouse=True)
def _files(_own_working_directory):
    write("jobs.py", TWO_JOBS)
    write("in", [("a", 1), ("b", 2), ("b", 3)])


def test_data_goes_to_stdout_and_the_summary_to_stderr():
    done = mr("run", "--map", "CopyMap(copy=2)", "--reduce", "UniqueSumReduce", "-i", "in")
    assert done.stdout == "a\t1\nb\t5\n"
    assert done.stderr.startswith("3 records in, 2 out, 0 bad; ")
    assert done.stderr.endswith(" s; output on stdout\n")


def test_with_no_output_directory_rejects_go_to_stderr():
    done = mr("run", "--map", "CopyMap(2)", "-i", "-", "--max-bad", 1, input="a\t1\nshort\n")
    assert done.stdout == "a\t1\n"
    assert done.stderr.startswith("rejected stdin:2: the line has 1 of the 2 fields")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--reduce", "UniqeCountReduce"], "Did you mean 'UniqueCountReduce'?"),
        (["--map", "SumReduce"], "unknown mapper 'SumReduce'"),
        (["--reduce", "MaxUniqueSumReduce"], "It is called as MaxUniqueSumReduce(count)."),
        (["--map", "CopyMap(cpy=1)"], "Did you mean 'copy'?"),
        (["--map", "CopyMap(1, 2)"], "too many positional arguments"),
        (["--map", "CopyMap(0)"], "copy must be a whole number, 1 or more"),
        (["--map", "PickMap(ip)"], 'text needs quotes, as in "ip"'),
        (["--map", "CopyMap(1"], "cannot read 'CopyMap(1'"),
        (["--map", "CopyMap(1)(2)"], "expected one call"),
        (["--map", "CopyMap(__import__('os').mkdir('made'))"], "is no literal or component"),
        (["--map", "CopyMap", "--format", "apache"], "log_format"),
        (["--map", "CopyMap", "--memory", "lots"], "a size such as 512M"),
        (["--map", "CopyMap", "-o", "hdfs:///out"], "use --engine hadoop"),
        (["--map", "CopyMap", "--workers", "0"], "--workers"),
        (["--map", "CopyMap", "second-input"], "repeat -i"),
        (["--map", r'SelectMap("\bx")'], r'write r"\b"'),
        (["--map", 'FilterMap(0, where="field1")'], "FIELD=VALUE"),
        (["--reduce", "AggregateReduce(Count())"], "hits=Count()"),
        (["--reduce", 'SessionReduce(key_fields="ip")'], "key_fields must be a whole number"),
        (["jobs.py"], "choose one, as in jobs.py:Debugged"),
        (["jobs.py:Stagd"], "Did you mean 'Staged'?"),
        (["jobs.py", "--map", "CopyMap"], "either one job file"),
        ([], "either one job file"),
    ],
)
def test_wrong_usage(arguments, message):
    done = mr("run", *arguments, "-i", "in", status=2)
    assert message in done.stderr
    assert (done.stdout, sorted(os.listdir())) == ("", ["in", "jobs.py"])


def test_a_job_file_that_does_not_load_shows_its_own_line():
    assert "line 1" in mr("run", write("broken.py", "def (:\n"), status=1).stderr
    assert "there is no job file absent.py" in mr("run", "absent.py", status=1).stderr


def test_debug_reaches_a_breakpoint():
    done = mr("run", "jobs.py:Debugged", "-i", "in", "--debug", "--limit", 1, input="p input\nc\n")
    assert "Record(field0='a', field1='1')" in done.stderr
    assert done.stdout == "a\t1\n"


def test_leaving_the_debugger_ends_the_run():
    arguments = ("run", "jobs.py:Debugged", "-i", "in", "--debug", "--max-bad", 9)
    assert mr(*arguments, input="q\n", status=130).stdout == ""


def test_stages_are_kept_when_a_later_one_fails(tmp_path):
    write(
        "failing.py", TWO_JOBS.replace("Stage(None,", "Stage(Stop,").replace("breakpoint()", "1/0")
    )
    arguments = ("run", "failing.py:Staged", "-i", "in", "-o", "out", "--keep-stages")
    said = mr(*arguments, status=1, env={**os.environ, "TMPDIR": str(tmp_path)}).stderr
    (kept,) = tmp_path.glob("mr-stages-*")
    assert f"kept in {kept}" in said
    assert output(kept / "1") == b"a\t1\nb\t2\n"


def test_summarize_allows_spaces_in_a_condition_and_names_mistakes():
    assert mr("summarize", "-i", "in", "--where", "field0 = b").stdout == "2\n"
    assert "repeat -i" in mr("summarize", "-i", "in", "jobs.py", status=2).stderr
    twice = mr("summarize", "-i", "in", "n=Count()", "n=Count()", status=2)
    assert "NAME=Count()" in twice.stderr


def test_keep_stages():
    mr("run", "jobs.py:Staged", "-i", "in", "-o", "out", "--keep-stages")
    assert output("out") == b"b\t2\n"
    assert mr("show", "out/_stages/1", "--as", "csv").stdout == "field0,count\na,1\nb,2\n"
    mr("run", "jobs.py:Staged", "-i", "in", "-o", "out")
    assert not Path("out/_stages").exists()


def test_a_dry_run_shows_the_plan_and_writes_nothing(logs):
    done = mr("run", EXAMPLES / "top_file.py", "-i", logs, "--dry-run")
    assert "stage 1 map: Paths (request) -> (path, count)\n" in done.stdout
    assert not Path("top-file").exists()


def test_new_paths_keep_each_inputs_format_and_mapper(logs):
    accounts = write("other.csv", "address,plan\n198.51.100.98,gold\n")
    done = mr("run", EXAMPLES / "large_join.py", "-i", logs, "-i", accounts, "-o", "-")
    assert "198.51.100.98\t/static/js/app.js\tgold\n" in done.stdout
    assert "once for each" in mr("run", EXAMPLES / "large_join.py", "-i", logs, status=2).stderr


def test_import_keeps_input_order_and_says_how_it_was_made():
    paths = [f"/{n}" for n in range(3000)]
    log = write("log", "".join(map(log_line, paths)))
    split = ("--workers", 3, "--memory", "64K")
    lines = mr("import", "apache-combined", log, *split).stdout.splitlines()
    assert [line.split("\t")[4].split()[1] for line in lines] == paths
    mr("import", "apache-combined", log, "-o", "logs", *split)
    assert output("logs").decode().splitlines() == lines
    importer = json.loads(Path("logs/_schema.json").read_text())["importer"]
    assert (importer["name"], importer["distribution"]) == ("apache-combined", "mrtoolkit")


@pytest.mark.parametrize(
    ("good", "limit", "status"),
    [(2, [], 0), (1, [], 1), (1, ["--max-bad", 2], 0), (9, ["--max-bad", 1], 1)],
)
def test_how_many_unparsable_lines_pass(good, limit, status):
    log = write("log", log_line() * good + "junk\n" * 2)
    said = mr("import", "nginx", log, "-o", "logs", *limit, status=status).stderr
    assert f"log, line {good + 1}" in said or f"log, line {good + 2}" in said
    assert Path("logs").exists() == (status == 0)


@pytest.mark.parametrize("format", ["syslog", "jsonl", "w3c", "apache-vhost-combined"])
def test_a_wrong_format_names_the_right_ones(format):
    said = mr("import", format, SAMPLE_LOG, "-o", "logs", status=1).stderr
    assert "Formats that do read these lines, with no options: apache-combined" in said


def test_listings_and_descriptions():
    listed = {entry["name"]: entry for entry in json.loads(mr("list-reducers", "--json").stdout)}
    assert listed["MaxReduce"]["distribution"] == "mrtoolkit"
    assert "SelectMap" in mr("list-mappers").stdout
    assert "Quantile" in mr("list-aggregators").stdout
    assert "Example: mr run" in mr("describe", "UniqueSumReduce").stdout
    assert "--delimiter" in mr("describe", "csv").stdout
    assert "--delimiter" in mr("import", "csv", "--help").stdout
    assert "Fields: ip, client_id" in mr("describe", "apache-combined").stdout
    assert mr("plugins").stdout.count("loaded: ") == mr("plugins").stdout.count("mrtoolkit:")
    assert mr("--version").stdout.startswith("mrtoolkit 0.")
    assert "Did you mean 'summarize'?" in mr("summarise", status=2).stderr


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("mr su", ["summarize"]),
        ("mr import ng", ["nginx", "nginx-error"]),
        ("mr run --reduce Sa", ["SampleReduce"]),
        ("mr describe Qu", ["Quantile"]),
    ],
)
def test_shell_completion(words, expected):
    asked = {"_MR_COMPLETE": "bash_complete", "COMP_WORDS": words}
    done = mr(env={**os.environ, **asked, "COMP_CWORD": str(words.count(" "))})
    assert done.stdout.split() == [f"plain,{name}" for name in expected]
