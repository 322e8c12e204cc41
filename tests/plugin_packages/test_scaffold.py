"""`mr new-plugin`, from the wheel, and the package that it writes."""

import re
import shlex

import pytest
from click.testing import CliRunner

from mrcore.cli.app import cli


@pytest.fixture(scope="module")
def project(installed, tmp_path_factory):
    """One of two scaffolds, installed side by side."""
    parent = tmp_path_factory.mktemp("scaffolds")
    for name in ("acme-web", "Other_2"):
        done = installed.mr("new-plugin", name, cwd=parent)
        assert done.stdout == ""
        assert f"pip install -e ./{name}" in done.stderr
    installed.pip("install", "./acme-web", "./Other_2", cwd=parent)
    return parent / "acme-web"


@pytest.mark.slow
@pytest.mark.parametrize(("directory", "count"), [(".", 7), ("..", 14)])
def test_its_own_tests_pass_untouched(installed, project, directory, count):
    done = installed.run("python", "-m", "pytest", cwd=project / directory)
    assert f" {count} passed in " in done.stdout


@pytest.mark.parametrize(
    ("kind", "name", "other"),
    [
        ("mapper", "AcmeWebExtensionMap", "Other2ExtensionMap"),
        ("reducer", "AcmeWebRangeReduce", "Other2RangeReduce"),
        ("aggregator", "AcmeWebShare", "Other2Share"),
        ("importer", "acme-web-log", "other-2-log"),
    ],
)
def test_its_components_are_listed_under_names_of_their_own(installed, project, kind, name, other):
    assert {(name, "acme-web", "0.1.0"), (other, "Other_2", "0.1.0")} <= set(installed.listed(kind))


def test_its_readme_runs_all_four_components(installed, project):
    commands = re.findall("^mr (.*)", (project / "README.md").read_text(), re.MULTILINE)
    outputs = [installed.mr(*shlex.split(command), cwd=project).stdout for command in commands]
    assert outputs == [
        (project / "sample.log").read_text().replace("|", "\t"),
        ".html\t900\t900\n.png\t2048\t70000\nnone\t512\t512\n",
        "192.0.2.1\t0.500\n192.0.2.2\t0.000\n",
    ]


def test_its_components_run_on_an_apache_dataset(installed, project, access_log, tmp_path):
    installed.mr("import", "apache-combined", "-o", "logs", stdin=access_log, cwd=tmp_path)
    components = ("--map", "AcmeWebExtensionMap", "--reduce", "AcmeWebRangeReduce")
    done = installed.mr("run", *components, "-i", "logs", "--workers", "2", cwd=tmp_path)
    assert done.stdout == ".html\t5\t5\n.png\t30\t100\n"
    assert "counter: no size = 1" in done.stderr


def test_it_never_makes_pip_look_for_mrtoolkit(installed, project):
    code = "from importlib.metadata import requires; print(requires('acme-web'))"
    assert installed.run("python", "-c", code).stdout == "None\n"


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        *(
            (name, "cannot name a package")
            for name in ("", "2fast", "a b", "x/y", "a.b", "é", "a-")
        ),
        ("class", "a Python keyword"),
        ("JSON", "the standard library"),
        ("mrtoolkit", "the installed package mrtoolkit"),
        ("mr-predefined", "a module that is installed"),
    ],
)
def test_a_bad_name_is_refused(installed, tmp_path, name, reason):
    assert reason in installed.mr("new-plugin", name, cwd=tmp_path, status=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_an_existing_directory_is_left_alone(installed, tmp_path):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "README.md").write_text("mine")
    assert "exists already" in installed.mr("new-plugin", "taken", cwd=tmp_path, status=1).stderr
    assert [file.read_text() for file in (tmp_path / "taken").iterdir()] == ["mine"]


@pytest.mark.slow
def test_it_passes_strict_mypy(monkeypatch):
    mypy = pytest.importorskip("mypy.api")
    CliRunner().invoke(cli, ["new-plugin", "typed"], catch_exceptions=False)
    monkeypatch.chdir("typed")
    said, errors, status = mypy.run(["--strict", "src", "tests"])
    assert status == 0, said + errors
