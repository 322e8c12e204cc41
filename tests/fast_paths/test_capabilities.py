"""Each fast path engages, for a stranger's components as for ours, and changes no answer."""

import random
import re
from collections import Counter

import pytest

from mr_arrow.grouping import Grouper
from mr_importers import ApacheCombined, Csv, JsonLines, Regex
from mr_predefined import AggregateReduce, Count, PickMap, SessionReduce
from mrcore import TZ, Derived, Importer, Job, LinePattern, MRError, Unparsable
from mrcore.model.importer import block_parser_of, table_delimiter_of
from support import SAMPLE_LOG, rows_of, write


def counting(path, *fields, format=None, **options):
    reducer = AggregateReduce(len(fields), count=Count())
    return Job(mapper=PickMap(*fields), reducer=reducer, indir=path, format=format, **options)


@pytest.fixture
def calls(monkeypatch):
    """Count the calls of a method, which stays in the class that defines it."""
    counts = Counter()

    def watch(cls, name):
        owner = next(base for base in cls.__mro__ if name in vars(base))
        method = vars(owner)[name]

        def watched(*arguments):
            counts[name] += 1
            return method(*arguments)

        monkeypatch.setattr(owner, name, watched)
        return counts

    return watch


@pytest.fixture
def groupers(monkeypatch):
    """The `Grouper` of each task that counted with pyarrow."""
    made, start = [], Grouper.__init__

    def watched(self, *arguments):
        start(self, *arguments)
        made.append(self)

    monkeypatch.setattr(Grouper, "__init__", watched)
    return made


class Levels(Importer):
    name = "levels"
    line_pattern = LinePattern(r"(?P<timestamp>\S+) (?P<level>[A-Z]+)(?: (?P<message>.*))?")


class Pairs(Importer):
    name = "pairs"
    fields = ("key", "value")

    def parse(self, line):
        key, sign, value = line.partition("=")
        if not sign:
            raise Unparsable("no sign")
        return key, value.replace("%09", "\t")

    def block_parser(self, wanted):
        def parse_block(block):
            rows = [line.partition("=")[::2] for line in block.decode().split("\n")[:-1]]
            if b"%" in block or block.count(b"=") != len(rows):
                return None
            return [[row[position] for row in rows] for position in wanted]

        return parse_block


def levels(count=3000):
    lines = (
        f"2024-03-03T{n // 3600:02}:{n // 60 % 60:02}:{n % 60:02}Z INFO a\n" for n in range(count)
    )
    return write("levels.log", "".join(lines))


@pytest.mark.parametrize(
    ("importer", "text", "field"),
    [
        (ApacheCombined(), SAMPLE_LOG.read_text().splitlines()[0], "status"),
        (JsonLines(), '{"a": 1, "b": "' + "x" * 400 + '"}', "a"),
        (Regex(r"(?P<a>\d+) (?P<b>[^,]*)"), "so 12 it is, then", "b"),
        (Levels(), "2024-03-03T10:15:30Z INFO ok", "level"),
        (Pairs(), "a=1", "value"),
    ],
    ids=["apache", "jsonl", "regex", "declared pattern", "own block parser"],
)
@pytest.mark.parametrize("whole", [False, True])
def test_any_map_task_uses_the_block_parser(calls, monkeypatch, importer, text, field, whole):
    monkeypatch.setattr("mr_importers.apps.jsonl._LateBlockParser.bytes_before_loading", 0)
    counts = calls(type(importer), "parse")
    job = Job(mapper=None if whole else PickMap(field), format=importer)
    result = job.run(indir=write("log", f"{text}\n" * 2000), debug=True)
    assert len(rows_of(result)) == 2000
    assert counts["parse"] < 200


def test_an_odd_line_costs_only_its_block(calls):
    counts = calls(Pairs, "parse")
    path = write("log", "a=1\n" * 9000 + "junk\nb=x%09y\n" + "a=1\n" * 9000)
    result = counting(path, "value", format=Pairs).run(debug=True, memory="64K", max_bad=1)
    assert rows_of(result) == [("1", "18000"), ("x\\ty", "1")]
    assert (result.unparsable_lines, 2 <= counts["parse"] < 2000) == (1, True)


@pytest.mark.parametrize("format", [Levels, Pairs])
def test_a_strangers_importer_is_counted_natively(agree, format):
    good = "t INFO a=1\n" * 2000
    write("log", good + "\njunk\nt WARN b=x\ty\nt INFO c=%09\n" + good)
    seen = agree(counting("log", format().names[1], format=format), max_bad=9)
    assert (seen.native, seen.retries, seen.outcome["unparsable"]) == (4002, 0, 1)


def test_overriding_parse_drops_what_was_declared_for_it():
    def shouting(base):
        def parse(self, line):
            return [text.upper() for text in base.parse(self, line)]

        return type("Shouting", (base,), {"parse": parse})

    for base in (Levels, Pairs, ApacheCombined):
        assert block_parser_of(base(), [0])
        assert not block_parser_of(shouting(base)(), [0])
    assert (table_delimiter_of(Csv()), table_delimiter_of(shouting(Csv)())) == (",", "")
    result = Job(format=shouting(Pairs), indir=write("log", "a=b\n")).run(debug=True)
    assert rows_of(result) == [("A", "B")]


def test_an_importers_own_line_pattern_is_not_taken_for_the_capability():
    class Old(Importer):
        name, fields, line_pattern = "old", ("a",), re.compile("(.*)")

        def parse(self, line):
            return [self.line_pattern.match(line)[1][::-1]]

    assert rows_of(Job(format=Old, indir=write("log", "ab\n")).run(debug=True)) == [("ba",)]


def test_a_block_parser_that_loses_a_line_is_fatal():
    class Lossy(Pairs):
        def block_parser(self, wanted):
            return lambda block: [["x"] for _ in wanted]

    with pytest.raises(MRError, match="block parser of Lossy did not give 2 columns of 2 lines"):
        Job(format=Lossy, indir=write("log", "a=1\nb=2\n")).run(debug=True)


PIECES = [
    r"\s+", r"\s*", r"\S+", r"\w*", r"\W", r"\D*", ".*", ".*?", "[^ ]*", "[^,]*,", "[^]a]+",
    "[^-a]*", r"[\s\S]*", "[(]", r"\(", "a|b", "a?", " ", ",", "^", "$", r"\Z", r"\b", r"(?!\S)",
    r"(?=\s)", "(?! )", "(?<!,)", "(a)", r"(a)\1", "(?i:A)", "(?s:.*)", "(?:a,)+", "[^a]*a?",
]  # fmt: skip


def test_a_pattern_reads_a_block_as_it_reads_each_line():
    chance, blocks_matched = random.Random(0), 0
    for _ in range(1500):
        pieces = chance.choices(PIECES, k=3)
        text = "(?P<x>{})(?:{})(?P<y>{})?".format(*pieces)
        try:
            pattern = LinePattern(text, chance.choice([0, re.DOTALL, re.ASCII]))
            pattern.parse("")
        except re.error:
            continue
        lines = ["".join(chance.choices("ab ,(]-é", k=chance.randrange(5))) for _ in range(30)]
        if chance.random() < 0.7:
            lines = [line for line in lines if line and pattern.parse(line)] or lines
        rows = [pattern.parse(line) if line else None for line in lines]
        wanted = chance.choice([[0], [1], [0, 1]])
        columns = pattern.block_parser(wanted)("".join(f"{line}\n" for line in lines).encode())
        assert columns == [[row and row[position] for row in rows] for position in wanted], text
        blocks_matched += all(rows)
    assert blocks_matched > 500


def test_a_pattern_that_could_backtrack_over_a_whole_block_stays_in_its_line():
    parser = LinePattern(r'([^"]*) ([^"]*) ([^"]*)"').block_parser([0])
    assert parser(b"a b c d\n" * 20_000) == [[None] * 20_000]


@pytest.mark.parametrize("field", ["day", "minute", "weekday"])
def test_timestamps_are_parsed_and_rounded_as_vectors(agree, groupers, field):
    assert agree(counting(levels(), field, format=Levels)).retries == 0
    assert [(bool(each.timestamps), bool(each.rounder)) for each in groupers] == [(True, True)]


def test_a_strangers_time_and_time_unit_are_computed_once_for_many_records(agree, groupers):
    counts = Counter()

    def seconds(timestamp):
        counts["time"] += 1
        return int(timestamp[11:13]) * 3600 + int(timestamp[14:16]) * 60 + int(timestamp[17:19])

    def half(time, tz):
        counts["half"] += 1
        return str(int(time) // 1800)

    class Shifts(Levels):
        derived = (
            Derived("_time", ("timestamp",), seconds),
            Derived("half", ("_time", TZ), half, time_unit=1800),
        )

    job = counting(levels(), "half", format=Shifts)
    assert rows_of(job.run(debug=True)) == [("0", "1800"), ("1", "1200")]
    assert 0 < counts["time"] < 10
    assert 0 < counts["half"] < 20
    agree(job)
    assert [(bool(each.timestamps), bool(each.rounder)) for each in groupers] == [(True, True)]


def test_a_vector_form_is_used_and_its_failure_is_left_to_the_plain_one():
    def lengths(texts):
        return [f"vector {1 // len(text)}" for text in texts]

    class Measured(Pairs):
        derived = (Derived("size", ("value",), lambda text: "plain", vector=lengths),)

    job = Job(mapper=PickMap("size"), format=Measured)
    assert rows_of(job.run(indir=write("a", "k=v\n"), debug=True)) == [("vector 1",)]
    assert rows_of(job.run(indir=write("b", "k=\n"), debug=True)) == [("plain",)]


def test_a_time_unit_needs_the_time_alone():
    with pytest.raises(ValueError, match="time_unit"):
        Derived("shift", ("_time", "ip"), max, time_unit=3600)


class RenamedSessions(SessionReduce):
    pass


class CountingTwice(SessionReduce):
    def add(self, state, record, times=1):
        return super().add(state, record, times * (1 + record[-1] % 2))


@pytest.mark.parametrize(
    ("reducer", "is_thinned"),
    [(SessionReduce, True), (RenamedSessions, True), (CountingTwice, False)],
)
def test_hits_are_thinned_while_the_session_gap_holds(agree, groupers, reducer, is_thinned):
    job = Job(mapper=PickMap("level", "time"), reducer=reducer(60), indir=levels(), format=Levels)
    assert agree(job).retries == 0
    assert [bool(each.sessions) for each in groupers] == [is_thinned]
