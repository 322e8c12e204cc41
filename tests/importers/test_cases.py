"""Small logs that other tools have misread, through the command line."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "cases"
CASES = {c["name"]: c for c in map(json.loads, (FOLDER / "cases.jsonl").read_text().splitlines())}


@pytest.fixture
def run(command, monkeypatch):
    monkeypatch.chdir(FOLDER)

    def run(name, format=None):
        arguments = list(CASES[name]["command"])
        arguments[2] = format or arguments[2]
        return command(*arguments)

    return run


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "stdout" in case])
def test_the_output_is_right(run, name):
    done = run(name)
    assert (done.exit_code, done.stdout) == (0, CASES[name]["stdout"]), done.stderr


def test_a_zones_name_asks_for_the_zone(run):
    assert "timezone=" in run("zone-name-empty-day").stderr
    format = "apache(log_format='%{%FT%T %Z}t %h', timezone='America/New_York')"
    assert run("zone-name-empty-day", format).stdout == "2024-03-03\t1\n"


def test_cri_is_not_syslog(run):
    done = run("cri-as-syslog")
    assert (done.exit_code, done.stdout, 'unwrap="cri"' in done.stderr) == (1, "", True)


def test_ciscos_sequence_number_is_no_program(run):
    assert run("syslog-cisco-seq").stdout.startswith("192.0.2.1\t\t4411: 4417: Mar")


def test_a_number_with_thousands_names_the_way_to_read_it(run):
    done = run("thousands-separator")
    assert (done.exit_code, 'csv(thousands=",")' in done.stderr) == (1, True)
    assert run("thousands-separator", 'csv(thousands=",")').stdout == "1500\n"
