"""The dataset that is appended to: its ledger, its parts, its options and its access."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

from ingest.tools import append, as_first_released, grow, imported, lines, listed_parts, mr, rows
from support import snapshot, write


def change_ledger(change):
    ledger = json.loads(Path("logs/_sources.json").read_text())
    change(ledger, ledger["logs"][0])
    Path("logs/_sources.json").write_text(json.dumps(ledger))


def compress(part, cut=None):
    write(f"{part}.gz", gzip.compress(Path(part).read_bytes())[:cut])
    os.remove(part)


def without_last_line(part):
    write(part, b"".join(Path(part).read_bytes().splitlines(True)[:-1]))


@pytest.fixture(params=["released", "current"])
def forty(request):
    grow("log", lines(*range(40)))
    as_first_released("web") if request.param == "released" else append()
    grow("log", lines(40))
    return request.param


def refusal():
    before = snapshot("logs")
    done = append(status=1)
    assert snapshot("logs") == before
    return done.stderr


LEDGERS = {
    "the first line's checksum": lambda ledger, log: log["head"].__setitem__(0, 1),
    "a later line's checksum": lambda ledger, log: log["head"].__setitem__(9, 1),
    "a stretch's checksum": lambda ledger, log: log["stretches"][1].__setitem__(1, 1),
    "no logs": lambda ledger, log: ledger["logs"].clear(),
    "a text": lambda ledger, log: log["stretches"][0].__setitem__(0, "1024"),
    "a number": lambda ledger, log: log.update(head=5),
    "a list": lambda ledger, log: log.update(tail=[]),
    "no stretches": lambda ledger, log: log["stretches"].clear(),
}


@pytest.mark.parametrize("change", LEDGERS)
def test_a_damaged_ledger_is_refused(forty, change):
    change_ledger(LEDGERS[change])
    assert "_sources.json is damaged" in refusal()


def test_so_is_one_from_an_earlier_day():
    grow("log", lines(1))
    append()
    earlier = Path("logs/_sources.json").read_bytes()
    grow("log", lines(2))
    append()
    write("logs/_sources.json", earlier)
    assert "_sources.json is damaged" in refusal()


SYSLOG = ("syslog", "--timezone", "UTC", "--year")
PART = "logs/part-00000"
DAMAGES = {
    "cut within a line": lambda: os.truncate(PART, os.path.getsize(PART) - 3),
    "twice": lambda: write(f"{PART}.gz", gzip.compress(Path(PART).read_bytes())),
    "compressed and cut": lambda: compress(PART, -20),
}
LISTED_DAMAGES = {
    "missing": lambda: os.remove(PART),
    "short": lambda: without_last_line(PART),
    "short and compressed": lambda: (without_last_line(PART), compress(PART)),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_part_is_refused(forty, damage):
    DAMAGES[damage]()
    assert "part-00000" in refusal()


@pytest.mark.parametrize("forty", ["current"], indirect=True)
@pytest.mark.parametrize("damage", LISTED_DAMAGES)
def test_so_is_one_that_differs_from_its_list(forty, damage):
    LISTED_DAMAGES[damage]()
    assert "part-00000" in refusal()


def test_parts_may_be_compressed_by_hand_and_unpacked_again(forty):
    compress(PART)
    append()
    append()
    write(PART, gzip.decompress(Path(f"{PART}.gz").read_bytes()))
    os.remove(f"{PART}.gz")
    grow("log", lines(41))
    append()
    assert imported() == list(range(42))
    assert [part["records"] for part in listed_parts()] == [40, 2]


@pytest.mark.parametrize("new", [0, 2])
def test_a_dataset_of_the_first_release_gains_its_list(new):
    as_first_released("web")
    grow("log", lines(*range(40 + new)))
    append()
    assert [part["records"] for part in listed_parts()] == [40 + new]
    assert imported() == list(range(40 + new))
    write("var/log", lines(*range(30, 50)))
    assert "edited" in refusal()


def test_an_option_that_the_first_release_lacked_is_a_difference_only_if_set():
    as_first_released("syslog")
    grow("sys", "Mar  3 10:00:00 host app: one\nMar  4 10:00:00 host app: two\n")
    for more in (["--multiline"], ["--unwrap", "docker"], ["--time-field", "pid"]):
        assert "same" in append(*more, format=[*SYSLOG, 2023], status=1).stderr
    append(format=[*SYSLOG, 2023])
    grow("sys.new", "Jan  1 10:00:00 host app: three\n")
    assert "no room" in append(format=[*SYSLOG, 2024], status=1).stderr
    assert rows("day") == [["2023-03-03"], ["2023-03-04"]]


def test_auto_goes_on_with_the_datasets_format():
    grow("log", "a;b\n1;x\n2;y\n")
    append(format=["auto"])
    write("var/log", "a;b\n3;z\n")
    assert "format: csv" in append(format=["auto"]).stderr
    assert "same" in append("--encoding", "cp1252", format=["auto"], status=1).stderr
    assert rows("a") == [["1"], ["2"], ["3"]]


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_foreign_files_get_advice_that_is_true(force):
    grow("log", lines(1))
    write("logs/thesis.txt", "mine")
    refused = append(*force, status=1).stderr
    assert "thesis.txt" in refused
    assert "--force" not in refused
    assert snapshot("logs") == {"thesis.txt": b"mine"}


def test_the_group_and_the_mode_are_kept():
    others = [33] if os.geteuid() == 0 else list(set(os.getgroups()) - {os.getegid()})
    if not others:
        pytest.skip("needs a second group")
    grow("log", lines(1, 2) + "junk\n")
    append()
    for path in (Path("logs"), *Path("logs").rglob("*")):
        shutil.chown(path, group=others[0])
    os.chmod("logs", 0o750)
    grow("log", lines(3) + "junk\n")
    append()
    assert {path.stat().st_gid for path in (Path("logs"), *Path("logs").rglob("*"))} == {others[0]}
    assert os.stat("logs").st_mode & 0o777 == 0o750


def test_an_append_needs_a_dataset():
    grow("log", lines(1))
    assert "name it with -o DIR" in mr("import", "nginx", "var", "--append", status=2).stderr
