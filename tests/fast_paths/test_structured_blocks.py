"""The block parsers of structured logs and of wrappers give what the reference does."""

import json
import random

import pytest

from mr_importers.apps import jsonl
from mr_importers.apps.json_blocks import JsonBlockParser
from mr_importers.apps.json_plain_blocks import PlainJsonBlockParser
from mr_importers.system import docker_blocks
from mr_importers.system.containers import Cri, Docker
from mr_predefined import PickMap
from mrcore import Input, Job, Unparsable, encode
from mrcore.streaming.parsing import Parser
from mrcore.streaming.unwrapping import Unwrapper
from support import ROOT, write

SEEDS = range(2)
TIME = "2024-03-03T10:00:00.100000000Z"
ODD_PAIRS = [
    "", " ", "a=1 a=2", "b=1 a=2", "a=1 new=2", "a=1 flag", 'a="x', 'a="x"y b=1', 'a=x"y', "a=",
    r'a="x\ty"', r'a="\"" b=\n', "a=1\tb=2", "a=1  b=2 ", " a=1", "a=1\x0bb=2", "a=\udcff b=é",
    "=1", "a==", 'a="b=1 c=2"', "words only", "a=x b=y c=z=w", "a=1\rb",
]  # fmt: skip
ODD_OBJECTS = [
    "", "[]", "7", "{", "{}{}", "{}", ' {"a": 1}', '{"a": 1} ', '{"a": null, "b": true}',
    '{"a": [1, "x"]}', '{"b": {"x": 1}}', '{"new": 1}', r'{"b": "x\ny"}', r'{"a": "\ud800"}',
    '{"a": 1.50, "a": -0}', '{"a": "\udcff"}', '{"a": NaN}', '{"c": null}', '{"c": {"e": 1}}',
    '{"a":\t1}', '{"c.d": 1}', r'{"a": "\u00e9\\"}', '{"a": "\x01"}', '{"a": "\0"}',
]  # fmt: skip


def pairs(chance):
    values = ["1", "é", '"x y"', '""', ""]
    return " ".join(
        f"{k}={chance.choice(values)}" for k in "abc" if k == "b" or chance.random() < 0.8
    )


def an_object(chance):
    record = {"a": chance.randrange(9), "b": chance.choice(["é", 'x "y"']), "c": {"d": 0.5}}
    return json.dumps(record, ensure_ascii=False)


INNER = {"logfmt": (pairs, ODD_PAIRS), "jsonl": (an_object, ODD_OBJECTS)}


def docker(text, stream="stdout", is_last=True):
    entry = {"log": text + "\n" * is_last, "stream": stream, "time": TIME}
    return json.dumps(entry, ensure_ascii=False)


def cri(text, stream="stdout", is_last=True):
    return f"{TIME} {stream} {'F' if is_last else 'P'} {text}"


WRAPPERS = {
    "": str,
    "docker": docker,
    "cri": cri,
    "compose": lambda text: f"\x1b[36mweb-1  | \x1b[0m{TIME} {text}",
    "kubectl": lambda text: f"[pod/web/shop] {TIME} {text}",
    "syslog": lambda text: f"{TIME} web1 shop[41]:  {text}",
}


def lines_of(chance, format, wrapper):
    """Return a log with odd lines in one stretch, so that other blocks have none."""
    make, odd = INNER[format]
    wrap = WRAPPERS[wrapper]
    lines = [wrap(make(chance)) for _ in range(1800)]
    for text in odd:
        lines.insert(chance.randrange(1001, 1500), wrap(text))
    for text in ("", "junk", wrap(make(chance) + "\r"), wrap(make(chance) + "\nx"), TIME):
        lines.insert(chance.randrange(1400, 1500), text)
    if wrap in (docker, cri):
        whole = make(chance)
        lines.insert(100, wrap(whole[:3], "stderr", is_last=False))
        lines.insert(chance.randrange(101, 500), wrap(whole[3:], "stderr"))
    return lines


@pytest.fixture
def by_block(monkeypatch):
    """The number of lines that came from block parsers."""
    counts, from_columns = [], Parser._from_columns

    def counting(self, block, columns, wanted):
        counts.append(len(columns[0]) - columns[0].count(None))
        return from_columns(self, block, columns, wanted)

    monkeypatch.setattr(Parser, "_from_columns", counting)
    return counts


def compare(agree, lines, format, fields):
    write("in.log", encode("\n".join(lines) + "\n"))
    job = Job(mapper=PickMap(*fields), indir="in.log", format=format)
    assert "error" not in agree(job, max_bad=1000, workers=1).outcome


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("format", INNER)
def test_formats_in_wrappers(agree, by_block, format, wrapper, seed):
    fields = ["instant", "a"] if wrapper and seed else ["b", "a"]
    lines = lines_of(random.Random(seed), format, wrapper)
    compare(agree, lines, f"{format}(unwrap={wrapper!r})", fields)
    assert sum(by_block) > 300


@pytest.mark.parametrize("seed", SEEDS[:1])
@pytest.mark.parametrize("wrapper", ["", "docker"])
def test_with_the_standard_library_alone(agree, by_block, monkeypatch, wrapper, seed):
    monkeypatch.setattr(jsonl, "_block_parser_class", lambda: PlainJsonBlockParser)
    monkeypatch.setattr(docker_blocks, "_native_decoder", lambda: None)
    lines = lines_of(random.Random(seed), "jsonl", wrapper)
    compare(agree, lines, f"jsonl(unwrap={wrapper!r})", ["a", "c.d"])
    assert sum(by_block) > 300


@pytest.mark.parametrize("line", ODD_OBJECTS)
def test_the_plain_parser_reads_an_odd_line_as_parse_does_or_declines(line):
    importer = jsonl.JsonLines()
    importer.names = ("a", "b", "c.d")
    columns = PlainJsonBlockParser(importer.names, [0, 1, 2], "all")(encode(line + "\n"))
    if columns is not None:
        assert ([value for (value,) in columns], importer.notes) == (importer.parse(line), {})


@pytest.mark.parametrize("keys", ["all", "some"])
def test_a_line_end_that_has_moved_is_not_taken_for_white_space(keys):
    chance = random.Random(0)
    importer = jsonl.JsonLines()
    importer.names = ("a", "b", "c.d")
    parser = JsonBlockParser(importer.names, [0], keys)
    for _ in range(1000):
        text = an_object(chance) + chance.choice(["", " ", ",", "null", " null null "])
        text += an_object(chance).replace("0.5", chance.choice(["0.5", "", "[]"]))
        place = chance.randrange(len(text))
        lines = [text[:place], text[place:], an_object(chance)]
        (column,) = parser(encode("\n".join(lines) + "\n"))
        records = [
            None if isinstance(row, Unparsable) else row for row in importer.read(iter(lines))
        ]
        assert column == [row and row[0] for row in records], lines


@pytest.mark.parametrize("is_native", [True, False])
def test_a_block_of_docker_is_unwrapped_as_its_lines_are(monkeypatch, is_native):
    if not is_native:
        monkeypatch.setattr(docker_blocks, "_native_decoder", lambda: None)
    chance, taken = random.Random(0), 0
    for _ in range(1000):
        logs = chance.choices(["a", "é\r", "\r\r", "", "a\nb", "\ufdd0", "\udcff"], k=2)
        first, second = (docker(log, is_last=chance.random() < 0.8) for log in logs)
        text = first + second.replace(TIME, chance.choice([TIME, TIME, "\\t"]))
        place = chance.choice([len(first), chance.randrange(len(text))])
        lines = [text[:place], text[place:]]
        within = Unwrapper(Docker()).unwrap(encode("\n".join(lines) + "\n"), with_time=True)
        if within:
            taken += 1
            times, _, texts = zip(*Docker().read(iter(lines)), strict=True)
            assert within == (encode("\n".join(texts) + "\n"), list(times), ())
            assert times == (TIME, TIME)
    assert taken > 30


def test_a_line_is_declined_for_its_depth_wherever_it_is():
    parser = JsonBlockParser(["a", "b"], [0], "all")
    deep = '{"a": 1, "b": ' + "[" * 401 + "]" * 401 + "}\n"
    for before in range(100):
        block = encode('{"a": 2}\n' * before + deep + '{"a": 3}\n')
        assert parser(block) == [["2"] * before + [None, "3"]]


@pytest.mark.parametrize(("format", "file"), [("caddy", "caddy"), ("traefik", "traefik-json")])
def test_access_logs_in_json(agree, by_block, format, file):
    chance = random.Random(0)
    real = (ROOT / f"tests/importers/data/{file}.log").read_text(encoding="utf-8").splitlines()
    lines = chance.choices(real, k=300)
    for text in (*ODD_OBJECTS, " " + real[0]):
        lines.insert(chance.randrange(200, 300), text)
    compare(agree, lines, format, ["ip", "request", "status", "duration", "ua", "instant"])
    assert sum(by_block) > 50


@pytest.mark.parametrize(("importer", "wrap"), [(Docker(), docker), (Cri(), cri)])
def test_a_cut_leaves_no_long_line_in_two_splits(importer, wrap):
    chance = random.Random(0)
    streams = chance.choices(["stdout", "stderr"], [5, 1], k=60)
    lines = [wrap("stderr stdout", stream, chance.random() < 0.7) for stream in streams]
    whole, cuts = list(importer.read(iter(lines))), 0
    for place in range(1, len(lines)):
        before, after = ([encode("\n".join(p) + "\n")] for p in (lines[:place], lines[place:]))
        found = importer.record_start(iter(before), iter(after))
        if found:
            cuts += 1
            halves = lines[: place + found[0]], lines[place + found[0] :]
            items = [item for half in halves for item in importer.read(iter(half))]
            assert list(map(repr, items)) == list(map(repr, whole))
    assert cuts > 30


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("format", INNER)
def test_fields_that_are_parsed_after_a_filter(agree, monkeypatch, format, wrapper):
    chance, again, parse_again = random.Random(0), [], Parser._parse_again
    monkeypatch.setattr(Parser, "_parse_again", lambda *all: again.append(1) or parse_again(*all))
    lines = lines_of(chance, format, wrapper)
    if format == "jsonl":
        # A block parser takes these lines for `a`, and declines them for `b`.
        for _ in range(20):
            lines.insert(chance.randrange(900), WRAPPERS[wrapper]('{"a": 1, "b": [1, "x"]}'))
    write("in.log", encode("\n".join(lines) + "\n"))
    job = Job(mapper=PickMap("b", "a"), indir="in.log", format=f"{format}(unwrap={wrapper!r})")
    assert agree(job, max_bad=1000, workers=1, where=["a=1"]).outcome["output"]
    assert again


@pytest.mark.parametrize("other", ["7", "1.50", "null", "true", "[1]", '"\\u00e9\\""'])
def test_a_column_of_strings_that_changes_its_type(agree, by_block, other):
    values = [other if n % 700 == 699 else '"text"' for n in range(2000)]
    lines = [f'{{"a": "x{n}", "b": {value}}}' for n, value in enumerate(values)]
    compare(agree, [*lines, '{"a": "y"}'], "jsonl", ["a", "b"])
    assert sum(by_block) > 1900


@pytest.mark.parametrize("format", ["jsonl", "json"])
def test_a_column_of_strings_with_invalid_utf8(agree, format):
    values = ["caf\udce9" if n % 700 == 699 else "text" for n in range(2000)]
    lines = [f'{{"a": "x{n}", "b": "{value}"}}' for n, value in enumerate(values)]
    text = "\n".join(lines) if format == "jsonl" else "[\n" + ",\n".join(lines) + "\n]"
    write("in.log", encode(text + "\n"))
    job = Job(mapper=PickMap("b"), indir="in.log", format=format)
    assert agree(job, workers=1).outcome["output"].count(b"caf\xe9\n") == 2


def test_a_filter_on_inputs_of_which_one_needs_no_other_field(agree):
    for name in ("first.log", "second.log"):
        write(name, "".join(f"a={n % 50} b=x\n" for n in range(3000)))
    inputs = [Input("first.log", mapper=PickMap("b")), Input("second.log", mapper=PickMap("a"))]
    seen = agree(Job(indir=inputs, format="logfmt"), workers=1, where=["a=1"])
    assert seen.outcome["output"] == b"x\n" * 60 + b"1\n" * 60
