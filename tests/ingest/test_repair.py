"""`mr repair`, and what the other commands do with a dataset that needs it."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

from ingest.tools import append, days, grow, imported, listed_parts, mr
from support import snapshot, write

ENCODINGS = ["tsv", "gzip", "zstd", "parquet"]


def three_days(encoding="tsv"):
    grow("log", days(1, 1, 2, 3))
    append("--parts", encoding, "--partition-by", "day")


def part_of(day):
    (part,) = Path(f"logs/day=2024-03-0{day}").glob("part-*")
    return part


def change_manifest(change):
    manifest = json.loads(Path("logs/_schema.json").read_text())
    change(manifest)
    Path("logs/_schema.json").write_text(json.dumps(manifest))


def repair(*more):
    """Repair `logs`, check that no part's bytes are lost, and return the report."""
    before = snapshot("logs")
    report = mr("repair", "logs", *more, status=1).stdout
    assert snapshot("logs") == before
    mr("repair", "logs", "--write", *more)
    after = set(snapshot("logs").values())
    assert all(data in after for name, data in before.items() if "part-" in name)
    assert "is whole" in mr("repair", "logs").stdout
    return report


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_whole_dataset_is_left_alone(encoding):
    three_days(encoding)
    before = os.stat("logs/_schema.json").st_ino
    assert mr("repair", "logs", "--write").stdout == "logs is whole: 4 records in 3 parts\n"
    assert os.stat("logs/_schema.json").st_ino == before


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("has_list", [True, False], ids=["listed", "list removed"])
def test_a_lost_partition(encoding, has_list):
    three_days(encoding)
    shutil.rmtree("logs/day=2024-03-03")
    if not has_list:
        change_manifest(lambda manifest: manifest.pop("parts"))
    grow("log", days(1, 4))
    before = snapshot("logs")
    append(status=1)
    mr("prune", "logs", "--before", "2024-03-02", status=1)
    assert snapshot("logs") == before

    report = repair()
    assert ("missing: day=2024-03-03/part-" in report) == has_list
    assert "an append will not bring back the 1 record lost" in report
    assert mr("summarize", "logs", "--where", "day=2024-03-01").stdout == "2\n"
    append()
    assert imported() == [1, 1, 1, 2, 4]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_part_that_comes_back_is_listed_again(encoding):
    three_days(encoding)
    os.rename("logs/day=2024-03-02", "aside")
    repair()
    os.rename("aside", "logs/day=2024-03-02")
    assert "unlisted: day=2024-03-02/part-" in repair()
    grow("log", days(4))
    append()
    assert imported() == [1, 1, 2, 3, 4]
    assert mr("summarize", "logs", "--since", "2024-03-02", "--until", "2024-03-03").stdout == "1\n"


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_part_that_is_cut_short(encoding):
    three_days(encoding)
    os.truncate(part_of(1), part_of(1).stat().st_size - 9)
    assert "damaged: day=2024-03-01/part-" in repair()
    append()
    assert imported() == ([1, 2, 3] if encoding == "tsv" else [2, 3])


def test_a_part_that_was_edited_is_indexed_again():
    three_days()
    write(part_of(1), part_of(1).read_bytes().splitlines(True)[0].replace(b"Mar/2024", b"May/2024"))
    assert "it has 1 record, not 2" in repair()
    assert mr("summarize", "logs", "--since", "2024-05-01").stdout == "1\n"


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_copy_of_a_part_does_not_count_twice(encoding):
    three_days(encoding)
    shutil.copy(part_of(2), part_of(2).with_name(f"part-00077{part_of(2).suffix}"))
    assert "copy: day=2024-03-02/part-00077" in repair()
    assert imported() == [1, 1, 2, 3]


@pytest.mark.parametrize("cut", [None, 30])
def test_of_two_files_of_a_part_the_whole_one_stays(cut):
    three_days()
    part = part_of(1)
    write(f"{part}.gz", gzip.compress(part.read_bytes()))
    write(part, part.read_bytes()[:cut])
    repair()
    assert imported() == [1, 1, 2, 3]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_foreign_file_is_not_listed(encoding):
    three_days(encoding)
    write(part_of(1).with_name(f"part-00009{part_of(1).suffix}"), "a\tb\n")
    write("logs/backup/part-00000", part_of(2).read_bytes())
    assert "damaged: day=2024-03-01/part-00009" in repair()
    assert imported() == [1, 1, 2, 3]
    assert os.path.exists("logs/backup/part-00000")


@pytest.mark.parametrize("command", ["append", "prune"])
def test_no_unlisted_file_is_overwritten_or_deleted(command):
    three_days()
    strays = [f"day=2024-03-0{day}/part-0000{n}" for day in (1, 4) for n in range(1, 5)]
    strays = [name for name in strays if name not in [part["name"] for part in listed_parts()]]
    for name in strays:
        write(f"logs/{name}", "mine\n")
    grow("log", days(1, 4))
    append() if command == "append" else mr("prune", "logs", "--before", "2024-03-02")
    assert {Path("logs", name).read_text() for name in strays} == {"mine\n"}
    assert imported() == ([1, 1, 1, 2, 3, 4] if command == "append" else [2, 3])


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_manifest_that_is_cut_short(encoding):
    three_days(encoding)
    os.truncate("logs/_schema.json", os.path.getsize("logs/_schema.json") - 100)
    assert "_schema.json is damaged" in repair()
    grow("log", days(3))
    append()
    assert imported() == [1, 1, 2, 3, 3]


def test_an_unlisted_parquet_part_with_other_columns_is_set_aside():
    three_days("parquet")
    write("other.csv", "a,b\n1,2\n")
    mr("import", "csv", "other.csv", "-o", "other", "--parts", "parquet")
    (foreign,) = Path("other").glob("part-*")
    shutil.copy(foreign, part_of(1).with_name("part-00077.parquet"))
    assert "damaged: day=2024-03-01/part-00077.parquet" in repair()
    assert imported() == [1, 1, 2, 3]


@pytest.mark.parametrize("encoding", ["gzip", "parquet"])
def test_a_lost_manifest_needs_a_dataset_like_it(encoding):
    three_days(encoding)
    os.remove("logs/_schema.json")
    assert "mr repair logs" in append(status=1).stderr
    assert "--like OTHER" in mr("repair", "logs", "--write", status=1).stderr
    mr("import", "text", "var", "-o", "unlike", "--parts", "gzip")
    assert "no part" in mr("repair", "logs", "--write", "--like", "unlike", status=1).stderr
    storage = ("--parts", encoding, "--partition-by", "day")
    mr("import", "apache-combined", "var", "-o", "other", *storage)
    if encoding == "parquet":
        assert "only their own" in mr("repair", "logs", "--like", "other", status=1).stderr
    else:
        repair("--like", "other")
        append()
        assert imported() == [1, 1, 2, 3]


@pytest.mark.parametrize("days_added", [(3,), (4,)], ids=["to a part", "as a part"])
@pytest.mark.parametrize(
    "restored",
    [("_schema.json",), ("_sources.json",), ("_schema.json", "_sources.json")],
    ids=["manifest", "ledger", "both"],
)
def test_files_from_an_older_backup_double_nothing(restored, days_added):
    three_days()
    backup = snapshot("logs")
    grow("log", days(*days_added).replace("demo", "later"))
    append()
    for name in restored:
        write(f"logs/{name}", backup[name])
    report = repair()
    knows_the_logs = "_sources.json" not in restored
    assert ("append stops" in report or "append refuses" in report) != knows_the_logs
    append(status=0 if knows_the_logs else 1)
    assert imported() == [1, 1, 2, 3, *days_added]


def test_the_output_of_a_job():
    grow("log", days(1, 2))
    mr("summarize", "var", "--by", "day", "-o", "logs", "--partition-by", "day")
    shutil.rmtree("logs/day=2024-03-01")
    os.remove("logs/_SUCCESS")
    assert "append" not in repair()
    assert mr("show", "logs", "--as", "tsv").stdout.splitlines()[-1:] == ["2024-03-02\t1"]


@pytest.mark.parametrize("encoding", ["tsv", "parquet"])
def test_a_dataset_that_lost_every_part(encoding):
    three_days(encoding)
    for day in (1, 2, 3):
        part_of(day).unlink()
    repair()
    grow("log", days(4))
    append()
    assert imported() == [4]


def test_what_cannot_be_repaired():
    assert "no dataset" in mr("repair", "logs", status=1).stderr
    assert "local" in mr("repair", "hdfs:///logs", status=2).stderr
    three_days()
    assert "no dataset" in mr("repair", "var", status=1).stderr
    assert "is a partition" in mr("repair", "logs/day=2024-03-01", status=1).stderr
    change_manifest(lambda manifest: manifest.update(version=99))
    assert "Upgrade" in mr("repair", "logs", "--write", status=1).stderr
