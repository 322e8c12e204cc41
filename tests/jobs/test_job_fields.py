"""Fields that a job defines: `Job.derived`, and `--extract` and `--every`, which use it."""

import pytest

from mr_predefined import PickMap, UniqueCountReduce
from mrcore import Derived, Job, Mapper, UsageError, open_dataset
from support import SAMPLE_LOG, mr, rows_of, write

LINES = """
    {"time": "2024-03-01T10:00:00Z", "day_name": "a", "message": "GET /users/17 took 5"}
    {"time": "2024-03-01T10:07:00Z", "day_name": "b", "message": "GET /users/18 took 9"}
    {"time": "2024-03-02T10:00:00Z", "day_name": "b", "message": "GET /about took 7"}
"""


@pytest.fixture
def rows(mr_here):
    write("app.jsonl", LINES)

    def summarize(*words, input="app.jsonl"):
        stdout = mr_here("summarize", input, "--workers", 1, *words).stdout
        return [tuple(line.split("\t")) for line in stdout.splitlines()]

    return summarize


def test_other_derived_fields_follow_from_an_extracted_one(rows):
    extract = ("--extract", r"message~GET (?P<path>\S+)")
    (about, users) = rows(*extract, "--by", "route")
    assert about == ("/about", "1")
    assert users[1] == "2"
    assert rows(*extract, "--where", f"route={users[0]}") == [("2",)]


def test_a_condition_on_an_extracted_field_needs_no_second_stage(rows):
    words = ("--extract", r"message~took (?P<ms>\d+)", "--where", "ms>6", 'Sum("ms")')
    assert rows(*words) == [("16",)]
    assert not any(line.startswith("stage 2") for (line,) in rows(*words, "--dry-run"))


def test_a_group_may_have_the_name_of_its_source(rows):
    extract = r"message~(?P<message>\w+) (?P<where>/\w+)"
    assert rows("--extract", extract, "--by", "message", "--by", "where") == [
        ("GET", "/about", "1"),
        ("GET", "/users", "2"),
    ]


def test_a_job_field_does_not_change_what_the_input_already_gives(rows):
    words = ("--extract", r"message~took (?P<time>\d+)", "--since", "2024-03-02")
    assert rows(*words, "--by", "day", "--by", "time") == [("2024-03-02", "7", "1")]


def test_an_extracted_timestamp_gives_the_time(rows):
    write("plain.jsonl", '{"message": "at 2024-03-05T01:00:00Z"}\n')
    words = ("--extract", r"message~at (?P<timestamp>\S+)", "--by", "day")
    assert rows(*words, input="plain.jsonl") == [("2024-03-05", "1")]


def test_partitions_are_not_pruned_by_a_job_field_of_their_name(rows, mr_here):
    mr_here("import", "jsonl", "app.jsonl", "-o", "days", "--partition-by", "day")
    words = ("--extract", "day_name~(?P<day>.)", "--where", "day=b")
    assert rows(*words, input="days") == [("2",)]


def test_a_condition_on_the_period(rows):
    assert rows("--every", "5m", "--where", "period~T10:05") == [("2024-03-01T10:05+00:00", "1")]


def test_lambdas_in_a_job_file_reach_the_workers():
    write(
        "job.py",
        """
        from mr_predefined import PickMap, UniqueCountReduce
        from mrcore import Derived, Job

        class Classes(Job):
            derived = [
                Derived("digit", ("status",), lambda status: status[0]),
                Derived("good", ("digit",), lambda digit: "yes" if digit < "4" else "no"),
            ]
            format = "apache-combined"
            mapper = PickMap("good")
            reducer = UniqueCountReduce
        """,
    )
    statuses = [line.split('"')[2].split()[0] for line in SAMPLE_LOG.read_text().splitlines()]
    bad = sum(status >= "400" for status in statuses)
    done = mr("run", "job.py", "-i", SAMPLE_LOG, "--workers", 2, "--memory", "1M")
    assert done.stdout == f"no\t{bad}\nyes\t{len(statuses) - bad}\n"


class Shout(Mapper):
    fields = ("loud",)

    def process(self, input, output):
        return input


def test_the_setting_adds_fields_to_a_run_and_to_a_dataset():
    path = write("in.tsv", [("a", "x"), ("b", "y")])
    loud = [Derived("loud", ("field1",), str.upper)]
    assert rows_of(Job(mapper=Shout, indir=path).run(derived=loud, debug=True)) == [("X",), ("Y",)]
    assert list(open_dataset(path, derived=loud).rows("loud")) == [["X"], ["Y"]]


def test_a_missing_need_is_what_the_error_names():
    job = Job(mapper=PickMap("x"), derived=[Derived("x", ("statsu",), str)], indir=SAMPLE_LOG)
    with pytest.raises(UsageError, match=r"^unknown field 'statsu'\. Did you mean 'status'"):
        job.run(format="apache-combined", debug=True)


@pytest.mark.parametrize("value", [True, "yes", ["a"], {"a": 1}, lambda self: 1, property(len)])
def test_a_job_may_use_the_name_for_something_else(value):
    class Own(Job):
        derived = value
        reducer = UniqueCountReduce

    assert rows_of(Own().run(indir=write("in.tsv", [("a",)]), debug=True)) == [("a", "1")]


@pytest.mark.parametrize("output", [(), ("-o", "out")])
def test_an_ungrouped_question_over_no_records_has_one_row(rows, output):
    printed = rows("--since", "2030-01-01", 'Share("day_name=a")', *output)
    assert (list(map(tuple, open_dataset("out").rows())) if output else printed) == [("",)]


def test_that_row_is_stored_in_the_encoding_that_was_asked_for(rows):
    duckdb = pytest.importorskip("duckdb")
    rows("--since", "2030-01-01", "Count", 'Share("day_name=a")', "-o", "out", "--parts", "parquet")
    assert duckdb.sql("select count from 'out/*.parquet'").fetchall() == [(0,)]
    assert list(open_dataset("out").rows()) == [["0", ""]]
