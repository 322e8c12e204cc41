"""What a table does on every store. A subclass gives the fixture `table`, the path of a new one."""

from datetime import date

import pytest

from ingest.tools import days, grow, mr, rows
from mrcore import Job, Mapper
from mrcore.registry.loading import Registry
from mrcore.seams import Manifest, Part, read_manifest
from mrcore.storage import in_place
from mrcore.storage.stores import scheme_of
from support import mr as run_mr
from support import write

DAILY = ("--by", "day", "n=Count()", 'mean=Mean("v")', "--partition-by", "day")


def store_of(path):
    return Registry(print).find_store(scheme_of(path) or "file")({})


def files_of(table):
    """The visible files, which other tools read."""
    store = store_of(table)
    return sorted(name for name in store.files_below(store.qualify(table)) if name[0] not in "_.")


def is_tidy(table):
    listed = read_manifest(store_of(table), table).parts
    return files_of(table) == sorted(part.name for part in listed)


def summarize_days(table, values, *more, parts="parquet", status=0):
    """`values` has the values of `v` on each day of March 2024."""
    lines = (f"2024-03-{day:02},{v}\n" for day, each in values.items() for v in each)
    source = write("in.csv", "day,v\n" + "".join(lines))
    words = (*DAILY, "--parts", parts, "-o", table, *more)
    return mr("summarize", source, "--format", "csv", *words, status=status)


def write_day_by_day(table):
    """Return the rows that the table then has. The first day's mean is a whole number."""
    summarize_days(table, {1: [2, 4], 2: [9]}, "--replace-partitions")
    summarize_days(table, {3: [1, 2]}, "--replace-partitions")
    summarize_days(table, {2: [5, 6, 7]}, "--replace-partitions")
    return [(date(2024, 3, 1), 2, 3.0), (date(2024, 3, 2), 3, 6.0), (date(2024, 3, 3), 2, 1.5)]


class Named(Mapper):
    emits = ("k", "v")

    def process(self, input, output):
        return input


def replace(table, *records, parts="parquet"):
    source = write(f"in-{records[0][0]}", records)
    settings = {"partition_by": "k", "parts": parts, "replace_partitions": True, "debug": True}
    return Job(mapper=Named, indir=source, outdir=table).run(**settings)


def table_rows(table, *fields):
    return sorted(map(tuple, rows(*fields, directory=table)))


class TableSuite:
    def test_a_day_that_is_run_again_replaces_only_itself(self, table):
        write_day_by_day(table)
        expected = [("2024-03-01", "2", "3"), ("2024-03-02", "3", "6"), ("2024-03-03", "2", "1.5")]
        assert table_rows(table) == expected
        assert is_tidy(table)

        mr("prune", table, "--before", "2024-03-02 23:00")
        assert table_rows(table) == expected[1:]
        assert is_tidy(table)

    def test_a_type_that_does_not_fit_is_widened_in_every_partition(self, table):
        replace(table, ("a", "1"))
        replace(table, ("b", "many"))
        replace(table, ("c", "3"))
        assert table_rows(table) == [("a", "1"), ("b", "many"), ("c", "3")]
        assert is_tidy(table)

    def test_a_run_without_the_option_warns_of_what_it_drops(self, table):
        summarize_days(table, {1: [1], 2: [2]}, "--replace-partitions", parts="tsv")
        said = summarize_days(table, {2: [3]}, parts="tsv").stderr
        assert "dropped its earlier day=2024-03-01. With --replace-partitions" in said
        assert table_rows(table) == [("2024-03-02", "1", "3")]

    def test_logs_are_appended_and_pruned(self, table):
        append = ("import", "apache-combined", "var/log", "-o", table, "--append")
        grow("log", days(1, 2) + "junk\n")
        mr(*append, "--partition-by", "day")
        grow("log", days(2, 3) + "more junk\n")
        mr(*append)
        mr("prune", table, "--before", "2024-03-02")
        mr(*append)
        assert table_rows(table, "path") == [("/2",), ("/2",), ("/3",)]
        assert is_tidy(table)
        store = store_of(table)
        (rejects,) = store.find(f"{table}/_rejected")
        with store.open(rejects) as stream:
            assert stream.read().count(b"junk\n") == 2


class InPlaceSuite(TableSuite):
    """For the stores that have no lock."""

    @pytest.fixture
    def before_the_swap(self, table, monkeypatch):
        """Let another run commit at the last moment before this one does."""
        kind = type(store_of(table))
        swap, waiting = kind.swap_manifest, []

        def late(*arguments):
            if waiting:
                waiting.pop()()
            return swap(*arguments)

        monkeypatch.setattr(kind, "swap_manifest", late)
        return waiting.append

    def test_two_runs_at_once_keep_both_their_partitions(self, table, before_the_swap):
        before_the_swap(lambda: replace(table, ("a", "1")))
        replace(table, ("b", "2"))
        before_the_swap(lambda: replace(table, ("c", "text")))
        replace(table, ("d", "4"))
        assert table_rows(table) == [("a", "1"), ("b", "2"), ("c", "text"), ("d", "4")]
        assert is_tidy(table)

    def test_two_appends_at_once_lose_and_double_nothing(self, table, before_the_swap):
        words = ["import", "apache-combined", "-o", table, "--append"]
        for number in (1, 2, 3):
            grow(f"{number}.log", days(number))
        mr(*words, "var/1.log")
        before_the_swap(lambda: run_mr(*words, "var/2.log"))
        assert "starting again" in mr(*words, "var/2.log", "var/3.log").stderr
        assert table_rows(table, "path") == [("/1",), ("/2",), ("/3",)]
        assert is_tidy(table)

    def test_a_run_that_commits_and_ends_during_our_clean_up_keeps_its_parts(
        self, table, monkeypatch
    ):
        replace(table, ("a", "1"), parts="tsv")
        store = store_of(table)
        with store.update(table, print) as other:
            write("task/k=b/part-00000", "b\t2\n")
            parts = other.destination.upload("task", [Part("k=b/part-00000", 1, 4, key="b")])
            swap = type(store).swap_manifest

            def then_the_other(*arguments):
                monkeypatch.setattr(type(store), "swap_manifest", swap)
                assert swap(*arguments)
                ours = read_manifest(store, table)
                ours._replace(parts=[*ours.parts, *parts]).seal(other.directory)
                other.commit_update(ours, ())
                monkeypatch.setattr(in_place, "writer_is_running", lambda commit_id: False)
                return True

            monkeypatch.setattr(type(store), "swap_manifest", then_the_other)
            replace(table, ("c", "3"), parts="tsv")
        assert table_rows(table) == [("a", "1"), ("b", "2"), ("c", "3")]

    def test_only_the_listed_attempt_of_a_task_is_kept(self, table):
        store = store_of(table)
        with store.transaction(table, lambda: None, print) as transaction:
            for text in ("lost\n", "kept\n"):
                write("task/part-00000", text)
                parts = transaction.destination.upload("task", [Part("part-00000", 1, 5)])
            Manifest(("word",), parts=parts).seal(transaction.directory)
            transaction.commit()
        assert table_rows(table) == [("kept",)]
        assert is_tidy(table)
