"""A team's own package, with a reducer and a command, installed with pip."""

import pytest

PLUGIN = '''
import click

from mr_predefined import PickMap
from mrcore import Job, Reducer, hookimpl
from mrcore.cli import component, execute, job_options


class JoinedReduce(Reducer):
    """Emit each key with all its values."""

    fields = ("key", "value")

    def __init__(self, glue=","):
        self.glue = glue

    def reduce(self, key, records):
        return key, self.glue.join(record.value for record in records)


@click.command()
@click.argument("reducer")
@job_options
def sizes(reducer, **settings):
    """Reduce the sizes of each path."""
    job = Job(mapper=PickMap("path", "result_size"), reducer=component(reducer, "reducer"))
    execute(job, **settings)


@hookimpl
def mr_reducers():
    return [JoinedReduce]


@hookimpl
def mr_commands():
    return [sizes]
'''


@pytest.fixture(scope="module")
def team(installed, plugin_project):
    assert "JoinedReduce" not in installed.mr("list-reducers").stdout
    installed.pip("install", plugin_project("team-reducers", PLUGIN))
    return installed


def test_the_reducer_is_listed_and_described(team):
    assert ("JoinedReduce", "team-reducers", "1.2.3") in team.listed("reducer")
    assert "JoinedReduce" in team.mr("list-reducers").stdout
    described = team.mr("describe", "JoinedReduce").stdout
    assert "JoinedReduce(glue=',')\nreducer from team-reducers 1.2.3" in described


def test_the_reducer_runs_in_workers(team, tmp_path):
    (tmp_path / "in.tsv").write_text("a\t2\nb\t3\na\t1\n")
    done = team.mr("run", "--reduce", 'JoinedReduce("+")', "-i", tmp_path, "--workers", "2")
    assert done.stdout == "a\t1+2\nb\t3\n"


def test_the_command_is_in_the_help(team):
    assert "Reduce the sizes of each path." in team.mr("--help").stdout


def test_the_command_takes_the_options_of_a_job(team, access_log):
    options = ("--format", "apache-combined", "-i", "-")
    done = team.mr("sizes", "JoinedReduce", *options, stdin=access_log)
    assert done.stdout == "/a.png\t100,30,40\n/b.png\t-\n/index.html\t5\n"


def test_the_command_reports_mistakes_as_ours_do(team):
    done = team.mr("sizes", "JoinReduced", "-i", "-", status=2)
    assert "mr: error: unknown reducer 'JoinReduced'. Did you mean" in done.stderr
