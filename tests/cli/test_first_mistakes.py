"""The mistakes that a new user makes first. Each message must lead to a command that works."""

import re
import shlex

import pytest

from support import SAMPLE_LOG, log_line, mr, write


def advised_format(said):
    return shlex.split(re.search(r"--format '[^']*'", said)[0])[1]


@pytest.mark.parametrize("words", [[], ["import"]])
def test_help_cuts_no_summary_short(words):
    commands = mr(*words, "--help").stdout.partition("\nCommands:")[2]
    assert commands
    assert not re.search(r"(?m)\w,?\.\.\.$", commands)


def test_a_flag_of_import_is_explained_in_a_question():
    log = write("app.log", "2024-03-03 01:00:00 INFO started\n")
    said = mr("summarize", log, "--by", "day", "--timezone", "Asia/Tokyo", status=2).stderr
    spec = advised_format(said).replace("...", "Asia/Tokyo")
    assert mr("summarize", log, "--by", "day", "--format", spec).stdout == "2024-03-02\t1\n"
    assert "No such option" in mr("summarize", log, "--nonsense", status=2).stderr


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("show a.log -o a.csv", "--as csv > FILE"),
        ("summarize a.log --group-by=ip", "Use --by in its place"),
        ("show a.log --order-by ip", "Use --sort in its place"),
        ("show a.log --group-by ip", "No such option"),
    ],
)
def test_a_flag_of_other_tools_gets_our_own(words, advice):
    assert advice in mr(*words.split(), status=2).stderr


def test_the_warning_about_a_missing_zone_is_one_piece_of_advice():
    said = mr("summarize", write("app.log", "2024-03-03 01:00:00 INFO up\n"), "--by", "day").stderr
    assert "If the log is in another zone, give --format 'FORMAT(timezone=...)' (such as" in said


@pytest.mark.parametrize("path", [SAMPLE_LOG, "logs/access.log"])
def test_an_import_with_no_format(path):
    assert "`mr import auto PATH`" in mr("import", path, "-o", "logs", status=2).stderr


@pytest.mark.parametrize("format", ["ngnix", "formats/absent.toml"])
def test_a_wrong_format_is_not_taken_for_a_log(format):
    assert "mr import auto" not in mr("import", format, SAMPLE_LOG, status=2).stderr


@pytest.mark.parametrize(
    ("column", "meant"),
    [
        ("mb=sum(result_size)/1e6", "Sum"),
        ("COUNT(*)", "Count"),
        ('size=avg("result_size")', "Mean"),
        ('kb=Avg("result_size")/Count()', "Mean"),
        ('size=Median("result_size")', "Quantile(FIELD, 0.5)"),
    ],
)
def test_an_aggregator_by_its_name_in_sql(column, meant):
    assert f"Did you mean {meant!r}?" in mr("summarize", SAMPLE_LOG, column, status=2).stderr


def test_an_output_named_like_a_file_gets_the_command_that_exports_it():
    log = write("log", log_line() * 2)
    said = mr("summarize", log, "--by", "status", "-o", "out.csv").stderr
    export = re.search(r"`mr (show .*) > FILE`", said)[1]
    assert mr(*export.split()).stdout.splitlines() == ["status,count", "200,2"]
    in_parquet = mr("summarize", log, "--by", "status", "-o", "t.parquet", "--parts", "parquet")
    assert "warning" not in in_parquet.stderr


def test_a_pattern_that_is_meant_to_skip_most_lines():
    log = write("log", "install a\nstatus a\nstatus b\n")
    question = ["summarize", log, "--format", 'regex(pattern="^install (?P<name>.*)")']
    assert "--max-bad N" in mr(*question, status=1).stderr
    assert mr(*question, "--max-bad", 2).stdout == "1\n"
