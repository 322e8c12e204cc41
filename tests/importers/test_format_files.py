"""Format files: by path, in `MR_FORMATS`, and in datasets that outlive them."""

from pathlib import Path

import pytest

from mr_predefined import PickMap
from mrcore import Job
from support import rows_of

SHOP = r"""format = "regex"
pattern = '^(?P<when>\S+ \S+) (?P<level>[A-Z]+) +(?P<url>/\S*) (?P<message>.*)'
multiline = true
time_field = "when"

[aliases]
uri = "url"
"""
LOG = "2024-03-03 10:15:30 INFO /items/7 ok\n2024-03-04 10:15:30 WARN /items/8?a=1 low\n  more\n"
BY_ROUTE = ("--by", "day", "--by", "route")
ANSWER = "2024-03-03\t/items/:id\t1\n2024-03-04\t/items/:id\t1\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my formats").mkdir()
    Path("my formats/shop.toml").write_text(SHOP)
    Path("shop.log").write_text(LOG)


def test_a_file_is_a_format(command):
    done = command("summarize", "shop.log", "--format", "my formats/shop.toml", *BY_ROUTE)
    assert done.stdout == ANSWER
    job = Job(mapper=PickMap("path"), indir="shop.log", format=Path("my formats/shop.toml"))
    assert [tuple(row) for row in rows_of(job.run())] == [("/items/7",), ("/items/8",)]


def test_a_dataset_outlives_the_file(command):
    for more in ("", "2024-03-04 11:00:00 INFO /cart ok\n"):
        Path("shop.log").write_text(LOG + more)
        done = command("import", "my formats/shop.toml", "shop.log", "-o", "out", "--append")
        assert done.exit_code == 0, done.stderr
    Path("my formats/shop.toml").unlink()
    Path("shop.log").write_text(LOG + more + more)
    assert command("import", "auto", "shop.log", "-o", "out", "--append").exit_code == 0
    assert command("summarize", "out", "--by", "route").stdout == "/cart\t2\n/items/:id\t2\n"


@pytest.mark.parametrize("format", [(), ("--format", "shop"), ("--format", "shop(timezone='UTC')")])
def test_the_directory_gives_names_and_takes_part_in_detection(command, monkeypatch, format):
    monkeypatch.setenv("MR_FORMATS", "my formats")
    assert command("summarize", "shop.log", *format, *BY_ROUTE).stdout == ANSWER
    assert "shop " in command("list-importers").stdout


def test_a_file_is_detected_only_where_its_fields_are(command, monkeypatch):
    monkeypatch.setenv("MR_FORMATS", "my formats")
    Path("my formats/api.toml").write_text('format = "jsonl"\n[aliases]\nuri = "link"\n')
    for key, format in (("link", "api"), ("other", "jsonl")):
        Path("a.log").write_text(f'{{"{key}": "/a", "n": 1}}\n' * 2)
        assert f"format: {format}\n" in command("summarize", "a.log", "--by", "n").stderr


def test_import_takes_any_spec(command):
    Path("a.csv").write_text("a;b\n1;2\n")
    assert command("import", "csv(delimiter=';')", "a.csv").stdout == "1\t2\n"


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("multiline", "multilines", "multilines"),
        ("true", '"yes"', "multiline"),
        ("(?P<when>", "(?P<when", "pattern"),
        ('"regex"', '"regexp"', "format"),
        ('format = "regex"', "", "format"),
        ("pattern =", "#", "pattern"),
        ('"url"', '"link"', "aliases.uri"),
        ("uri =", "level =", "aliases.level"),
        ('"when"', '"then"', "time_field"),
        ('time_field = "when"', 'timezone = "Mars"', "timezone"),
        ("multiline = true", 'time_format = "%Y-%m-%d %Q"', "time_format"),
        ("multiline = true", 'unwrap = "box"', "unwrap"),
        ("'", '"', "pattern"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(command, old, new, key):
    Path("bad.toml").write_text(SHOP.replace(old, new))
    done = command("summarize", "shop.log", "--format", "bad.toml", "--by", "day")
    assert (done.exit_code, done.stdout) == (2, "")
    assert "bad.toml" in done.stderr
    assert f"key {key}:" in done.stderr or f"  {key} =" in done.stderr


def test_a_broken_file_in_the_directory_is_named(command, monkeypatch):
    monkeypatch.setenv("MR_FORMATS", "my formats")
    Path("my formats/bad.toml").write_text('format = "regex"')
    done = command("summarize", "shop.log", *BY_ROUTE)
    assert done.stdout == ANSWER
    assert "bad.toml, key pattern" in done.stderr
