r"""A value's TABs and line ends are kept, and `C:\new` stays a backslash and an n."""

import csv
import io
import json
import random
from pathlib import Path

import pytest
from click.testing import CliRunner

from mr_predefined import AggregateReduce, Count, PickMap
from mrcore import Aggregator, Job, Mapper, Reducer, Stage, Verbatim, escape, open_dataset
from mrcore.cli.app import cli
from mrcore.model import true_text, wire

PIECES = [*"\\\\\\tnrm\t\n\r\"',é x-", "\r\n", "\\n", "\0", "\u2028", true_text.MARK]
TRACE = 'Traceback:\n\tFile "C:\\new\\a.py"\nKeyError: 1'
ENCODINGS = ["tsv", "gzip", "zstd", "parquet"]


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def random_texts(seed, count=300):
    generator = random.Random(seed)
    return ["".join(generator.choices(PIECES, k=generator.randrange(7))) for _ in range(count)]


def log(name, texts):
    lines = (json.dumps({"n": n, "text": text}, ensure_ascii=n % 2) for n, text in enumerate(texts))
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return name


def mr(*arguments):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout_bytes.decode()


def exported(*arguments, field="text"):
    lines = mr(*arguments, "--as", "jsonl").split("\n")[:-1]
    return [json.loads(line)[field] for line in lines]


def manifest(directory):
    return json.loads(Path(directory, "_schema.json").read_text())


class Keep(Mapper):
    fields = emits = {"text": Verbatim, "n": str}

    def process(self, input, output):
        return input.text, input.n


class Reverse(Reducer):
    fields = emits = {"text": Verbatim, "n": str}

    def reduce(self, key, records):
        return [(key[::-1], record.n) for record in records if record.text == key]


class Lengths(Mapper):
    fields = ("text",)
    emits = ("text", "length")

    def process(self, input, output):
        return input.text, len(input.text)


class Members(Reducer):
    emits = ("text", "members")

    def reduce(self, key, records):
        return key, len(list(records))


class Longest(Aggregator):
    fields = ("text",)

    def start(self):
        return 0

    def add(self, state, record):
        return max(state, len(record.text))

    merge = staticmethod(max)

    def finish(self, key, state):
        return state


def test_the_forms_of_any_text_agree():
    for text in random_texts(0, 5000):
        marked = true_text.mark(text)
        assert (true_text.unmark(marked), true_text.escaped(marked)) == (text, escape(text))
        line = wire.encode(f"{marked}\t{marked}\n")
        stored = true_text.to_stored(line)
        assert true_text.from_stored(stored) == line
        assert true_text.needs_doubling(line) == (stored != true_text.escaped_block(line))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_any_text_survives_import_append_and_export(encoding):
    first, second = [f"C:\\new{n}" for n in range(5)], random_texts(encoding)
    mr("import", "jsonl", log("a.jsonl", first), "-o", "data", "--parts", encoding)
    assert manifest("data")["version"] < 3
    mr("import", "jsonl", log("b.jsonl", second), "-o", "data", "--append")
    assert manifest("data")["version"] == 3
    texts = first + second
    assert exported("show", "data") == texts
    assert [text for (text,) in open_dataset("data").rows("text")] == list(map(escape, texts))
    assert mr("show", "data", "--fields", "text", "--as", "tsv") == "".join(
        f"{escape(text)}\n" for text in texts
    )
    assert sorted(exported("summarize", "data", "--by", "text")) == sorted(set(texts))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_any_text_survives_two_stages_with_verbatim(encoding):
    texts = random_texts(encoding)
    stages = [Stage(Keep, Reverse), Stage(None, Reverse)]
    job = Job(stages=stages, indir=log("a.jsonl", texts), format="jsonl")
    result = job.run(outdir="out", parts=encoding, reducers=2)
    assert list(result.warnings()) == []
    assert exported("show", "out", "--sort", "n") == texts
    assert sorted(record.text for record in result) == sorted(map(escape, texts))


def test_any_text_survives_as_a_partition_key():
    texts = random_texts(1, 30)
    arguments = ("-o", "data", "--parts", "parquet", "--partition-by", "text")
    mr("import", "jsonl", log("a.jsonl", [*texts, "a\nb", "a\\nb"]), *arguments)
    assert exported("show", "data", "--sort", "n")[:30] == texts
    assert exported("show", "data", "--where", r"text~^a\nb") == ["a\nb"]


def test_other_tools_get_the_true_text():
    parquet = pytest.importorskip("pyarrow.parquet")
    mr("import", "jsonl", log("a.jsonl", [TRACE, "a\rb"]), "-o", "data", "--parts", "parquet")
    assert parquet.read_table("data")["text"].to_pylist() == [TRACE, "a\rb"]
    rows = csv.DictReader(io.StringIO(mr("show", "data", "--as", "csv"), newline=""))
    assert [row["text"] for row in rows] == [TRACE, "a\rb"]
    pytest.importorskip("pandas")
    assert list(open_dataset("data").to_pandas()["text"]) == [TRACE, "a\rb"]
    result = Job(mapper=PickMap("text"), indir="data").run()
    assert list(result.to_pandas()["text"]) == [TRACE, "a\rb"]


@pytest.mark.parametrize(
    ("texts", "lines", "version", "escaped"),
    [
        (["C:\\new"], b"0\tC:\\new\n", 1, None),
        (["a\nb", "C:\\dir"], b"0\ta\\nb\n1\tC:\\dir\n", 1, True),
        (["a\nb", "C:\\new"], b"0\ta\\nb\n1\tC:\\\\new\n", 3, True),
    ],
)
def test_a_part_changes_only_if_it_would_be_ambiguous(texts, lines, version, escaped):
    mr("import", "jsonl", log("a.jsonl", texts), "-o", "data")
    mr("run", "--map", "CopyMap(2)", "-i", "data", "-o", "copy")
    for directory in ("data", "copy"):
        assert Path(directory, "part-00000").read_bytes() == lines
        # An older release must not append to escaped parts, since it would drop their flag.
        assert manifest(directory)["version"] == (3 if escaped and directory == "data" else version)
        assert manifest(directory)["parts"][0].get("escaped") == escaped
        assert exported("show", directory) == texts


@pytest.mark.parametrize("field", ["ts", "Time", "@timestamp", "epoch_ms"])
@pytest.mark.parametrize("encoding", ["tsv", "gzip"])
def test_escaped_output_that_an_older_release_could_prune_is_version_3(field, encoding):
    for text in ("a b", "a\nb"):
        Path("a.jsonl").write_text(json.dumps({field: "1709510401", "text": text}) + "\n")
        copying = ("--map", "CopyMap(2)", "--format", "jsonl", "--parts", encoding)
        mr("run", *copying, "-i", "a.jsonl", "-o", "copy")
        assert (manifest("copy")["version"] == 3) == ("\n" in text)


@pytest.mark.parametrize(
    ("condition", "met"),
    [
        (r"text~\bKeyError", [0]),
        (r"text~nKeyError", []),
        (r"text~:\n\tFile", [0]),
        (r"text~\\nKeyError", [0]),
        (r"text~Traceback.*KeyError", [0]),
        (r"text!~\n", [1, 2]),
        (r"text=C:\new", [1]),
        (r"text=a\tb", [2]),
    ],
)
def test_conditions_see_the_true_text(condition, met):
    name = log("a.jsonl", [TRACE, "C:\\new", "a\tb"])
    arguments = ("show", name, "--format", "jsonl", "--where", condition)
    assert exported(*arguments, field="n") == list(map(str, met))


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        (r"(?P<x>\w+Error)", "KeyError"),
        (r"^(?P<x>.*)", "Traceback:"),
        (r"(?P<x>:\s+File)", ":\n\tFile"),
        (r"\\n(?P<x>K\w+)", "KeyError"),
    ],
)
def test_extract_sees_the_true_text(pattern, found):
    arguments = ("summarize", log("a.jsonl", [TRACE]), "--extract", f"text~{pattern}", "--by", "x")
    assert exported(*arguments, field="x") == [found]


def test_aggregators_keep_the_true_text():
    arguments = ("summarize", log("a.jsonl", [TRACE]), 'text=First("text")', 'top=Top("text", 1)')
    answer = json.loads(mr(*arguments, "--as", "jsonl", "--typed"))
    assert answer == {"text": TRACE, "top": [TRACE]}


def test_whole_lines_keep_their_tabs():
    Path("a.txt").write_text("a\tb \\t\n")
    mr("import", "text", "a.txt", "-o", "data")
    assert exported("show", "data", field="line") == ["a\tb \\t"]
    assert exported("show", "a.txt", "--format", "text", field="line") == ["a\tb \\t"]


@pytest.mark.parametrize(
    ("mapper", "reducer", "rows"),
    [
        (Lengths, None, [("a\\nb", "4"), ("a\\nb", "4")]),
        (PickMap("text"), Members, [("a\\nb", "2")]),
        (PickMap("text"), AggregateReduce(0, n=Count(), longest=Longest), [("2", "4")]),
    ],
)
def test_str_fields_get_escapes_and_one_warning(mapper, reducer, rows):
    name = log("a.jsonl", ["a\nb", "a\\nb"])
    result = Job(mapper=mapper, reducer=reducer, indir=name, format="jsonl").run()
    assert result.records == rows
    (warning,) = result.warnings()
    assert "mrcore.Verbatim" in warning
