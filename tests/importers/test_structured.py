"""Structured logs: the keys of vendors, keys that come late, and the time of a wrapper."""

import json
import os
import venv
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "structured_cases"
CASES = {c["name"]: c for c in map(json.loads, (FOLDER / "cases.jsonl").read_text().splitlines())}
T1, T2 = "2024-03-03T10:00:00.100000000Z", "2024-03-04T10:00:01.000000000Z"


@pytest.fixture
def log(tmp_path):
    def write(lines, name="app.log"):
        texts = (line if isinstance(line, str) else json.dumps(line) for line in lines)
        (tmp_path / name).write_text("".join(f"{text}\n" for text in texts), encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def show(command):
    def rows(fields, *arguments):
        done = command("show", *arguments, "--fields", fields, "--as", "tsv")
        assert done.exit_code == 0, done.stderr
        return [line.split("\t") for line in done.stdout.splitlines()]

    return rows


@pytest.mark.parametrize("name", CASES)
def test_cases(command, monkeypatch, name):
    monkeypatch.chdir(FOLDER)
    done = command(*CASES[name]["command"])
    assert (done.exit_code, done.stdout) == (0, CASES[name]["stdout"]), done.stderr


def test_what_pino_wrote(show, data):
    rows = show("severity,pattern,day,host", data / "structured/pino.jsonl", "--sort", "time")
    assert [row[0] for row in rows] == ["debug", "debug", "info", "warning", "err", "crit"]
    assert rows[2][1:] == ["order * sent", "2026-12-29", "web1"]


@pytest.mark.parametrize("name", ["slog.jsonl", "slog.log"])
def test_what_slog_wrote(show, data, name):
    assert show("severity,pattern,user.name,day", data / "structured" / name) == [
        ["debug", "cache warm", "", "2026-12-29"],
        ["info", "order * sent", 'Ann "A" é', "2026-12-29"],
        ["info", "tick", "", "2026-12-29"],
        ["warning", "disk at *", "", "2026-12-29"],
        ["err", "charge failed", "", "2026-12-29"],
    ]


def test_what_nginx_wrote(show, data):
    fields = "day,ip,method,path,query,result_size,duration,referer_host"
    assert show(fields, data / "structured/nginx.jsonl") == [
        ["2026-12-29", "127.0.0.1", "GET", "/cart", "id=1", "2", "0.000", ""],
        ["2026-12-29", "127.0.0.1", "POST", "/pay", "", "2", "0.000", "example.com"],
    ]


def test_mongodb_and_ecs(show, log):
    mongo = {"t": {"$date": T1}, "s": "E", "msg": "Slow", "attr": {"durationMillis": 1500}}
    ecs = {"@timestamp": T1, "log.level": "error", "message": "Slow", "event": {"duration": 1500e6}}
    for record in (mongo, ecs):
        ((*row, duration),) = show("day,severity,message,duration", log([record]))
        assert (row, float(duration)) == (["2024-03-03", "err", "Slow"], 1.5)


def test_files_with_other_keys_are_one_timeline(command, log):
    files = [
        log([{"timestamp": "2024-03-03T10:00:03Z", "level": "warn", "message": "c"}], "a.log"),
        log([{"time": 1709460001000, "level": 50, "msg": "a"}], "b.log"),
        log([{"__REALTIME_TIMESTAMP": "1709460004000000", "PRIORITY": "6", "MESSAGE": "d"}], "c"),
        log(["t=2024-03-03T10:00:02Z lvl=dbug msg=b"], "d.log"),
    ]
    done = command("show", *files, "--sort", "time", "--fields", "severity,message", "--as", "tsv")
    assert done.stdout == "err\ta\ndebug\tb\nwarning\tc\ninfo\td\n"
    assert "warning:" not in done.stderr


def test_one_file_that_mixes_keys(show, log):
    records = [{"timestamp": T2, "level": "a", "message": "x"}, {"ts": T1, "lvl": "b", "msg": "y"}]
    assert show("day,level,message", log(records), "--sort", "time") == [
        ["2024-03-03", "b", "y"],
        ["2024-03-04", "a", "x"],
    ]


def test_a_field_that_a_mapper_can_do_without_is_not_looked_for(command, log, tmp_path):
    file = log([{"ts": T1, "ip": "192.0.2.1", "request": "GET / HTTP/1.1", "status": 200}] * 1001)
    done = command("report", file, "-o", tmp_path / "report.html")
    assert (done.exit_code, "first records" in done.stderr) == (0, False)


EARLY = [{"ts": 1709460930, "n": 1}] * 1001


@pytest.mark.parametrize(
    ("late", "condition"),
    [
        ({"user": {"id": 7}}, "user.id=7"),
        ({"status": 500}, "status_class=5xx"),
        ({"EdgeResponseStatus": 500}, "status=500"),
        ({"lvl": "ERROR"}, "severity=err"),
        ({"msg": "order 7"}, "pattern=order *"),
        ({"path": "/a/7"}, "route=/a/:id"),
        ({"request": "GET /a/7 HTTP/1.1"}, "route=/a/:id"),
        ({"request_uri": "/a/7?b"}, "route=/a/:id"),
        ({"a": 1, "b": 2}, "a=1 and b=2"),
    ],
)
def test_a_named_key_is_read_wherever_it_first_appears(command, log, late, condition):
    done = command("summarize", log([*EARLY, late]), "--where", condition)
    assert (done.exit_code, done.stdout) == (0, "1\n"), done.stderr


def test_a_late_key_of_logfmt(command, log):
    lines = ["a=1 b=2"] * 1001 + ["a=1 c=3"]
    assert command("summarize", log(lines), "--where", "c=3").stdout == "1\n"


def test_a_late_key_does_not_hide_the_source_of_another_field(show, log):
    lines = [{"request_uri": "/a"}] * 1001 + [{"request_uri": "/b", "method": "GET"}]
    assert show("method,path", log(lines))[-2:] == [["", "/a"], ["GET", "/b"]]


def test_a_misspelt_name_is_never_silent(command, log):
    small = command("summarize", log([{"status": 200}] * 3), "--by", "staus")
    assert (small.exit_code, "'staus'" in small.stderr) == (2, True)
    large = command("summarize", log([{"status": 200}] * 1001), "--by", "staus", "--quiet")
    assert "have no 'staus'" in large.stderr
    assert "Did you mean 'status'?" in large.stderr


WRAPPERS = {
    "docker": lambda time, line: json.dumps({"log": f"{line}\n", "stream": "stdout", "time": time}),
    "cri": lambda time, line: f"{time} stdout F {line}",
    "compose": lambda time, line: f"web-1  | {time} {line}",
    "kubectl": lambda time, line: f"[pod/web-7d9f/shop] {time} {line}",
    "syslog": lambda time, line: f"{time} web1 shop[41]: {line}",
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_record_with_no_time_takes_its_wrappers(show, log, wrapper):
    wrap = WRAPPERS[wrapper]
    file = log([wrap(T1, '{"ts": "2020-01-01T00:00:00Z", "a": 1}'), wrap(T2, '{"a": 2}')])
    # Detection leaves the choice between syslog and what it holds to the user.
    format = "jsonl(unwrap='syslog')" if wrapper == "syslog" else "auto"
    assert show("day,a", file, "--format", format) == [["2020-01-01", "1"], ["2024-03-04", "2"]]


def test_a_line_in_no_format_is_its_message(show, log):
    assert show("pattern", log([WRAPPERS["kubectl"](T1, "order 7 sent")])) == [["order * sent"]]
    assert show("pattern", log(["order 7 sent"]), "--format", "text") == [["order * sent"]]


def test_a_wrappers_field_is_not_taken_for_a_late_key(command, log):
    file = log([WRAPPERS["cri"](T1, "a=1 b=2")] * 1001)
    assert command("summarize", file, "--by", "stream").exit_code == 2


def test_wrapped_records_sort_by_their_own_time(show, log):
    times = ["2024-03-03T10:00:00Z", "2024-03-03T11:00:00+02:00"]
    file = log([WRAPPERS["cri"](T1, f"time={time} n={n}") for n, time in enumerate(times)])
    assert show("n", file, "--sort", "time") == [["1"], ["0"]]


def test_a_dataset_keeps_the_wrappers_time(command, show, log, tmp_path):
    file = log([WRAPPERS["cri"](T1, "a=1 b=2")])
    command("import", "logfmt", "--unwrap", "cri", file, "-o", tmp_path / "d")
    file = log([WRAPPERS["cri"](T2, "a=3 b=4")], "more.log")
    command("import", "logfmt", "--unwrap", "cri", file, "-o", tmp_path / "d", "--append")
    assert command("show", tmp_path / "d", "--as", "csv").stdout.split() == ["a,b", "1,2", "3,4"]
    assert show("instant", tmp_path / "d")[0] == ["2024-03-03T10:00:00.100000+00:00"]
    assert show("a", tmp_path / "d", "--since", "2024-03-04") == [["3"]]


def test_a_record_of_several_lines_takes_the_time_of_its_first(show, log):
    lines = [(T1, "ERROR a"), (T2, " at b"), (T2, "INFO c")]
    file = log([WRAPPERS["cri"](*line) for line in lines])
    format = "regex(pattern='^(?P<level>[A-Z]+) (?P<message>.*)', multiline=True, unwrap='cri')"
    assert show("day,level", file, "--format", format) == [
        ["2024-03-03", "ERROR"],
        ["2024-03-04", "INFO"],
    ]


@pytest.mark.parametrize("format", [(), ("--format", "json")])
@pytest.mark.parametrize(
    "text",
    ['{"a": "x y", "b": {"c": [1]}}{"a": "}"}', '{\n "a": "x y"\n}\n\n{\n "a": "}",\n "d": [{}]}'],
)
def test_a_series_of_objects(show, log, text, format):
    assert show("a", log([text]), *format) == [["x y"], ["}"]]


def test_a_series_whose_records_hold_arrays(show, log):
    records = [{"ts": T1, "id": number, "items": [{"n": 1}, {"n": 2}]} for number in (1, 2)]
    assert show("id", log([json.dumps(record, indent=1) for record in records])) == [["1"], ["2"]]


def test_otlps_attributes(show, log):
    def attributes(**values):
        return [{"key": key, "value": value} for key, value in values.items()]

    record = {
        "timeUnixNano": "0",
        "observedTimeUnixNano": "1709460930000000000",
        "severityNumber": 17,
        "body": {"stringValue": "failed"},
        "attributes": attributes(n={"intValue": "7"}, level={"boolValue": True}),
    }
    resource = {"attributes": attributes(n={"arrayValue": {"values": [{"doubleValue": 1.5}]}})}
    batch = {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": [record]}]}]}
    assert show("day,severity,message,n,attributes.level,resource.n", log([batch])) == [
        ["2024-03-03", "err", "failed", "7", "true", "[1.5]"]
    ]


@pytest.mark.hadoop
def test_late_keys_and_the_wrappers_time_on_hadoop(mr, log, monkeypatch, tmp_path):
    monkeypatch.setenv("HADOOP_CONF_DIR", os.environ["MR_TEST_LOCAL_CONF_DIR"])
    venv.create(tmp_path / "bare", symlinks=True)
    lines = [WRAPPERS["docker"](T1, '{"n": 1}')] * 40_000
    lines.append(WRAPPERS["docker"](T2, '{"lvl": "E", "msg": "order 7 failed"}'))
    question = ["summarize", log(lines), "--by", "day", "--by", "severity", "--by", "pattern"]
    done = mr(*question, "--engine", "hadoop", "--python", tmp_path / "bare/bin/python")
    assert done.stdout == "2024-03-03\t\t\t40000\n2024-03-04\terr\torder * failed\t1\n", done.stderr
