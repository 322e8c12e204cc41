"""A plugin that fails is one warning, and harms no other."""

import pytest

HOOK = "from mrcore import Reducer, hookimpl\n"
# Each plugin's source, and what must be said of it.
BROKEN = {
    "missing-import": ("import no_such_module", "No module named 'no_such_module'"),
    "syntax-error": ("def broken(:", "SyntaxError"),
    "exiting": ("raise SystemExit(3)", "SystemExit: 3"),
    "wrong-signature": (HOOK + "@hookimpl\ndef mr_reducers(surplus): return []", "surplus"),
    "misspelt-hook": (HOOK + "@hookimpl\ndef mr_reducer(): return []", "'mr_reducer'"),
    "raising-hook": (HOOK + "@hookimpl\ndef mr_reducers(): raise OSError('no disk')", "no disk"),
    "raising-generator": (
        HOOK + "class HalfReduce(Reducer): pass\n"
        "@hookimpl\ndef mr_reducers():\n yield HalfReduce\n raise ValueError('halfway')",
        "halfway",
    ),
    "wrong-kind": (HOOK + "@hookimpl\ndef mr_reducers(): return [int]", "no reducer class"),
}
# Its name sorts last, so it loads after all the broken ones.
TALKATIVE = """
from mrcore import Reducer, hookimpl

print("chatter on import")


class KeysReduce(Reducer):
    emits = ("key",)

    def reduce(self, key, records):
        print("chatter in a task")
        return (key,)


@hookimpl
def mr_reducers():
    print("chatter in a hook")
    return [KeysReduce]
"""


@pytest.fixture(scope="module")
def troubled(installed, plugin_project, tmp_path_factory):
    projects = [plugin_project(name, source) for name, (source, _) in BROKEN.items()]
    projects.append(plugin_project("yapping", TALKATIVE))
    return installed.with_overlay(tmp_path_factory.mktemp("broken"), projects)


@pytest.fixture(scope="module")
def report(troubled):
    return troubled.mr("plugins")


@pytest.fixture(scope="module")
def job(troubled, tmp_path_factory):
    records = tmp_path_factory.mktemp("input") / "in.tsv"
    records.write_text("b\na\nb\n")
    return troubled.mr("run", "--map", "CopyMap", "--reduce", "KeysReduce", "-i", records)


@pytest.mark.parametrize("name", BROKEN)
def test_each_failure_is_one_warning(name, job, report):
    for done in (job, report):
        (warning,) = [line for line in done.stderr.splitlines() if name in line]
        assert warning.startswith(f"warning: the plugin {name}:plugin failed to load: ")
        assert BROKEN[name][1] in warning


@pytest.mark.parametrize("name", BROKEN)
def test_mr_plugins_says_what_failed_and_why(name, report):
    (row,) = [line for line in report.stdout.splitlines() if line.startswith(f"{name}:")]
    assert "failed: " in row
    assert BROKEN[name][1] in row


@pytest.mark.parametrize("name", ["mrtoolkit:predefined", "mrtoolkit:importers", "yapping:plugin"])
def test_the_others_load(name, report):
    (row,) = [line for line in report.stdout.splitlines() if line.startswith(name)]
    assert "loaded: " in row


def test_printing_never_reaches_the_records(job):
    assert job.stdout == "a\nb\n"
    for chatter in ("chatter on import", "chatter in a hook", "chatter in a task"):
        assert chatter in job.stderr
    assert "yapping" not in job.stderr


def test_a_failed_plugin_adds_nothing_to_a_listing(troubled, installed):
    added = set(troubled.listed("reducer")) - set(installed.listed("reducer"))
    assert added == {("KeysReduce", "yapping", "1.2.3")}


def test_an_unknown_name_points_at_the_failures(troubled):
    done = troubled.mr("run", "--reduce", "HalfReduce", "-i", "-", status=2)
    error = done.stderr.partition("mr: error: ")[2]
    assert "unknown reducer 'HalfReduce'" in error
    assert "raising-generator:plugin failed to load: ValueError: halfway" in error
