"""Tables that change in place on HDFS."""

import uuid

import pytest

from mrcore.hadoop.shell import Shell
from tables.suite import InPlaceSuite, replace, table_rows

pytestmark = pytest.mark.hadoop


@pytest.fixture
def table():
    return f"hdfs:///data/table-{uuid.uuid4().hex}"


class TestOnHdfs(InPlaceSuite):
    pass


class Killed(BaseException):
    pass


@pytest.mark.parametrize(("renames", "expected"), [(0, "old"), (1, "new"), (2, "new")])
def test_a_kill_between_the_renames_leaves_the_old_or_the_new(
    table, renames, expected, monkeypatch
):
    replace(table, ("a", "old"), ("b", "old"), parts="tsv")
    fs, done = Shell.fs, []

    def dying(shell, *arguments, **more):
        if len(done) == renames and (renames or arguments[0] == "-mv"):
            raise Killed
        if arguments[0] == "-mv":
            done.append(arguments)
        return fs(shell, *arguments, **more)

    with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(Shell, "fs", dying)
        replace(table, ("a", "new"), ("b", "new"), parts="tsv")
    assert table_rows(table) == [("a", expected), ("b", expected)]
    replace(table, ("c", "next"), parts="tsv")
    assert table_rows(table) == [("a", expected), ("b", expected), ("c", "next")]
