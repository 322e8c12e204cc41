"""A commit leaves all of the old dataset or all of the new, whenever it is cut short."""

import os
import shutil
import threading
from itertools import count
from pathlib import Path

import pytest

from ingest.tools import append, days, grow, imported, mr
from mrcore.storage.local_files import LocalStore
from support import snapshot, write


class PowerCut(BaseException):
    pass


def cut_short(action, at, monkeypatch):
    """Run `action`, but let no call that changes a directory work from number `at` on."""
    calls = count()

    def failing(call):
        def guarded(*arguments, **options):
            if next(calls) >= at:
                raise PowerCut
            return call(*arguments, **options)

        return guarded

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "link", "unlink", "rmdir"):
            patch.setattr(os, name, failing(getattr(os, name)))
        try:
            action()
        except PowerCut:
            return True
    return False


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize(
    ("action", "expected"),
    [
        (append, [1, 2, 2, 2, 3]),
        (lambda: mr("prune", "logs", "--before", "2024-03-02 10:00:01"), [2]),
    ],
    ids=["append", "prune"],
)
def test_a_cut_at_any_step_loses_and_doubles_nothing(action, expected, monkeypatch):
    grow("log", days(1) + days(2, each=2))
    append("--partition-by", "day")
    grow("log", days(2, 3))
    os.rename("logs", "start")
    outcomes = set()
    for at in count():
        shutil.copytree("start", "logs")
        was_cut = cut_short(action, at, monkeypatch)
        outcomes.add(tuple(imported()))
        action()
        assert imported() == expected
        assert sorted(os.listdir()) == ["logs", "start", "var"]
        shutil.rmtree("logs")
        if not was_cut:
            break
    assert outcomes == {(1, 2, 2), tuple(expected)}


def test_a_writer_brings_back_what_a_cut_left_aside():
    grow("log", days(1))
    append()
    os.rename("logs", ".logs.mr-old")
    write(".logs.mr-new/part-00000", "half\n")
    write("var/log", days(2))
    append()
    assert imported() == [1, 2]


def test_a_file_that_comes_during_a_run_stops_its_commit():
    def check():
        if os.path.exists("out/thesis"):
            raise FileExistsError

    with LocalStore({}).transaction("out", check, print) as transaction:
        write("out/thesis", "mine")
        with pytest.raises(FileExistsError):
            transaction.commit()
    assert snapshot("out") == {"thesis": b"mine"}


def test_writers_take_turns():
    def add_one():
        for _ in range(20):
            with LocalStore({}).transaction("out", lambda: None, print) as transaction:
                before = int(Path("out/count").read_text())
                Path(transaction.directory, "count").write_text(str(before + 1))
                transaction.commit()

    write("out/count", "0")
    writers = [threading.Thread(target=add_one) for _ in range(4)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert snapshot("out") == {"count": b"80"}


def test_new_files_reach_the_disk_before_the_swap(monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    grow("log", days(1))
    append()
    assert synced == {path.stat().st_ino for path in Path("logs").iterdir()}
