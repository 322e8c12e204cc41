"""A name that two distributions claim is an error when used, until it is qualified."""

import pytest

TEAMS = ("red-team", "blue-team")
PLUGIN = """
import click

from mr_predefined import Count
from mrcore import Importer, Reducer, hookimpl


class SignReduce(Reducer):
    emits = ("key", "team")

    def reduce(self, key, records):
        return key, TEAM


class Sign(Count):
    def finish(self, key, state):
        return TEAM


class Signed(Importer):
    name = "signed"
    fields = ("line", "team")

    def parse(self, line):
        return line, TEAM


@click.command()
def sign():
    click.echo("a\\t" + TEAM)


@hookimpl
def mr_reducers():
    return [SignReduce]


@hookimpl
def mr_aggregators():
    return [Sign]


@hookimpl
def mr_importers():
    return [Signed]


@hookimpl
def mr_commands():
    return [sign]
"""
# The contested name, and a command that uses it in place of the braces.
USES = {
    "reducer": ("SignReduce", "run --reduce {} -i -"),
    "nested call": ("Sign", "run --reduce AggregateReduce(team={}()) -i -"),
    "nested name": ("Sign", "run --reduce AggregateReduce(team={}) -i -"),
    "import": ("signed", "import {}"),
    "format": ("signed", "run --map CopyMap(2) --format {} -i -"),
    "command": ("sign", "{}"),
}


@pytest.fixture(scope="module")
def rivals(installed, plugin_project, tmp_path_factory):
    projects = [plugin_project(team, f"TEAM = {team!r}", PLUGIN) for team in TEAMS]
    return installed.with_overlay(tmp_path_factory.mktemp("rivals"), projects)


@pytest.mark.parametrize("use", USES)
def test_a_contested_name_is_an_error_that_names_both(rivals, use):
    name, command = USES[use]
    done = rivals.mr(*command.format(name).split(), stdin="a\n", status=2)
    assert f"write blue-team:{name} or red-team:{name}" in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("team", TEAMS)
@pytest.mark.parametrize("use", USES)
def test_the_distribution_picks_one(rivals, use, team):
    name, command = USES[use]
    done = rivals.mr(*command.format(f"{team}:{name}").split(), stdin="a\n")
    assert done.stdout == f"a\t{team}\n"


def test_both_are_listed(rivals):
    assert {("SignReduce", team, "1.2.3") for team in TEAMS} <= set(rivals.listed("reducer"))


def test_other_names_work_with_no_warning(rivals):
    done = rivals.mr("run", "--map", "CopyMap", "-i", "-", stdin="a\n")
    assert done.stdout == "a\n"
    assert "warning" not in done.stderr
