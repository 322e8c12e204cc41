"""Each native reader gives what the importer or the core would, on clean and on odd input."""

import csv
import gzip
import io
import json
import random
from pathlib import Path

import pytest

from mr_predefined import AggregateReduce, CopyMap, Count, PickMap, UniqueCountReduce
from mrcore import Job, encode
from mrcore.model.table_parsing import TableParser
from mrcore.seams import Manifest
from support import SAMPLE_LOG, write

SEEDS = range(4)
ODD_TEXTS = [
    "", " ", "-", "é", "\udcff", "\udcc3", "\ufeffx", "a,b", '"', 'say "x"', "\\", "\\t", "\0",
    "\x01", "\x0b", "\x7f", "\u2028", "\x85", "null", "9" * 120, "[", "{}", "😀",
]  # fmt: skip


def counting(path, fields, format=None):
    reducer = AggregateReduce(len(fields), count=Count())
    return Job(mapper=PickMap(*fields), reducer=reducer, indir=path, format=format)


def rows(chance, count=1500, odd=ODD_TEXTS, share=0.02):
    def cell():
        return chance.choice(odd) if chance.random() < share else f"v{chance.randrange(9)}"

    return [[cell(), cell(), cell()] for _ in range(count)]


def strewn(chance, lines, odd, copies=1):
    lines = list(lines)
    for line in odd * copies:
        lines.insert(chance.randrange(1, len(lines)), line)
    return encode("\n".join(lines)) + chance.choice([b"\n", b""])


def mutated(chance, line, alphabet):
    at = chance.randrange(len(line))
    return line[:at] + chance.choice(["", *alphabet]) + line[at + chance.randrange(2) :]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("fields", [["field0"], ["field2", "field0"], ["field1"]])
def test_plain_tsv(agree, seed, fields):
    chance = random.Random(seed)
    odd = ["", "short", "a\tb", "a\tb\tc\td", "a\tb\tc\r", "\t\t", "a\tb\t"]
    write("in.tsv", strewn(chance, map("\t".join, rows(chance)), odd))
    seen = agree(counting("in.tsv", fields), memory="64K", max_bad=100)
    assert (seen.native > 200, seen.retries) == (True, 0)


@pytest.mark.parametrize("named", [False, True])
def test_blank_lines_of_one_column(agree, named):
    chance = random.Random(0)
    write("in/part-00000", strewn(chance, (row[0] for row in rows(chance, 5000, share=0)), [""], 3))
    if named:
        Manifest(("word",)).seal("in")
    seen = agree(Job(mapper=CopyMap(), reducer=UniqueCountReduce(), indir="in"), memory="64K")
    assert seen.outcome["counts"][0] == 5000 + 3 * named
    assert seen.native > 2000


def test_a_cr_in_a_wanted_cell_sends_the_task_the_plain_way(agree):
    write("in.tsv", [("a", "b")] * 50 + [("x\ry", "b")] * 2)
    seen = agree(counting("in.tsv", ["field0"]))
    assert (seen.outcome["counters"], seen.retries) == ({"escaped TAB, LF or CR": 2}, 1)


def test_all_values_distinct(agree):
    write("in.tsv", [(n * 7919 % 5003, n) for n in range(5003)])
    seen = agree(counting("in.tsv", ["field0", "field1"]))
    assert (seen.native, seen.outcome["counts"]) == (5003, (5003, 5003, 0))


@pytest.mark.parametrize("parts", ["gzip", "zstd", "parquet"])
@pytest.mark.parametrize("share", [0, 0.01])
def test_encoded_parts(agree, parts, share):
    chance = random.Random(1)
    numbers = [["7", "-", "-12", "0"], ["1.50", "2.25", "-"]]
    records = [(row[0], *map(chance.choice, numbers)) for row in rows(chance, share=share)]
    job = Job(mapper=CopyMap(3), indir=write("in.tsv", records))
    job.run(outdir="encoded", parts=parts, debug=True)
    fields = ["field2", "field0", "field1"]
    seen = agree(counting("encoded", fields))
    assert seen.outcome == agree(counting("in.tsv", fields)).outcome
    assert (share or seen.native == len(records), seen.retries) == (share or True, 0)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("fields", [["status"], ["ua", "ip", "path"], ["day", "user_id"]])
def test_access_logs(agree, seed, fields):
    chance = random.Random(seed)
    lines = SAMPLE_LOG.read_text().splitlines()
    alphabet = ['"', " ", "\\", '\\"', "\t", "\r", "é", "\udcff", "\n", "]", "\0"]
    odd = [mutated(chance, line, alphabet) for line in chance.sample(lines, 30)]
    odd += ["", "junk", lines[0].rsplit(' "', 2)[0], lines[0] + " 12", lines[0][:-1], '"']
    data = strewn(chance, lines, odd)
    write("in.log", gzip.compress(data) if seed % 2 else data)
    seen = agree(counting("in.log", fields, "apache-combined"), max_bad=100)
    assert (seen.native > 800, seen.retries, seen.outcome["unparsable"] > 3) == (True, 0, True)


@pytest.mark.parametrize("seed", SEEDS)
def test_whole_records_of_access_logs(agree, seed):
    chance = random.Random(seed)
    lines = SAMPLE_LOG.read_text().splitlines()
    odd = [mutated(chance, line, '" \t\ré\udcff\n]') for line in chance.sample(lines, 200)]
    job = Job(format="apache-combined", indir=write("in.log", strewn(chance, lines, odd)))
    assert agree(job, max_bad=400).outcome["unparsable"] > 20


def test_a_quote_left_open_does_not_join_two_lines_of_a_log(agree):
    line = SAMPLE_LOG.read_text().splitlines()[0]
    write("in.log", "\n".join([line, line[:-9], line[-9:], line, ""]))
    seen = agree(counting("in.log", ["ua"], "apache-combined"), max_bad=9)
    assert (seen.native, seen.outcome["unparsable"]) == (2, 2)


def test_the_wrong_format_is_refused_alike(agree):
    write("in.log", SAMPLE_LOG.read_bytes()[:2000] + b"not a log\n" * 3000)
    assert "error" in agree(counting("in.log", ["status"], "apache-combined")).outcome


ODD_JSON = [
    "", " ", "{}", "[]", "7", '{"a": "x"} {"a": "y"}', '{"a":', '"x"}', '{"a": "x",}',
    '{"a": 01}', '{"a": 1.50, "b": -0, "u": {"id": 1E5}}', '{"a": NaN}', '{"b": NaN}',
    '{"a": true, "b": null}', '{"a": "x", "a": "y"}', '{"u": {"id": 1}, "u": {}}', '{"u": null}',
    '{"u": 3}', '{"u.id": 4}', '{"new": 1}', '{"new": null}', '{"u": {"new": 1}}',
    '{"a": [1, {"k": "v"}]}', '{"b": {"k": 1}}', '{"a": "x\\ty"}', '{"b": "x\\u000ay"}',
    '{"b": "raw\ttab"}', '{"a": "\\ud800"}', '{"b": 1.}',
    '{"a": "\\ud83d\\ude00 \\u00e9 \\"q\\" \\\\ \\/ \\b"}', '{"\\u0061": "key"}',
    '{"b": "\\x41"}', '{"a": "null"}', '{"a": "\\"\udcff"}', '{"\udcff": 1}', '\ufeff{"a": 1}',
    '{"a":\t1}\r ', '{"b": -}', '{"b": ' + "[" * 5000 + "]" * 5000 + "}",
    '{"a": ' + "9" * 5000 + "}", '{"b": [1 2]}', '{"b": tru}', '{"b": "\\u12"}', '{"b": [1,]}',
    '{"b": {"k" 1}}', '{"a": "x"}\x0c', '{"b": 1e}', '{"b": "\x01"}',
]  # fmt: skip


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("format", "fields"),
    [("jsonl", ["a"]), ("jsonl", ["u.id", "a"]), ("jsonl(fields='b,a')", ["a"])],
)
def test_json_lines(agree, seed, format, fields):
    chance = random.Random(seed)
    lines = [
        json.dumps({"a": a, "b": b, "u": {"id": c}}, ensure_ascii=bool(seed % 2))
        for a, b, c in rows(chance, 2500, [*ODD_TEXTS, 1, 2.5, None, False, [1]])
    ]
    odd = ODD_JSON + [mutated(chance, line, '"\\,:{}[ 0e') for line in chance.sample(lines, 60)]
    write("in.jsonl", encode("\n".join([*lines[:1000], ""])) + strewn(chance, lines[1000:], odd))
    seen = agree(counting("in.jsonl", fields, format), max_bad=200)
    assert (seen.native > 1500, seen.retries, seen.outcome["unparsable"] > 9) == (True, 0, True)


def csv_lines(chance, records, delimiter=","):
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    for record in [["a", "b", "c"], *records]:
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerow(record)
        yield text.getvalue()[:-1]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("delimiter", "fields"), [(",", ["b"]), (";", ["c", "a"])])
def test_csv(agree, monkeypatch, seed, delimiter, fields):
    chance = random.Random(seed)
    cells = [cell for cell in ODD_TEXTS if cell != "\0"]
    lines = csv_lines(chance, rows(chance, 6000, cells, 0.004), delimiter)
    odd = [
        "", ",,", " , ,\xa0", "a,b,c", '"a","b","c"', "1,2", "1,2,3,", "1,2,3,4",
        'x,"two\nlines",y', "x,\t,y", 'x,"c\rr",y', "x,y,z\r", 'x,"' + "1,2,3\n" * 900 + '",y',
        '"","",""',
    ]  # fmt: skip
    write("in.csv", strewn(chance, lines, [line.replace(",", delimiter) for line in odd]))
    job = counting("in.csv", fields, f"csv(delimiter={delimiter!r})")
    seen = agree(job, memory="64K", max_bad=100)
    assert (seen.native > 2000, seen.retries, seen.outcome["unparsable"]) == (True, 0, 2)

    cut, columns = [], TableParser.__call__
    monkeypatch.setattr(
        TableParser, "__call__", lambda *given: cut.append(columns(*given)) or cut[-1]
    )
    for mapper in (PickMap(*fields), CopyMap(3)):
        copying = Job(mapper=mapper, indir="in.csv", format=f"csv(delimiter={delimiter!r})")
        assert agree(copying, memory="64K", max_bad=100).outcome["unparsable"] == 2
    assert sum(len(each[0]) for each in cut if each) > 4000


@pytest.mark.parametrize("line", ['x,"y"z,w', 'x,5" disk,w', 'x,"open,w', 'x, "y",w', '"x""'])
def test_csv_with_a_stray_quote(agree, line):
    chance = random.Random(0)
    lines = list(csv_lines(chance, rows(chance, 600, share=0)))
    write("in.csv", "\n".join([*lines[:400], line, *lines[400:], ""]))
    assert agree(counting("in.csv", ["b"], "csv"), memory="64K", max_bad=1000).retries <= 1
    agree(Job(mapper=CopyMap(3), indir="in.csv", format="csv"), memory="64K", max_bad=1000)


@pytest.mark.parametrize(
    "top", ["sep=;\na;b;c", "a, b, c", "\n\na,b,c", "c,b,a", "a,b,c,", "a,b,7"]
)
def test_csv_files_whose_headers_differ(agree, top):
    gap = ";" if ";" in top else ", " if " " in top else ","
    write("in/1.csv", "a,b,c\nx,y,z\n")
    write("in/2.csv", encode(f"{top}\n" + f'p{gap}"q"{gap}r\n' * 50))
    assert agree(counting("in", ["a", "b"], "csv")).outcome["counts"][0] == 51


def test_each_of_several_sources_has_its_reader(agree):
    chance = random.Random(0)
    levels = chance.choices(["info", "warn", "error"], k=300)
    Path("a.csv").write_text("id,level\n" + "".join(f"{n},{x}\n" for n, x in enumerate(levels)))
    Path("b.jsonl").write_text("".join(f'{{"level": "{x}"}}\n' for x in levels) + "{junk\n")
    Path("c.log").write_text("".join(f"level={x} msg=done at=7\n" for x in levels))
    job = Job(mapper=PickMap("level"), reducer=UniqueCountReduce())
    seen = agree(job, indir=["a.csv", "b.jsonl", "c.log"], format="auto", max_bad=1)
    assert (seen.native, seen.retries, seen.outcome["unparsable"]) == (900, 0, 1)
