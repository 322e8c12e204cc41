"""An output never damages a dataset or an input, under whatever name they are known."""

import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from mrcore.cli.app import cli

ROWS = "ts,k\n2024-03-01T10:00:00Z,a\n2024-03-01T23:00:00Z,a\n2024-03-02T10:00:00Z,b\n"


def mr(line):
    return CliRunner().invoke(cli, line.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def in_a_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "z.csv").write_text(ROWS)


@pytest.fixture(params=["tsv", "parquet"])
def mart(request, tmp_path):
    assert mr(f"import csv z.csv -o mart --parts {request.param} --partition-by day").exit_code == 0
    return tmp_path / "mart"


@pytest.mark.parametrize(
    "output", ["mart/day=2024-03-01", "mart/day=new", "mart/day=a/b", "link/x"]
)
def test_an_output_inside_a_dataset_is_refused(mart, output):
    os.symlink("mart/day=2024-03-01", "link")
    for command in ("import csv", "summarize"):
        done = mr(f"{command} z.csv -o {output} --force")
        assert done.exit_code == 1
        assert f"the dataset {mart}" in done.stderr
    assert mr("summarize mart").stdout == "3\n"


def test_datasets_may_be_the_partitions_of_a_plain_directory():
    for day in (1, 2):
        assert mr(f"import csv z.csv -o lake/run={day}").exit_code == 0
    assert mr("summarize lake --by run").stdout == "1\t3\n2\t3\n"


def test_brackets_in_an_output_are_no_glob():
    assert mr("import csv z.csv -o out1").exit_code == 0
    assert mr("import csv z.csv -o out[1]/x").exit_code == 0


@pytest.mark.skipif(sys.platform != "linux", reason="/dev/stdin must be a link")
def test_an_output_that_holds_the_file_on_stdin_is_refused():
    os.mkdir("out")
    os.rename("z.csv", "out/z.csv")
    command = [sys.executable, "-m", "mrcore", "summarize", "-", "-o", "out", "--force"]
    with open("out/z.csv") as file:
        done = subprocess.run(command, stdin=file, capture_output=True, text=True)
    assert "holds an input" in done.stderr
    assert os.listdir("out") == ["z.csv"]
    subprocess.run(command, input=ROWS, text=True, check=True)
    assert mr("show out --as csv").stdout == "count\n3\n"


def test_an_output_that_holds_a_hard_link_to_an_input_is_refused():
    os.mkdir("out")
    os.link("z.csv", "out/other")
    done = mr("summarize z.csv -o out --force")
    assert "holds an input under another name" in done.stderr
    assert os.listdir("out") == ["other"]


@pytest.mark.parametrize(
    ("mounted", "source", "output"),
    [("data", "data/logs", "view/logs"), ("data/logs", "view", "data")],
)
def test_an_input_under_a_second_real_path_is_refused(tmp_path, mounted, source, output):
    """A bind mount gives a directory two real paths, as a disk that ignores case does."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if sys.platform != "linux" or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs mount namespaces")
    os.makedirs("data/logs")
    os.mkdir("view")
    os.rename("z.csv", "data/logs/z.csv")
    script = f'mount --bind {mounted} view && "$0" -m mrcore summarize {source} -o {output} --force'
    done = subprocess.run([*unshare, "sh", "-c", script, sys.executable], capture_output=True)
    assert b"which replacing it would destroy" in done.stderr
    assert (tmp_path / "data/logs/z.csv").read_text() == ROWS


def test_a_partition_is_read_through_a_link_and_from_inside(mart, monkeypatch):
    os.symlink("mart/day=2024-03-01", "latest")
    os.symlink(next(mart.glob("day=2024-03-01/part-*")), "one")
    for path in ("latest", "one"):
        assert mr(f"summarize {path} --by day --by k").stdout == "2024-03-01\ta\t2\n"
    monkeypatch.chdir("latest")
    assert mr("summarize . --by day --by k").stdout == "2024-03-01\ta\t2\n"


@pytest.mark.parametrize("lost", [["parts"], ["parts", "partition"]])
def test_a_manifest_that_lost_its_list_is_never_counted_as_empty(mart, lost):
    manifest = json.loads((mart / "_schema.json").read_text())
    kept = {key: value for key, value in manifest.items() if key not in lost}
    (mart / "_schema.json").write_text(json.dumps(kept))
    done = mr("summarize mart")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "mr repair mart" in done.stderr


@pytest.mark.parametrize("options", ["", "--partition-by k"])
def test_a_part_that_is_not_listed_is_not_replaced_without_force(tmp_path, options):
    command = f"summarize z.csv --by k -o out {options}"
    assert mr(command).exit_code == mr(command).exit_code == 0
    (unlisted := next(tmp_path.glob("out/**/part-*")).with_name("part-00077")).write_text("c\t1\n")
    assert "part-00077" in mr(command).stderr
    assert unlisted.exists()
