"""`mr import --append` neither loses nor doubles a line, whatever happens to the logs."""

import glob
import gzip
import itertools
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ingest.tools import append, grow, imported, lines, mr
from mrcore.seams import Split
from support import MR, output, snapshot, write

APPEND = ("import", "apache-combined", "-o", "logs", "--append")


def test_growth_renaming_compression_and_a_half_written_line():
    grow("log", lines(1, 2) + lines(3)[:30])
    append()
    assert imported() == [1, 2]
    grow("log", lines(3)[30:] + lines(4))
    os.rename("var/log", "var/log.1")
    grow("log", lines(5))
    append()
    write("var/log.2.gz", gzip.compress(Path("var/log.1").read_bytes()))
    os.remove("var/log.1")
    before = snapshot("logs")
    assert append().stderr.startswith("0 records in")
    assert snapshot("logs") == before
    assert imported() == [1, 2, 3, 4, 5]
    assert len(glob.glob("logs/part-*")) == 1


def test_identical_requests_are_all_kept_even_across_a_rotation():
    grow("log", lines(7, 7, 7))
    append()
    os.rename("var/log", "var/log.1")
    grow("log", lines(7, 7))
    append()
    grow("log", lines(7, 7, 8))
    append()
    append()
    assert imported() == [7] * 7 + [8]


def test_between_the_copy_and_the_truncation():
    grow("log", lines(*range(30)))
    shutil.copy("var/log", "var/log.1")
    grow("log", lines(30))
    append()
    write("var/log", lines(31))
    assert "older copy" in append().stderr
    assert imported() == list(range(32))


def test_while_a_log_is_being_compressed():
    grow("log.1", lines(*range(200)))
    write("var/log.1.gz", gzip.compress(lines(*range(200)).encode())[:300])
    append()
    assert imported() == list(range(200))


@pytest.mark.parametrize("last_line", ["whole", "unended", "half"])
def test_after_a_plain_import_in_several_splits(last_line):
    cut = {"whole": None, "unended": -1, "half": -40}[last_line]
    text = lines(*range(500))
    grow("log", text[:cut])
    mr("import", "apache-combined", "var", "-o", "logs", "--memory", "16K", "--workers", 3)
    append()
    write("var/log", text + lines(500))
    append()
    assert imported() == list(range(501))


def test_an_archives_last_line_needs_no_newline():
    grow("log", lines(1, 2)[:-1])
    append()
    write("var/log", gzip.compress(lines(1, 2)[:-1].encode()))
    append()
    append()
    assert imported() == [1, 2]


def test_an_edited_log_is_refused():
    grow("log", lines(*range(40)))
    append()
    write("var/log", lines(*range(20), *range(21, 45)))
    assert "has changed further down" in mr(*APPEND, "var/log", status=1).stderr
    assert imported() == list(range(40))


def test_a_header_is_read_again_but_its_rows_are_not():
    command = ("import", "csv", "var", "-o", "logs", "--append", "--encoding", "utf-16")
    write("var/log", b"")
    mr(*command)
    write("var/log", 'a,b\n1,"x\ny"\n'.encode("utf-16"))
    mr(*command)
    write("var/log.1", 'a,b\n1,"x\ny"\n2,é\n'.encode("utf-16"))
    write("var/log", "b,a\nz,3\n".encode("utf-16"))
    mr(*command)
    assert sorted(output("logs").decode().splitlines()) == ["1\tx\\ny", "2\té", "3\tz"]


def test_rejects_add_up_with_their_line_in_the_log_and_other_files_stay():
    grow("log", lines(1, 2) + "junk\n")
    append()
    write("logs/NOTES", "mine")
    grow("log", lines(3, 4) + "more junk\n")
    append()
    places = [line.split(b"\t")[1:3] for line in output("logs/_rejected").splitlines()]
    assert places == [[b"var/log", b"3"], [b"var/log", b"6"]]
    assert Path("logs/NOTES").read_text() == "mine"


def test_only_the_same_format_is_appended():
    grow("log", lines(1))
    append()
    other = mr("import", "apache-common", "var", "-o", "logs", "--append", status=1)
    assert "was imported as apache-combined" in other.stderr
    mr("run", "--map", "CopyMap", "-i", "logs", "-o", "out")
    refused = mr("import", "nginx", "var", "-o", "out", "--append", status=1)
    assert "no record of the logs" in refused.stderr


@pytest.mark.parametrize("mode", [[], ["--append"]], ids=["import", "append"])
def test_a_rotation_in_the_middle_of_a_run(mode, monkeypatch):
    grow("log", lines(3, 4))
    grow("log.1", lines(1, 2))
    members = Split.members

    def rotating(split, *arguments):
        if split.label == "var/log.1" and not os.path.exists("var/log.2"):
            os.rename("var/log.1", "var/log.2")
            os.rename("var/log", "var/log.1")
            grow("log", lines(5))
        return members(split, *arguments)

    monkeypatch.setattr(Split, "members", rotating)
    failed = mr(*APPEND[:-1], *mode, "var/log", "var/log.1", status=1)
    assert "was replaced, moved or changed" in failed.stderr
    assert not os.path.exists("logs")
    append()
    assert imported() == [1, 2, 3, 4, 5]


def test_runs_at_once():
    grow("log", lines(*range(2000)))
    runs = [subprocess.Popen([*MR, *APPEND, "var"], stderr=subprocess.DEVNULL) for _ in range(4)]
    assert [run.wait() for run in runs] == [0] * 4
    assert imported() == list(range(2000))


KILLED_AT = """
import os, sys
from mrcore.cli import main
remaining = int(sys.argv.pop(1))
def count(event, arguments):
    global remaining
    changes = event in ("os.rename", "os.link", "os.mkdir", "os.remove", "os.rmdir")
    if (changes or event == "open" and arguments[1] and "r" not in arguments[1]) and any(
        "logs" in str(argument) for argument in arguments
    ):
        remaining -= 1
        if not remaining:
            os.kill(os.getpid(), 9)
sys.addaudithook(count)
main()
"""


@pytest.mark.slow
def test_a_kill_before_each_change_to_the_dataset(spills):
    grow("log", lines(0, 1))
    append()
    for step in itertools.count(1):
        grow("log", lines(step + 1))
        command = [sys.executable, "-c", KILLED_AT, str(step), *APPEND, "var"]
        status = subprocess.run(command, capture_output=True).returncode
        append()
        assert imported() == list(range(step + 2))
        assert not list(spills.iterdir())
        if status == 0:
            break
    assert step > 10
    assert sorted(os.listdir()) == ["logs", "var"]


@pytest.mark.skipif(not shutil.which("logrotate"), reason="logrotate is not installed")
@pytest.mark.parametrize("mode", ["create", "copytruncate", "copytruncate, no O_APPEND"])
def test_with_logrotate(mode, tmp_path):
    rng, written = random.Random(mode), []
    directives = [mode.partition(",")[0], "rotate 50", "compress", "delaycompress"]
    write("rotate.conf", "\n".join([f'"{tmp_path}/var/log" {{', *directives, "}"])).chmod(0o644)
    os.mkdir("var", 0o755)
    # Without O_APPEND, a writer goes on at its old offset and leaves a hole of NULs.
    flags = os.O_WRONLY | os.O_CREAT | (0 if "," in mode else os.O_APPEND)
    log = os.open("var/log", flags)
    for second in range(14):
        burst = [second * 100 + rng.randrange(3) for _ in range(rng.randrange(1, 30))]
        os.write(log, lines(*burst).encode())
        written += burst
        if rng.random() < 0.6:
            append()
        if rng.random() < 0.5:
            subprocess.run(["logrotate", "-f", "-s", "state", "rotate.conf"], check=True)
            if mode == "create":
                os.close(log)
                log = os.open("var/log", flags)
    os.close(log)
    append()
    assert glob.glob("var/*.gz")
    assert imported() == sorted(written)


def test_a_copy_is_known_however_many_appends_its_log_has_had():
    for count in range(10, 70, 10):
        grow("log", lines(*range(count - 10, count)))
        append()
    write("var/log.copy", lines(*range(45)))
    assert "older copy" in append().stderr
    assert imported() == list(range(60))


def test_a_shorter_file_that_differs_is_not_taken_for_a_copy():
    grow("log", lines(*range(200)))
    append()
    write("var/log", lines(*range(20), *range(500, 600)))
    assert "has changed further down" in mr(*APPEND, "var/log", status=1).stderr


def test_a_file_that_begins_with_another_counts_once_and_is_named():
    grow("a", lines(*range(20)))
    grow("b", lines(*range(25)))
    assert "var/b begins with all the lines of var/a" in append().stderr
    assert imported() == list(range(25))


def test_a_finished_archive_beside_its_plain_file_counts_once():
    grow("log.1", lines(7, 7))
    write("var/log.1.gz", gzip.compress(lines(7, 7).encode()))
    append()
    assert imported() == [7, 7]


def test_one_odd_line_alone_does_not_stop_an_append():
    grow("log", lines(1, 2))
    append()
    grow("log", "junk\n")
    append()
    assert output("logs/_rejected").endswith(b"junk\n")


def test_a_dataset_inside_the_dataset_keeps_its_schema():
    grow("log", lines(1))
    append()
    mr("run", "--map", "CopyMap", "-i", "logs", "-o", "logs/ips")
    inner = snapshot("logs/ips")
    grow("log", lines(2))
    append()
    assert snapshot("logs/ips") == inner


def test_a_compressed_last_part_is_not_added_to():
    grow("log", lines(1))
    append()
    write("logs/part-00000.gz", gzip.compress(output("logs")))
    os.remove("logs/part-00000")
    grow("log", lines(2))
    append()
    assert mr("run", "--map", 'PickMap("path")', "-i", "logs").stdout == "/1\n/2\n"
