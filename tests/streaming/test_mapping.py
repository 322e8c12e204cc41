"""What a mapper is given, what it may return, and what becomes of a bad record."""

from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mr_predefined import CopyMap, CopyReduce, UniqueCountReduce, UniqueSumReduce
from mrcore import Job, Mapper, MRError, Stage, encode, passthrough
from support import output, rows_of, run, write


def mapper(process, fields=("a", "b"), emits=("x", "y"), **more):
    members = {"fields": fields, "emits": emits, "process": process, **more}
    return type("Custom", (Mapper,), members)


def half_filled(self, input, output):
    output.y = input.a
    return output


def reusing_one_output(self, input, output):
    for output.x, output.y in ((1, 2), (3, None)):
        yield output


@pytest.mark.parametrize(
    ("process", "expected"),
    [
        (lambda self, input, output: None, []),
        (lambda self, input, output: output, []),
        (lambda self, input, output: [], []),
        (lambda self, input, output: (input[1], None), [("2", "")]),
        (lambda self, input, output: (True, 1.0), [("True", "1.0")]),
        (lambda self, input, output: input, [("k", "2")]),
        (lambda self, input, output: [(1, 2), None, self.new_output()], [("1", "2")]),
        (half_filled, [("", "k")]),
        (reusing_one_output, [("1", "2"), ("3", "")]),
    ],
)
def test_what_process_may_return(process, expected):
    assert rows_of(run(mapper(process), None, [("k", 2)])) == expected


@pytest.mark.parametrize("returned", ["ab", ("one",), ["a", 1], {"x": 1}, 7])
def test_what_is_no_record_is_fatal_whatever_max_bad_says(returned):
    with pytest.raises(MRError, match=r"line 1: Custom emitted .* the 2 in `emits` \(x, y\)"):
        run(mapper(lambda *_: returned), None, [("k", 2)], max_bad=5)


def test_a_tuple_of_records_is_not_taken_for_values():
    with pytest.raises(MRError, match="several records go in a list"):
        run(mapper(lambda self, input, output: (input, input)), None, [("k", 2)])


def test_a_converter_gives_none_for_missing_text():
    typed = mapper(lambda s, i, o: (repr(i.a), repr(i.b)), fields={"a": str, "b": int})
    rows = [("-", "-"), ("", ""), ("x", "07")]
    assert rows_of(run(typed, None, rows)) == [("'-'", "None"), ("''", "None"), ("'x'", "7")]


def test_any_text_names_a_field():
    names = ("class", "größe in m²", "a'); exit(", "_id", "\ufb01")
    echo = mapper(lambda s, i, o: tuple(i[name] for name in names), names, names)
    (record,) = run(echo, CopyReduce(5), [(1, 2, 3, 4, 5)]).records
    assert (record["class"], record[-1], record._id) == ("1", "5", "4")


@pytest.mark.parametrize("reducer", [None, CopyReduce(2), UniqueCountReduce(1)])
def test_separators_in_values_are_escaped_and_counted(reducer):
    result = run(mapper(lambda *_: ("a\tb", "c\r\nd")), reducer, [("k", 1)] * 2)
    assert (result.records[0][0], result.records[0][-1]) == (r"a\tb", r"c\r\nd")
    assert result.counters == {"escaped TAB, LF or CR": 6}


def test_two_spellings_of_the_same_bytes_are_one_key():
    spellings = mapper(lambda *_: [("é", 1), ("\udcc3\udca9", 1), ("\ud800", 1)])
    assert rows_of(run(spellings, UniqueSumReduce, [("k", 1)])) == [(r"\ud800", "1"), ("é", "2")]


@pytest.mark.parametrize("copier", [CopyMap(2), mapper(lambda s, input, o: input)])
@pytest.mark.parametrize("memory", ["1K", "1G"])
def test_line_ends(copier, memory):
    content = b"\xef\xbb\xbfa\t1\r\n\n\r\nb\rc\t\xff\x0c\textra\n\t\nd\t\r\r\ne\t5"
    result = run(copier, None, content, outdir="out", memory=memory)
    assert output("out") == b"a\t1\nb\\rc\t\xff\x0c\n\t\nd\t\\r\ne\t5\n"
    assert (result.records_in, result.records_out) == (5, 5)


CELLS = st.sampled_from([b"", b"-", b"a", "é".encode(), b"\xc3", b"\xa9", b"\x0c"])


@given(
    lines=st.lists(st.lists(CELLS, min_size=1, max_size=4), max_size=12),
    columns=st.lists(st.integers(0, 3), min_size=1, max_size=3, unique=True),
    emitted=st.integers(1, 3),
    called=st.booleans(),
    memory=st.sampled_from(["1K", "1G"]),
)
def test_every_way_to_cut_ragged_lines_gives_the_same(lines, columns, emitted, called, memory):
    def process(self, input, output):
        return input

    names = tuple(f"field{column}" for column in columns)
    picker = mapper(process if called else passthrough(process), names, names[:emitted])
    records = [cells for cells in lines if cells != [b""]]
    whole = [cells for cells in records if len(cells) > max(columns)]
    expected = [tuple(cells[column] for column in columns[:emitted]) for cells in whole]
    content = b"".join(b"\t".join(cells) + b"\n" for cells in lines)

    mapped = run(picker, None, content, max_bad=99, memory=memory)
    assert [tuple(map(encode, row)) for row in rows_of(mapped)] == expected
    assert (mapped.records_in, mapped.bad_records) == (len(records), len(records) - len(whole))
    counted = run(picker, UniqueCountReduce, content, max_bad=99, memory=memory)
    assert {encode(key): int(n) for key, n in rows_of(counted)} == Counter(r[0] for r in expected)


@given(
    pairs=st.lists(
        st.tuples(
            st.sampled_from(["a", "", "1", 1, None, "a\tb"]),
            st.sampled_from([1, "1", 1.0, 2, None]),
        ),
        max_size=12,
    ),
    listed=st.sets(st.integers(0, 11)),
)
def test_a_count_of_one_is_combined_like_any_other_value(pairs, listed):
    def process(self, input, output):
        return [pairs[input.n]] if input.n in listed else pairs[input.n]

    sums = Counter()
    for key, count in pairs:
        sums["" if key is None else str(key).replace("\t", r"\t")] += int(count or 0)
    result = run(mapper(process, {"n": int}), UniqueSumReduce, [(n,) for n in range(len(pairs))])
    assert rows_of(result) == sorted((key, str(total)) for key, total in sums.items())


def test_a_dataset_of_one_field_keeps_its_empty_records():
    run(CopyMap, None, [("", 1), ("a", 1), ("", 1)], outdir="one")
    counted = Job(indir="one", reducer=UniqueCountReduce).run(debug=True)
    assert rows_of(counted) == [("", "2"), ("a", "1")]


def test_a_key_that_starts_with_a_bom_survives_between_stages():
    job = Job(stages=[Stage(mapper(lambda *_: ("\ufeffk", 1))), Stage(None, UniqueSumReduce)])
    assert rows_of(job.run(indir=write("in", [("k", 1)]))) == [("\ufeffk", "1")]


def dividing(self, input, output):
    yield input.a, "first"
    yield input.a, 10 // input.b


def test_bad_records_emit_nothing_and_are_kept_with_their_place():
    content = b"ok\t5\n\nshort\nword\tfive\nzero\t0\t\xff\n"
    bad = mapper(dividing, fields={"a": str, "b": int})
    result = run(bad, None, content, max_bad=3, outdir="out")
    assert rows_of(result) == [("ok", "first"), ("ok", "2")]
    assert (result.records_in, result.bad_records) == (4, 3)
    kept = [line.split(b"\t", 4) for line in output("out/_rejected").splitlines()]
    assert [(*line[:3], line[4]) for line in kept] == [
        (b"1", b"input.tsv", b"3", b"short"),
        (b"1", b"input.tsv", b"4", b"word\tfive"),
        (b"1", b"input.tsv", b"5", b"zero\t0\t\xff"),
    ]
    assert [line[3].split(b":")[0] for line in kept] == [
        b"the line has 1 of the 2 fields needed (raw logs need --format)",
        b"field 'b' cannot take 'five'",
        b"ZeroDivisionError",
    ]
    with pytest.raises(MRError, match="More than 2 records were bad"):
        run(bad, None, content, max_bad=2)


class Typed(CopyReduce):
    fields = {"x": str, "y": int}


@pytest.mark.parametrize(
    ("reducer", "expected"), [(UniqueSumReduce, [("a", "6")]), (Typed(1), [("a",)] * 4)]
)
def test_a_reducers_failed_conversion_drops_all_that_its_input_line_gave(reducer, expected):
    twice = mapper(lambda self, input, output: [(input.a, 1), (input.a, input.b)])
    rows = [("a", 2), ("b", "two"), ("a", 2), ("b", "two")]
    result = run(twice, reducer, rows, max_bad=2)
    assert (rows_of(result), result.bad_records) == (expected, 2)
    with pytest.raises(MRError, match="line 2: the reducer's field 'y' cannot take 'two'"):
        run(twice, reducer, rows)


@pytest.mark.parametrize("text", ["1e1000", "٣", "1_0", " 1", "nan", "0x1", "1,5", "."])
def test_only_ascii_decimals_are_numbers(text):
    with pytest.raises(MRError, match="not a number"):
        run(CopyMap(2), UniqueSumReduce, [("a", text)])


def test_line_numbers_and_max_bad_hold_across_splits():
    rows = [("k", "bad" if line % 700 == 0 else 1) for line in range(1, 3001)]
    settings = {"debug": False, "workers": 3, "memory": "12K", "outdir": "out"}
    run(CopyMap(2), UniqueSumReduce, rows, max_bad=4, **settings)
    places = [line.split(b"\t")[2] for line in output("out/_rejected").splitlines()]
    assert places == [b"700", b"1400", b"2100", b"2800"]
    with pytest.raises(MRError, match="More than 3 records"):
        run(CopyMap(2), UniqueSumReduce, rows, max_bad=3, **settings)
    with pytest.raises(MRError, match=r"input.tsv, line 3000:"):
        run(CopyMap(2), UniqueSumReduce, [("k", 1)] * 2999 + [("k", "x")], **settings)


def test_places_hold_when_a_mapper_emits_more_than_fits_one_round():
    fanning = mapper(lambda s, i, o: [(i.a, 1)] * (6000 // i.b), fields={"a": str, "b": int})
    rows = [("a", 1)] * 5 + [("b", 0), ("c", 1)]
    result = run(fanning, UniqueSumReduce, rows, max_bad=1, outdir="out")
    assert rows_of(result) == [("a", "30000"), ("c", "6000")]
    assert output("out/_rejected").split(b"\t")[2] == b"6"


class Lifecycle(Mapper):
    fields = ("a",)

    def begin(self):
        self.greeting = Path(self.side_file("greeting.txt")).read_text()
        return ("begin",)

    def process(self, input, output):
        self.increment("seen")
        self.increment("twice", 2)

    def end(self):
        yield (self.greeting,)


def test_begin_end_counters_and_side_files():
    greeting = write("side/greeting.txt", "hello")
    result = run(Lifecycle, None, [("a",), ("b",)], files=[greeting])
    assert rows_of(result) == [("begin",), ("hello",)]
    assert result.counters == {"seen": 2, "twice": 4}
    assert run(Lifecycle, None, b"\n\n", files=[greeting]).records == []


def test_an_error_outside_process_is_always_fatal():
    with pytest.raises(MRError, match=r"(?s)Lifecycle failed in begin\(\).*job's `files`"):
        run(Lifecycle, None, [("a",)], max_bad=9)


def test_limit_counts_records_and_writes_no_directory():
    result = run(CopyMap, UniqueCountReduce, b"a\n\na\nb\nb\n", limit=3, outdir="out")
    assert rows_of(result) == [("a", "2"), ("b", "1")]
    assert not Path("out").exists()


def test_a_broken_pipe_of_the_users_own_is_a_failure():
    def end(self):
        raise BrokenPipeError("mine")

    with pytest.raises(MRError, match="BrokenPipeError: mine"):
        run(mapper(half_filled, end=end), None, [("a", "b")])


def test_an_undeclared_name_points_to_the_declarations():
    with pytest.raises(MRError, match="only the names in `fields`"):
        run(mapper(lambda self, input, output: input.c), None, [("a", "b")])
