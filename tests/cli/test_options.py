"""What holds for the options of every command, and for the messages that recommend them."""

import re
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from advice import missing_options
from mr_predefined import CopyMap, CopyReduce, UniqueCountReduce
from mrcore import Job, Stage, UsageError, format_option
from mrcore.cli.app import cli
from mrcore.cli.conventions import conventional
from mrcore.cli.terminal import Console
from mrcore.wording import Command, reworded, worded_for
from support import SAMPLE_LOG, write

COMMANDS = ["run", "summarize", "show", "peek", "report", "prune", "doctor", "import csv"]


def invoke(*words):
    return CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)


def single_valued(name):
    context, command = click.Context(cli, obj=Console()), cli
    with context:
        for word in name.split():
            command = command.get_command(context, word)
    options = (param for param in command.params if isinstance(param, click.Option))
    return [option.opts[-1] for option in options if not (option.multiple or option.is_flag)]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_of_one_value_refuses_two(name):
    assert single_valued(name)
    for flag in single_valued(name):
        done = invoke(*name.split(), flag, "1", f"{flag}=2")
        assert done.exit_code == 2
        assert f"{flag} takes one value, but was given '1' and '2'" in done.stderr


def test_so_do_the_options_of_plugins_and_the_keys_of_properties():
    assert "--geoip takes one value" in invoke("summarize", "--geoip", "a", "--geoip", "b").stderr
    assert "-o takes one value" in invoke("run", "-oa", "--output", "b").stderr
    assert "k is given twice" in invoke("run", "-D", "k=1", "-D", "k=2").stderr


def test_the_same_value_twice_is_accepted():
    done = invoke("show", SAMPLE_LOG, "--limit", 1, "--limit", 1, "--fields", "ip", "--as", "tsv")
    assert (done.exit_code, done.stdout.count("\n")) == (0, 1)


def test_a_command_of_a_class_of_its_own_keeps_its_methods():
    class Loud(click.Command):
        def invoke(self, ctx):
            click.echo(ctx.params["word"].upper())

    command = conventional(Loud("loud", params=[click.Option(["--word"])]))
    # Under a group, whose context is closed even if the command's arguments are refused.
    group = click.Group(commands=[command])
    assert CliRunner().invoke(group, ["loud", "--word", "a"]).stdout == "A\n"
    twice = CliRunner().invoke(group, ["loud", "--word=a", "--word=b"])
    assert isinstance(twice.exception, UsageError)


@pytest.mark.parametrize("name", ["run", "summarize", "import csv"])
def test_help_has_sections_with_the_clusters_last(name):
    text = invoke(*name.split(), "--help").stdout
    titles = re.findall(r"(?m)^(\w+):$", text)
    assert titles == ["Options", "Input", "Output", "Running", "Clusters"]
    assert "--engine" in text.partition("\nClusters:")[2]


def test_a_stage_has_its_own_count_of_reducers(tmp_path):
    stages = [Stage(CopyMap, UniqueCountReduce, reducers=3), Stage(None, CopyReduce)]
    job = Job(stages=stages, indir=write("in", [(n,) for n in range(30)]), outdir="out")
    assert job.run(reducers=2, keep_stages=True, debug=True).records_out == 30
    assert len(list(tmp_path.glob("out/_stages/1/part-*"))) == 3
    assert len(list(tmp_path.glob("out/part-*"))) == 2
    assert tuple(stages[0]) == (CopyMap, UniqueCountReduce)
    assert stages[0]._replace(mapper=None).reducers == 3
    with pytest.raises(UsageError, match="reducers must be a whole number"):
        Stage(reducers=0)


IMPORT_CSV = Command("mr import", "csv", frozenset({"--delimiter", "--no-header", "--timezone"}))
SUMMARIZE = Command("mr", "summarize", frozenset({"--format"}), frozenset({"timezone"}))


@pytest.mark.parametrize(
    ("command", "message", "printed"),
    [
        (IMPORT_CSV, format_option("csv", delimiter=";"), "--delimiter ';'"),
        (IMPORT_CSV, format_option("csv", header=False), "--no-header"),
        (IMPORT_CSV, format_option(timezone=...), "--timezone ..."),
        (IMPORT_CSV, format_option("nginx", log_format=...), "`mr import nginx --log-format ...`"),
        (SUMMARIZE, format_option("csv", delimiter=";"), """--format 'csv(delimiter=";")'"""),
        (IMPORT_CSV, "give --timezone", "give --timezone"),
        (
            SUMMARIZE,
            "give --timezone\n  a --timezone",
            "give --format 'FORMAT(timezone=...)'\n  a --timezone",
        ),
        (SUMMARIZE, "it does not fit --timezone 'UTC'", "it does not fit timezone 'UTC'"),
    ],
)
def test_advice_on_a_format_is_worded_for_the_command(command, message, printed):
    with worded_for(command):
        assert reworded(message) == printed
    assert reworded(message) == message


def test_the_check_finds_an_option_that_the_command_lacks():
    said = "use --log-format or --by, or `mr import nginx --log-format X --top 1`"
    assert missing_options(["summarize"], said) == ["mr import --top", "mr summarize --log-format"]


FILES = {
    "unknown.log": "one two three\nfour five six\n",
    "naive.jsonl": '{"time": "2024-03-01 10:00:00", "ip": "192.0.2.1"}\n',
    "odd.jsonl": '{"time": "the first of March", "ip": "192.0.2.1"}\n',
    "zoned.jsonl": '{"time": "2024-03-01 10:00:00 IST", "ip": "192.0.2.1"}\n',
    "timeless.csv": "ip,size\n192.0.2.1,5\n192.0.2.2,7\n",
    "numbers.csv": "1,2\n3,4\n",
    "wide.log": '192.0.2.1 - - [03/Mar/2024:10:00:00 +0000] "GET / HTTP/1.1" 200 1 "-" "a" 0.1 x\n',
    "cut.log.gz": b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03KL",
    "utf16.log": "a b\n".encode("utf-16"),
}
ASKING = {
    "summarize": lambda path, field: ["summarize", path, "--by", field, "--workers", 1],
    "show": lambda path, field: ["show", path, "--fields", field],
    "peek": lambda path, field: ["peek", path],
    "run": lambda path, field: ["run", "-i", path, "--map", f'PickMap("{field}")', "--debug"],
    "report": lambda path, field: ["report", path, "-o", "r.json", "--workers", 1],
    "import": lambda path, field: ["import", "auto", path, "--since", "9999w", "--workers", 1],
    "prune": lambda path, field: ["prune", path, "--before", field],
    "repair": lambda path, field: ["repair", path],
    "doctor": lambda path, field: ["doctor", "--engine", field],
}
# These take no option about the input.
WITHOUT_FORMAT = ("import", "prune", "repair", "doctor")
PROVOKING = [
    *((path, "day", ()) for path in FILES),
    *((SAMPLE_LOG, field, ()) for field in ("duration", "country", "nonsense")),
    (SAMPLE_LOG, "duration", ("--format", "nginx")),
    ("unknown.log", "day", ("--format", "nginx")),
    ("unknown.log", "day", ("--format", "apache")),
    ("odd.jsonl", "day", ("--format", 'jsonl(time_field="when")')),
    ("odd.jsonl", "day", ("--format", 'jsonl(time_format="%Y-%m-%d")')),
    ("numbers.csv", "day", ("--format", "csv")),
    ("timeless.csv", "ip", ("--since", "7d")),
]


@pytest.mark.parametrize("command", ASKING)
def test_provoked_messages_are_in_the_users_terms(command):
    """`conftest` checks the options that each message recommends."""
    for name, content in FILES.items():
        write(name, content)
    said = ""
    for path, field, more in PROVOKING:
        if not (command in WITHOUT_FORMAT and more):
            said += invoke(*ASKING[command](path, field), *more).stderr
    assert "mr: error: " in said
    classes = re.findall(r"(?m)\b(?:_[A-Z]\w+|\w+Map|\w+Reduce|Report):.*", said)
    assert [each for each in classes if not (command == "run" and "PickMap" in each)] == []


@pytest.mark.parametrize("words", [["prune", "--before", "2024-03-02"], ["repair"]])
@pytest.mark.parametrize("damage", ["no time", "part-*", "_schema.json"])
def test_messages_about_a_damaged_dataset_are_in_the_users_terms(words, damage):
    if damage == "no time":
        invoke("import", "csv", write("in.csv", FILES["timeless.csv"]), "-o", "d", "--workers", 1)
    else:
        invoke("import", "apache-combined", SAMPLE_LOG, "-o", "d", "--workers", 1)
        next(Path("d").glob(damage)).unlink()
    done = invoke(*words, "d")
    is_sound = damage == "no time" and words == ["repair"]
    assert (done.exit_code == 0) == is_sound
    assert done.output


def test_the_reason_that_a_field_is_missing_comes_first():
    said = invoke("summarize", SAMPLE_LOG, "--by", "country").stderr
    assert "mr: error: country needs --geoip" in said
