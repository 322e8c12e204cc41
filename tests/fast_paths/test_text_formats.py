"""Block parsers, and files that are cut among tasks, give what `read` gives for the whole file."""

import json
import random
from collections import Counter
from pathlib import Path
from textwrap import indent

import pytest

from mr_arrow.shortcut import ArrowShortcut
from mr_importers import W3C, ApacheError, Csv, Envoy, NginxError, Regex, Syslog, Text, Tsv
from mr_importers.apps.app import App
from mr_importers.apps.json_array import Elements
from mr_importers.apps.json_values import decode
from mr_importers.apps.jsonl import _LateBlockParser
from mr_importers.apps.otlp import Otlp
from mr_importers.system.mysql_slow import MysqlSlow
from mr_importers.system.postgres import Postgres
from mr_importers.system.vpc_flow import AwsVpcFlow
from mr_local.division import Division, _cut, divide
from mr_local.engine import LocalEngine
from mr_predefined import AggregateReduce, Count, PickMap
from mrcore import Job, WrongFormat
from mrcore.model.derived import WRAPPER_TIME
from mrcore.model.importer import Format, block_parser_of, entry_parser_of, record_parser_of
from mrcore.registry.loading import Registry
from mrcore.run.formats import resolve
from mrcore.storage.local_files import LocalStore
from mrcore.storage.splits import Split
from mrcore.storage.stores import StoredFile
from mrcore.streaming import parsing
from mrcore.streaming.plan import Layout
from mrcore.streaming.task import Task
from support import rows_of

IMPORTERS = Path(__file__).parent.parent / "importers"
REGISTRY = Registry(print)
ODD = ["", " ", "\t", "\r", "\\n", "é", "\udcff", "\ufdd0", '"', "[", "]", ":", "-", "  ", "\n"]


def lines_of(*files):
    texts = ((IMPORTERS / file).read_bytes().decode("utf-8", "surrogateescape") for file in files)
    return [line for text in texts for line in text.splitlines()]


def programs(*names):
    return lines_of(*(f"data/programs/{name}" for name in names))


SYSLOG = [
    *(f"{day} {clock} web1 sshd[8]: ok" for day in ("Oct 27", "Dec 31", "Jan  1")
      for clock in ("02:10:00", "02:40:00", "02:59:59", "02:01:00", "03:00:00")),
    "Jan  1 2024 10:00:00 r1 up",
]  # fmt: skip
RFC5424 = [
    '<34>1 2024-03-03T10:15:30Z web1 su - ID7 [a b="c"][d] \ufeffok',
    '<34>1 2024-03-03T10:15:30Z - su 7 - [a b="c\\"d"] ok',
    "<34>1 2024-03-03T10:15:30Z web1 su 7 - -",
    "2024-03-03T10:15:30Z web1 su 7 - - bare",
    "2024-03-03T10:15:30Z web1 su[7]: ok",
]
LEVELS = ["1 INFO a", "2 WARN b c", "  at x", "3 x", "2024-03-03 10:15:30 lost"]
TABLE = ["a,b", "1,2", '"x', 'y",3', '4,""', '"5,6","7""8"', '9,5" pipe', '1,"a', "2,3", 'b"', "z"]
ROWS = ["a,b,c", *["1,2,3", '"x,y",,"z"', ',"",4', "a,é,c", '5,"6""7",8', '9,5" pipe,""'] * 9, ",,"]
ZEEK = ["#fields\ta\tb", *["1\t2"] * 20, "#fields\tb\ta", *["3\t4"] * 20, "#close\tx"]
IIS = lines_of("data/iis.log")
CLOUDFRONT = lines_of("data/cloudfront.log")
ISTIO = (
    '[2024-03-03T10:15:30.123Z] "GET /a HTTP/1.1" 200 - via_upstream - "-" 0 5 3 2 "-" "curl/8" '
    '"7f" "shop" "10.0.0.2:80" outbound|80||shop 10.0.0.1:4 10.0.0.3:80 10.0.0.1:5 - default'
)
LOGS = {
    "app": (App(), programs("python.log", "jul.log", "log4j-spark.log", "ruby.log", "php.log")),
    "app-usual": (App(), programs("python.log", "log4j.log")),
    "app-levels": (App(), ["INFO [a] 10:15:30 x", "10:15:30 [b] WARN y", "10:15:30 z", *SYSLOG]),
    "klog": ("klog", programs("klog.log")),
    "heroku": ("heroku", lines_of("text_logs/heroku-router.log")),
    "squid": ("squid", lines_of("text_logs/squid.log")),
    "postgres": (Postgres(), programs("postgres.log")),
    "csvlog": (Postgres(), programs("postgres.csv")),
    "mysql": (MysqlSlow(), programs("mariadb-slow.log") + lines_of("text_logs/mysql-slow.log")),
    "flow": (AwsVpcFlow(), lines_of("text_logs/vpc-flow.log")),
    "syslog": (Syslog(), SYSLOG + lines_of("data/syslog.log")),
    "syslog-years": (Syslog(), SYSLOG),
    "syslog-sorted": (Syslog(year="2023"), sorted(SYSLOG)),
    "syslog-multiline": (Syslog(multiline=True, year="2023"), [*SYSLOG, "  at x"]),
    "rfc5424": (Syslog(), RFC5424),
    "regex": (Regex(r"^(?P<n>\d+)\s+(?P<level>[A-Z]+)?(?P<m>.*)", multiline=True), LEVELS),
    "regex-choice": (Regex(r"^(?P<n>1)|(?P<m>WARN[^x]*)", multiline=True), LEVELS),
    "nginx-error": (NginxError(), lines_of("data/nginx-error.log")),
    "nginx-multiline": (NginxError(multiline=True), lines_of("data/nginx-error.log")),
    "apache-error": (ApacheError(), lines_of("data/apache-error.log")),
    "csv": (Csv(), TABLE),
    "csv-fields": (Csv(fields="x,y", skip_lines=1), TABLE),
    "tsv": (Tsv(), [row.replace(",", "\t") for row in TABLE]),
    "text": (Text(), LEVELS),
    "csv-rows": (Csv(), ROWS),
    "csv-some": (Csv(fields="c,a"), ROWS),
    "csv-tabs": (Csv(delimiter="\t"), [row.replace(",", "\t") for row in ROWS]),
    "tsv-rows": (Tsv(), ["a\tb", *["1\t2", "\t3", '4\t5"'] * 9, '"6"\t7']),
    "envoy": ("envoy", lines_of("data/envoy.log")),
    "istio": (Envoy("istio"), [ISTIO, ISTIO.replace("10.0.0.1:5", "[::1]:5")]),
    "haproxy": ("haproxy", lines_of("data/haproxy.log", "cases/haproxy-httplog.log")),
    "alb": ("aws-alb", lines_of("data/alb.log")),
    "elb": ("aws-elb", lines_of("data/elb.log")),
    "s3": ("aws-s3", lines_of("data/s3.log")),
}
TIME = "2024-03-03T10:00:0{}.100000000Z"
TRACED = [*programs("python.log", "log4j.log"), "\tat a.b(C.java:1)", "", "10:15:30 WARN a\tb"]


def wrapped(wrapper, lines):
    """Yield the lines as a wrapper logs them. A runtime cuts a few, with another line between."""
    for number, line in enumerate(lines):
        time = TIME.format(number % 10)
        parts = [("stdout", "F", line)]
        if number % 23 == 22 and wrapper in ("cri", "docker"):
            parts = [("stdout", "P", line[:30]), ("stderr", "F", line), ("stdout", "F", line[30:])]
        for stream, tag, text in parts:
            entry = {"log": text + "\n" * (tag == "F"), "stream": stream, "time": time}
            yield {
                "cri": f"{time} {stream} {tag} {text}",
                "docker": json.dumps(entry),
                "kubectl": f"[pod/web/shop] {time} {text}",
                "compose": f"web-1  | {time} {text}",
                "syslog": f"{time} web1 shop[41]: {text}",
            }[wrapper]


WRAPPERS = ("cri", "docker", "kubectl", "compose", "syslog")
LOGS |= {f"app-in-{w}": (f"app(unwrap={w!r})", list(wrapped(w, TRACED))) for w in WRAPPERS}
LOGS |= {name: (name, list(wrapped(name, TRACED))) for name in ("cri", "docker")}
SLOW_QUERY = [
    "# Time: 2024-03-03T10:15:30.123456Z",
    "# User@Host: app[app] @ localhost []  Id:    15",
    "# Query_time: 0.068000  Lock_time: 0.000100 Rows_sent: 1  Rows_examined: 15",
    "SET timestamp=1709460930;",
    "SELECT 1;",
]
MARIADB_QUERY = [
    "# Time: 240303 10:15:30",
    "# User@Host: app[app] @  [10.0.0.1]",
    "# Thread_id: 8  Schema:   QC_hit: No",
    "# Query_time: 0.2  Lock_time: 0.1  Rows_sent: 1  Rows_examined: 0",
    "# Rows_affected: 0  Bytes_sent: 64",
    "use `shop`;",
    "SET timestamp=1709460930;",
    "SELECT\n\t2;\n",
]
QUERIES = [
    *["\n".join(SLOW_QUERY)] * 3,
    "\n".join(SLOW_QUERY[1:]),
    "\n".join([*SLOW_QUERY[:3], "use crm;", *SLOW_QUERY[3:]]),
    "\n".join(MARIADB_QUERY),
    "\n".join(MARIADB_QUERY[1:]).replace("Schema: ", "Schema: hr"),
]
LOGS["mysql-usual"] = (MysqlSlow(), [*QUERIES * 5, "use hr;", "Tcp port: 1", SLOW_QUERY[0]])
TCP = "10.0.0.1:4 [03/Mar/2024:10:15:30.123] db db/one 0/-1/+5 212 -- 1/1/1/1/0 0/0"
HTTP = (
    "10.0.0.1:4 [03/Mar/2024:10:15:30.123] web app/one 1/0/-1/6/9 200 27 - - ---- 1/1/1/1/0 0/0 "
    '{shop|curl} "GET / HTTP/1.1"'
)
HEADERS = [
    "",
    "haproxy[7]: ",
    "Mar  3 10:15:30 lb haproxy[7]: ",
    "<30>Mar  3 10:15:30 LB ha: ",
]
CAPTURED = [HTTP.replace("{shop|curl} ", each) for each in ("{shop|} ", "{} ", "{a} ", "")]
PROXIED = [header + line for line in (HTTP, TCP, *CAPTURED) for header in HEADERS]
WORDS = [header + line for line in ("a 7 {x} b", " -1 {} ", "Mar 3 c d") for header in HEADERS]
PAIRS = ['t=1 a=x b="y z" c=', "t=2 a= b=3", "b=1 a=2", "t=3 a=1", "t=4 t=5 a=1 b=2", "a=1 n=2 b=3"]
LOGS |= {
    "haproxy-mixed": ("haproxy", PROXIED),
    "haproxy-captures": ("haproxy(captures='Host,User-Agent')", PROXIED),
    "haproxy-http": ("haproxy(log_format='$HAPROXY_HTTP_LOG_FMT', captures='A,B')", PROXIED),
    "haproxy-words": ("haproxy(log_format='%f %ST %hr %[src]')", WORDS),
    "logfmt-chosen": ("logfmt(fields='b,a')", PAIRS),
}
OBJECTS = [
    *[{"a": 1, "b": "é {", "c": {"d": 0.5}}, {"a": None, "b": 'x "y"'}, {"c": {}}] * 5,
    {"a": [{"e": 1}, {"e": 2}], "b": "x\ny"},
]
COMPACT = [json.dumps(each, ensure_ascii=False) for each in OBJECTS]
INDENTED = [json.dumps(each, indent=1) for each in OBJECTS]
JSON = {
    "json-array": ("json", ["[", *[f"{text}," for text in COMPACT * 3], '{"a": 1}, {"a": 2},']),
    "json-series": ("json", [*INDENTED, *COMPACT, *INDENTED, '{"new": 1}', "{} {", "}"]),
    "json-within": ("json", ['{"items": [', *[indent(f"{text},", "  ") for text in INDENTED * 3]]),
    "json-chosen": ("json(fields='a,b', array='.')", INDENTED),
}
IIS_ROWS = [line for line in IIS if not line.startswith("#")]
SOFTWARE = ["#Software: Squid", "#Software: IIS", "#Remark: x", "#Fields:"]
# The header of these may change within a file.
HEADED = {
    "iis": ("w3c", IIS + IIS_ROWS[-1:] * 30),
    "cloudfront": ("w3c", CLOUDFRONT + CLOUDFRONT[2:] * 9),
    "tsv-zeek": (Tsv(), ZEEK),
}
LOGS |= HEADED | {
    "w3c-units": ("w3c", [*IIS[2:4], *(x for s in SOFTWARE for x in (s, *IIS[3:6]))]),
    "w3c-fields": ("w3c(fields='a,b')", ["1 2", "3 4", "5 6", "#Fields: b a", "7 8"]),
    "csv-zeek": (Csv(delimiter="\t"), ["#separator \\x09", *ZEEK, "#fields\t", '"5\t6']),
    "json-series": JSON["json-series"],
    "json-lines": ("json(fields='a,b', array='.')", COMPACT),
}


def otlp_line(*records, resource=(("host", "a"),)):
    def pairs(items):
        kinds = {str: "stringValue", int: "intValue", bool: "boolValue", dict: "kvlistValue"}
        return [{"key": key, "value": {kinds[type(value)]: value}} for key, value in items]

    usual = {"timeUnixNano": "17", "severityNumber": 9, "body": {"stringValue": "é"}}
    records = [usual | each | {"attributes": pairs(each.get("with", ()))} for each in records]
    scopes = [{"scope": {"name": "s"}, "logRecords": records[:1]}, {"logRecords": records[1:]}]
    logs = {"resource": {"attributes": pairs(resource)}, "scopeLogs": scopes}
    return json.dumps({"resourceLogs": [logs]})


OTLP = [
    otlp_line({}, {"with": [("n", 1), ("ok", True)]}, {"severityText": "WARN"}),
    otlp_line({"timeUnixNano": "0", "observedTimeUnixNano": 18}, {"traceId": "7f", "body": {}}),
    otlp_line({"body": {"stringValue": "a\nb"}}, {"with": [("n", "\t"), ("n", "\ufdd0\t")]}),
    otlp_line({"with": [("n", 2)]}, {"body": {"doubleValue": 0.5}, "with": [("n", {})]}),
]
ODD_OTLP = [
    otlp_line(),
    otlp_line({"with": [("host", "b")]}),
    otlp_line({"with": [("level", "b")]}),
    otlp_line({"with": [("new", "b")]}),
    otlp_line({}, resource=[("scope", "b")]),
    otlp_line({"timeUnixNano": None}),
    otlp_line({"severityText": True}),
    otlp_line({"body": {"arrayValue": {}}}),
    otlp_line({"body": {"stringValue": "\ud800"}}),
]
LOGS |= {
    "otlp": ("otlp", OTLP * 3 + ODD_OTLP),
    "otlp-chosen": ("otlp(fields='message,n,host')", OTLP * 3 + ODD_OTLP),
}
ALL = LOGS | JSON
NO_BLOCK_PARSER = {"auto": "it hands each file to another format"}


@pytest.fixture(autouse=True)
def json_in_blocks(monkeypatch):
    monkeypatch.setattr(_LateBlockParser, "bytes_before_loading", 0)


def made_up(seed, lines):
    """Runs of a sample's lines, with a few of them damaged."""
    rng = random.Random(seed)
    chosen = lines[:2]
    while len(chosen) < 120:
        start = rng.randrange(len(lines))
        for line in lines[start : start + rng.randint(1, 8)]:
            if rng.random() < 0.06:
                place = rng.randint(0, len(line))
                line = line[:place] + rng.choice(ODD) + rng.choice(["", line[place:]])
            chosen += [line] * rng.choice([1, 1, 1, 3])
    return ("\n".join(chosen) + rng.choice(["", "\n"])).encode("utf-8", "surrogateescape")


def prepared(name, data):
    importer, lines = ALL[name]
    format = resolve(importer, None, REGISTRY) if isinstance(importer, str) else Format.of(importer)
    sample = lines[:2] if name.startswith(("csv", "tsv", "otlp")) and name != "csvlog" else lines
    sample = "\n".join(sample).split("\n")
    added = [WRAPPER_TIME] if format.wrapper else format.file_fields
    layout = Layout((*format.build().field_names(iter(sample)), *added), format=format)
    Path("log").write_bytes(data)
    file = StoredFile(str(Path("log").resolve()), len(data), modified=1.71e9)
    return Split(LocalStore({}), file), layout


def outcome(splits, layout, wanted, memory=16_000):
    """The records with their places, the rejects, and all that was counted."""
    rows, origins, rejects = [], [], []
    task = Task({}, None, memory, lambda lines: None)
    task.reject = rejects.append
    try:
        for batch in (b for split in splits for b in split.batches(layout, wanted, task)):
            columns = batch.cut(wanted)[0].columns
            rows += zip(*(columns[position] for position in wanted), strict=True)
            origins += map(batch.origin, range(len(columns[wanted[0]])))
    except WrongFormat:
        return None
    if len(splits) > 1 or memory > 16_000:
        # Lines are numbered from the start of their split.
        origins = [text for _, text in origins]
        rejects = [(reject.reason, reject.text) for reject in rejects]
    tally = task.tally
    return rows, origins, rejects, +tally.counts, +Counter(tally.counters), +tally.notes


@pytest.mark.parametrize("name", ALL)
def test_a_block_parser_equals_the_reference(name, monkeypatch):
    for seed in range(8):
        split, layout = prepared(name, made_up(seed, ALL[name][1]))
        width = range(len(layout.columns))
        wanted = sorted(random.Random(seed).sample(width, min(len(width), [1, 2, 99][seed % 3])))
        quick = outcome([split], layout, wanted)
        with monkeypatch.context() as patch:
            patch.setattr(parsing, "block_parser_of", lambda *arguments: None)
            patch.setattr(parsing, "record_parser_of", lambda *arguments: None)
            patch.setattr(parsing, "entry_parser_of", lambda *arguments: None)
            assert quick == outcome([split], layout, wanted), seed


@pytest.mark.slow
@pytest.mark.parametrize("name", LOGS)
def test_a_file_that_is_cut_gives_the_same_records(name):
    cuts = 0
    for seed in range(8):
        split, layout = prepared(name, made_up(seed, LOGS[name][1]))
        wanted = range(len(layout.columns))
        pieces = list(_cut(split, layout, split.size // 9, split.size // 7))
        cuts += len(pieces) - 1
        whole = outcome([split], layout, wanted, 32_000)
        assert outcome(pieces, layout, wanted, 32_000) == whole, seed
    assert cuts > 20


@pytest.mark.parametrize(
    ("name", "line"),
    [
        *((name, LOGS[name][1][0]) for name in ("app", "klog", "heroku", "squid", "postgres")),
        *((name, LOGS[name][1][0]) for name in ("syslog-years", "rfc5424", "regex", "text")),
        *((name, LOGS[name][1][0]) for name in ("nginx-error", "apache-error")),
        *((name, LOGS[name][1][0]) for name in ("csvlog", "envoy", "istio", "alb", "elb", "s3")),
        *((f"app-in-{name}", LOGS[f"app-in-{name}"][1][0]) for name in WRAPPERS),
        ("haproxy", LOGS["haproxy"][1][-1]),
        ("haproxy-mixed", TCP),
        *(
            (name, LOGS[name][1][2])
            for name in ("haproxy-captures", "haproxy-http", "haproxy-words")
        ),
        ("logfmt-chosen", PAIRS[0]),
        ("flow", LOGS["flow"][1][1]),
    ],
)
def test_the_block_parser_is_used(name, line, monkeypatch):
    split, layout = prepared(name, f"{line}\n".encode() * 500)
    owner = next(kind for kind in layout.format.importer.__mro__ if "parse" in vars(kind))
    calls, parse = [], owner.parse
    monkeypatch.setattr(owner, "parse", lambda self, line: calls.append(line) or parse(self, line))
    assert len(outcome([split], layout, [0], 1 << 24)[0]) == 500
    assert len(calls) < 10


@pytest.mark.parametrize("name", ["csv-rows", "csv-some", "tsv-rows", *HEADED])
def test_the_rows_of_a_table_are_parsed_in_blocks(name):
    lines = ALL[name][1]
    header = [line for line in lines if line.startswith("#")] or lines[:1]
    row = lines[-1] if name in ("iis", "cloudfront") else lines[2]
    if name == "tsv-zeek":
        header = lines[:1]
    split, layout = prepared(name, "\n".join([*header, *[row] * 2000, ""]).encode())
    batches = split.batches(layout, [0], Task({}, None, 64_000, lambda lines: None))
    in_blocks = [batch for batch in batches if isinstance(batch, parsing.ColumnBatch)]
    assert sum(len(batch.cut([0])[0].columns[0]) for batch in in_blocks) > 1500


@pytest.mark.parametrize("format", ["csv", "mysql-slow", "syslog(year=2023)"])
def test_a_wrapped_file_stays_whole_if_its_format_needs_the_earlier_lines(format):
    lines = list(wrapped("cri", LOGS[format.partition("(")[0].removesuffix("-slow")][1]))
    format = resolve(format, None, REGISTRY)._replace(wrapper=resolve("cri", None, REGISTRY))
    split, _ = prepared("text", "\n".join(lines * 20).encode())
    layout = Layout(("a", "b"), format=format)
    assert len(list(_cut(split, layout, split.size // 9, split.size // 7))) == 1


@pytest.mark.parametrize("name", [*JSON, "mysql-usual", "cri", "docker", "otlp"])
def test_entries_are_parsed_in_blocks(name):
    first, *lines = ALL[name][1][:7]
    split, layout = prepared(name, "\n".join([first, *lines * 300, ""]).encode())
    batches = split.batches(layout, [0], Task({}, None, 256_000, lambda lines: None))
    in_blocks = [batch for batch in batches if isinstance(batch, parsing.ColumnBatch)]
    assert sum(len(batch.cut([0])[0].columns[0]) for batch in in_blocks) > 1500


@pytest.mark.parametrize("name", ["json-array", "json-within"])
def test_a_json_array_stays_whole(name):
    first, *lines = JSON[name][1]
    split, layout = prepared(name, "\n".join([first, *lines * 20]).encode())
    assert len(list(_cut(split, layout, split.size // 9, split.size // 7))) == 1


def test_a_log_whose_dates_are_counted_from_a_directive_stays_whole():
    split, _ = prepared("iis", b"#Date: 2024-03-03\n#Fields: time a\n" + b"10:00:00 1\n" * 200)
    layout = Layout(("time_of_day", "a", "_mr_date"), format=resolve("w3c", None, REGISTRY))
    assert len(list(_cut(split, layout, split.size // 9, split.size // 7))) == 1


def test_a_subclass_that_parses_in_its_own_way_stays_whole():
    class Numbered(W3C):
        def parse(self, line):
            self.number = getattr(self, "number", 0) + 1
            return [str(self.number)]

    assert Layout(("a",), format=Format.of(Numbered())).record_finder(None) is None


def test_a_series_is_as_deep_by_its_brackets_as_by_its_tokens():
    rng, taken = random.Random(0), 0
    pieces = ["\n{", "\n{", "{", "[", "}", "]", '"', '"a"', '""', "\\", '\\"', "\n", "x", "\0"]
    for _ in range(5000):
        quick, plain = Elements("."), Elements(".")
        for _ in range(2):
            text = "".join(rng.choices(pieces, k=rng.randrange(9)))
            if not quick.pass_over(f"{text}\n".encode()):
                break
            taken += 1
            for line in text.split("\n"):
                list(plain.of(line))
            assert quick._depth == plain._depth, text
    assert taken > 2000


def test_the_records_of_an_otlp_line_are_the_same_by_column():
    rng = random.Random(0)
    values = ['"x"', '"\\ud800"', "1.50", "null", "true", "[1, {}]", '{"c": 2}', '{"d": "e"}']
    for _ in range(300):
        keys = rng.choices(["ab", "ba", "b", "an"], [5, 5, 2, 1], k=2)
        pairs = [", ".join(f'"{key}": {rng.choice(values)}' for key in each) for each in keys]
        line = "[{" + "}, {".join(pairs) + "}]"
        quick, plain = (Format.of(Otlp()).build(("a", "b", "b.c")) for _ in range(2))
        rows = [plain._row(data, line) for data in decode(line)]
        assert list(map(list, quick._rows(decode(line), line))) == rows
        assert quick.notes == plain.notes


def test_an_open_quote_is_named_by_its_line_after_blocks_of_rows():
    split, layout = prepared("csv", b"a,b\n" + b"1,2\n" * 2000 + b'3,"x\n4,5\n')
    with pytest.raises(WrongFormat, match="starts on line 2002 is never closed"):
        list(split.batches(layout, [0], Task({}, None, 16_000, lambda lines: None)))


def test_every_built_in_format_can_be_split():
    options = {"regex": {"pattern": "(?P<a>.)"}, "apache": {"log_format": "%h %u"}}
    for entry in REGISTRY.entries("importer"):
        layout = Layout(
            ("a", "b"), format=Format.of(entry.component(**options.get(entry.name, {})))
        )
        assert layout.splittable or layout.record_finder(None), entry.name


def test_every_built_in_format_has_a_block_parser_or_a_reason():
    options = {"regex": {"pattern": "(?P<a>.)"}, "apache": {"log_format": "%h %u"}}
    lacking = set()
    for entry in REGISTRY.entries("importer"):
        name = entry.name
        format = Format.of(entry.component(**options.get(name, {})))
        names = format.build().field_names(iter(LOGS["postgres"][1] if name == "postgres" else ()))
        importer = format.build(tuple(names) or ("a", "b"))
        offers = (block_parser_of, record_parser_of, entry_parser_of)
        if not any(offer(importer, [0]) for offer in offers):
            lacking.add(name)
    assert lacking == NO_BLOCK_PARSER.keys()


@pytest.mark.parametrize("name", ["syslog-years", "klog", "app", "csv"])
def test_native_counting_of_a_file_in_pieces_equals_the_plain_way(name, monkeypatch):
    lines = ["day,n", *['"a,""b",1', '"c\nd",2', "e,3"] * 9] if name == "csv" else LOGS[name][1]
    Path("log").write_text("\n".join([*lines, *lines[1:] * 40, ""]))
    format = LOGS[name][0]
    job = Job(mapper=PickMap("day"), reducer=AggregateReduce(1, n=Count()), format=format)
    plain = rows_of(job.run(indir="log", debug=True))
    monkeypatch.setattr("mr_local.engine.divide", in_pieces)
    monkeypatch.setattr(LocalEngine, "_shortcut", lambda *arguments: ArrowShortcut)
    assert rows_of(job.run(indir="log", debug=True)) == plain
    assert len(plain) > 0


def in_pieces(splits, step, division):
    tasks = divide(splits, step, Division(4, 100, 1 << 20))
    assert len(tasks) > 2
    return tasks
