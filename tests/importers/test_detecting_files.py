"""Detection over whole inputs: several files, several formats, and files that have none."""

import csv
import io
import json
import random
import tarfile
import zipfile
from pathlib import Path

import pytest

from mr_importers import Auto
from mr_importers.detection.trial import Search
from mrcore import MRError, open_dataset
from support import importer_classes

COMMON = '192.0.2.1 - - [03/Mar/2024:10:00:00 +0000] "GET /a HTTP/1.1" 200 10'
WEB = f'{COMMON} "-" "probe/1"\n'
APP = '{"ts": "2024-03-03T09:00:00Z", "level": "info", "msg": "up"}\n'
TABLE = "item,amount\ntea,1\nmilk,2\n"
README = "# Sales\n\nThese files hold the sales, one a month.\nAsk the shop, if in need.\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, text in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())

    return write


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (TABLE, 2),
        ("name;city\nAnn;Paris\n", 1),
        ("fruit,colour\nApple,Red\nLime,Green\n", 2),
        ("country,2019,2020\nFrance,5,6\n", 1),
        (json.dumps([{"a": 1}, {"a": 2}], indent=1), 2),
        ('{"level": "info", "items": [{"id": 1}, {"id": 2}]}\n', 1),
        # Plain TSV, plain text, and tables with no header are counted by the line.
        ("item\tamount\ntea\t1\n", 2),
        (README, 3),
        ("ann,paris\nbob,rome\n", 2),
        ("ann,5\nbob,6\n", 2),
        ("ann,N/A\nbob,6\n", 2),
        ("INFO | started | ok\nWARN | slow | 7\n", 2),
        ("Starting up, please wait\n12 workers, all idle\n13 workers, one busy\n", 3),
    ],
)
def test_a_count_with_no_field_named(command, write, text, count):
    write({"input": text})
    assert command("summarize", "input").stdout == f"{count}\n"


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [
        ("pasted", f"```csv\n{TABLE}```\n", "Markdown code fence"),
        ("pasted", '```json\n[{"a": 1},\n{"a": 2}]\n```\n', "Markdown code fence"),
        ("a.csv", "email\na@example.org\nb@example.org\n", "each line was taken for a record"),
        ("a.xml", "<rows>\n<row/>\n</rows>\n", "each line was taken for a record"),
        ("a.csv", "item,weight\n,kg\ntea,1\nmilk,2\n", "a.csv: the row below the header has 'kg'"),
        ("a.csv", "item,weight\nsalt,n/a\ntea,1\nmilk,2\n", None),
        ("notes.txt", README, None),
    ],
)
def test_a_count_that_may_include_other_lines_warns(command, write, name, text, warning):
    write({name: text})
    stderr = command("summarize", name).stderr
    assert warning in stderr if warning else "warning" not in stderr


def test_a_named_field_is_evidence(command, write):
    write({"t": "fruit,colour\napple,red\n", "j": '{"n": 2, "items": [{"id": 1}, {"id": 2}]}'})
    for format in ([], ["--format", "auto"]):
        assert command("summarize", "t", "--by", "colour", *format).stdout == "red\t1\n"
    assert command("summarize", "j", "--by", "id").stdout == "1\t1\n2\t1\n"
    assert command("summarize", "j", "--by", "n").stdout == "2\t1\n"


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        (f"Sales in March\n{TABLE}", "skip_lines=1"),
        ("item,amount\n", "a header with no rows"),
        ("ann,5\nbob,6\n", "nothing shows that its first row, 'ann', '5', is a header"),
    ],
)
def test_a_table_that_is_not_detected_is_described(command, write, text, seen):
    write({"t.csv": text})
    done = command("summarize", "t.csv", "--by", "day")
    assert done.exit_code
    assert seen in done.stderr.splitlines()[0]
    assert seen in command("summarize", "t.csv").stderr


@pytest.mark.parametrize(
    "stray", [README, f"{'ab12' * 16}  a.csv\n{'cd34' * 16}  b.csv\n", b"\x89PNG\r\n\x1a\n\0\0\0"]
)
@pytest.mark.parametrize("question", [[], ['Sum("amount")']])
def test_a_file_with_no_format_is_named_or_skipped(command, write, stray, question):
    write({f"in/{n}.csv": TABLE for n in "abde"} | {"in/c": stray})
    done = command("summarize", "in", *question)
    assert (bool(done.exit_code), done.stdout, "in/c" in done.stderr) == (True, "", True)
    done = command("summarize", "in", *question, "--skip-unknown")
    assert (done.stdout, "in/c" in done.stderr) == ("12\n" if question else "8\n", True)


def test_empty_files_and_lone_headers_go_with_the_rest(command, write):
    write({"in/a.csv": "item,amount\n", "in/b.csv": TABLE, "in/c.csv": "", "in/d.csv": "\n"})
    assert command("summarize", "in").stdout == "2\n"


def test_each_file_has_its_own_format(command, write):
    write({f"in/{n}.log": APP if n == 3 else WEB for n in range(1, 6)})
    done = command("summarize", "in", "--by", "status", "--by", "route", "--by", "day")
    assert done.stdout == "\t\t2024-03-03\t1\n200\t/a\t2024-03-03\t4\n"
    (warning,) = [line for line in done.stderr.splitlines() if line.startswith("warning")]
    assert warning.endswith("'status', 'route' in in/3.log")
    assert "warning" not in command("summarize", "in", "--where", "day=2024-03-03").stderr
    assert "unknown field 'nope'" in command("summarize", "in", "--by", "nope").stderr


def test_datasets_and_logs_make_one_timeline(command, write):
    write({"web.log": WEB, "app.log": APP})
    command("import", "auto", "web.log", "-o", "web")
    done = command("show", "web", "app.log", "--sort", "time", "--as", "jsonl")
    rows = list(map(json.loads, done.stdout.splitlines()))
    assert [(row["msg"], row["ip"]) for row in rows] == [("up", ""), ("", "192.0.2.1")]


def test_the_order_of_the_files_does_not_matter(command, write):
    write({"common": f"{COMMON}\n", "combined": WEB})
    for files in (["common", "combined"], ["combined", "common"]):
        assert command("summarize", *files, "--by", "ua").stdout == "-\t1\nprobe/1\t1\n"
    write({"plain": "Mar  3 10:00:00 h a: b\n", "wrapped": f"Mar  3 10:00:00 h nginx: {WEB}"})
    for files in (["plain", "wrapped"], ["wrapped", "plain"]):
        assert command("summarize", *files, "--by", "status").stdout == "\t1\n200\t1\n"


@pytest.mark.parametrize("archive", ["logs.zip", "logs.tgz"])
def test_each_member_of_an_archive_has_its_own_format(command, write, archive):
    files = {"web.log": WEB, "README": README, "app.log": APP}
    write(files)
    if archive.endswith("zip"):
        with zipfile.ZipFile(archive, "w") as file:
            for name in files:
                file.write(name)
    else:
        with tarfile.open(archive, "w:gz") as file:
            for name in files:
                file.add(name)
    assert f"{archive}/README" in command("summarize", archive, "--by", "hour").stderr
    done = command("summarize", archive, "--by", "hour", "--skip-unknown")
    assert (done.stdout, "rejected" in done.stderr) == ("09\t1\n10\t1\n", False)


def test_an_import_has_one_format(command, write):
    write({f"in/{n}.log": APP if n == 3 else WEB for n in range(1, 6)})
    done = command("import", "auto", "in", "-o", "out")
    assert done.exit_code
    assert "in/3.log is jsonl" in done.stderr
    assert not Path("out").exists()


@pytest.mark.parametrize("format", [[], ["--format", "csv"]])
def test_a_header_that_drifts_is_reported(command, write, format):
    write({"in/jan.csv": TABLE, "in/feb.csv": "item,Amount\ntea,10\n"})
    assert "'amount' in in/feb.csv" in command("summarize", "in", 'Sum("amount")', *format).stderr
    assert "warning" not in command("summarize", "in", "--by", "item", *format).stderr


def test_a_derived_field_that_needs_a_missing_column_is_reported(command, write):
    write(
        {"in/a.csv": "ts,n\n2024-03-03T10:00:00Z,1\n", "in/b.csv": "at,n\n2024-03-03T10:00:00Z,1\n"}
    )
    assert "'ts' in in/b.csv" in command("summarize", "in", "--since", "2024-01-01").stderr


def test_show_in_a_pipe_keeps_lines_whole_and_says_so(command, write):
    write({"t.csv": TABLE})
    done = command("show", "t.csv", "--as", "tsv")
    assert (done.stdout, "--format csv" in done.stderr) == (TABLE, True)


@pytest.mark.parametrize("parts", ["tsv", "gzip"])
def test_time_options_apply_to_a_dataset_and_its_index_is_not_used(command, write, parts):
    write({"o.csv": "ts,shipped\n2024-03-01T10:00:00Z,2024-04-15 01:00:00\n"})
    command("import", "csv", "o.csv", "-o", "d", "--parts", parts, "--partition-by", "day")
    format = ["--format", 'csv(time_field="shipped", timezone="+09:00")']
    for narrowed in ([], ["--since", "2024-04-01"], ["--where", "day=2024-04-14"]):
        done = command("summarize", "d", "--by", "day", *format, *narrowed)
        assert done.stdout == "2024-04-14\t1\n", done.stderr
    done = command("summarize", "d", "--format", 'csv(delimiter=";")')
    assert "no effect on it: delimiter=';'" in done.stderr


def test_a_file_like_an_earlier_one_costs_no_search(monkeypatch):
    searched, fitting = [], Search.fitting
    monkeypatch.setattr(Search, "fitting", lambda *call: searched.append(1) or fitting(*call))
    kinds = [WEB, APP, TABLE]
    samples = [(f"{n}", kinds[n % 3].splitlines()) for n in range(300)]
    found = Auto().detect_formats(samples, importer_classes())
    assert [found[file].name for file in ("297", "298", "299")] == [
        "apache-combined",
        "jsonl",
        "csv",
    ]
    assert len(searched) == 3


# The property: `auto` gives the records of the format that a file was written in, or an error.

SAMPLE_LOGS = {
    "apache-combined": "apache.log",
    "apache-common": "tomcat.log",
    "apache-error": "apache-error.log",
    "apache-vhost-combined": "apache-vhost.log",
    "aws-alb": "alb.log",
    "aws-elb": "elb.log",
    "aws-s3": "s3.log",
    "caddy": "caddy.log",
    "envoy": "envoy.log",
    "haproxy": "haproxy.log",
    "ingress-nginx": "ingress-nginx.log",
    "nginx": "nginx.log",
    "nginx-error": "nginx-error.log",
    "syslog": "syslog.log",
    "traefik": "traefik.log",
}
WORDS = ["cart", "Paris", "lost", "a, b", "x | y", "50%", "N/A", "7", "1.5", "it's", "é", ""]
NAMES = ["id", "name", "amount", "colour", "when", "Order Date", "p95", "note"]
TIMESTAMP = "2024-03-03T10:00:00.100000000Z"


def generate(format, rng, data):
    """Return the text of a file in a format. Web and system logs are drawn from real lines."""
    count = rng.choice([1, 2, 3, 12])
    if format in SAMPLE_LOGS:
        lines = (data / SAMPLE_LOGS[format]).read_text().splitlines()
        return "\n".join(rng.choices(lines, k=count)) + "\n"
    names = rng.sample(NAMES, rng.randint(2, 4))
    rows = [[rng.choice(WORDS) for _ in names] for _ in range(count)]
    objects = [dict(zip(names, row, strict=True)) for row in rows]
    messages = [f"saw {' '.join(row)}" for row in rows]
    if format in ("csv", "tsv", "csv(delimiter=';')", "csv(fields='a,b')"):
        text, delimiter = io.StringIO(), {"tsv": "\t", "csv(delimiter=';')": ";"}.get(format, ",")
        # With no header, a column's values are of one kind, as in real tables.
        bare = [[rng.choice(["ann", "bob", "eve"]), rng.randint(1, 9999)] for _ in rows]
        csv.writer(text, delimiter=delimiter).writerows(
            bare if "fields" in format else [names, *rows]
        )
        return text.getvalue()
    lines = {
        "json": [json.dumps(objects, indent=rng.choice([None, 1]))],
        "jsonl": [json.dumps({**each, "items": objects[:2]}) for each in objects],
        "logfmt": [f"n={n} msg={json.dumps(text)}" for n, text in enumerate(messages)],
        "docker": [
            json.dumps({"log": f"{m}\n", "stream": "stdout", "time": TIMESTAMP}) for m in messages
        ],
        "cri": [f"{TIMESTAMP} stdout F {message}" for message in messages],
        "compose": [f"web-1  | {message}" for message in messages],
        "w3c": ["#Fields: c-ip sc-status", *(f"192.0.2.{n} 200" for n in range(count))],
        "text": [f"{rng.randint(1, 10**9)} {message}, then {message}" for message in messages],
    }[format]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    "format",
    [
        *SAMPLE_LOGS,
        *("csv", "tsv", "csv(delimiter=';')", "csv(fields='a,b')", "json", "jsonl", "logfmt"),
        *("docker", "cri", "compose", "w3c", "text"),
    ],
)
def test_auto_gives_the_records_of_the_true_format_or_an_error(format, data, tmp_path):
    rng, file, detected = random.Random(format), tmp_path / "input", 0
    for _ in range(6):
        file.write_text(text := generate(format, rng, data))
        try:
            guessed = open_dataset(file, format="auto", max_bad=100)
        except MRError:
            continue
        true = open_dataset(file, format=format, max_bad=100)
        assert list(guessed.rows()) == list(true.rows()), (guessed.format, text)
        detected += 1
    assert detected or format in ("text", "csv(fields='a,b')")
