"""The formats of applications and databases, on made-up lines and on what real programs wrote."""

import json
import random
import re
from pathlib import Path

import pytest

from mr_importers.apps.app import App
from mr_importers.apps.app_line import USUAL_FIRST_LINE

HERE = Path(__file__).parent
PROGRAMS = HERE / "data" / "programs"
CASES = list(map(json.loads, (HERE / "text_logs" / "cases.jsonl").read_text().splitlines()))
TIME = 1709460930

# Each has the time 2024-03-03 10:15:30 in UTC. Model-labelled.
LINES = [
    ("2024-03-03 10:15:30,120 INFO ok", "INFO", "ok"),
    ("2024-03-03 10:15:30,120:INFO:shop:ok", "INFO", "shop:ok"),
    ("2024-03-03 10:15:30,120:shop:INFO:ok", "INFO", "ok"),
    ("2024-03-03 10:15:30,120 shop.cart    WARNING  ok", "WARNING", "ok"),
    ("2024-03-03 10:15:30,120 [MainThread  ] [INFO ]  ok", "INFO", "ok"),
    ("2024-03-03 10:15:30,120 - my-app - 41 - cart.py:12 - ERROR - ok", "ERROR", "ok"),
    ("2024-03-03 10:15:30.120 | INFO     | shop:main:7 - ok", "INFO", "shop:main:7 - ok"),
    ("2024-03-03 10:15:30 [info     ] ok", "info", "ok"),
    ("2024-03-03 10:15:30.120 41 ERROR nova.api [-] ok", "ERROR", "nova.api [-] ok"),
    ("[2024-03-03 10:15:30 +0000] [41] [INFO] ok", "INFO", "ok"),
    ("[2024-03-03 10:15:30,120: WARNING/MainProcess] ok", "WARNING", "ok"),
    ("[2024-03-03T10:15:30.120+0000] {task.py:12} INFO - ok", "INFO", "ok"),
    ("[2024-03-03 10:15:30,120] ERROR in app: ok", "ERROR", "in app: ok"),
    ('[03/Mar/2024 10:15:30] "GET / HTTP/1.1" 200 7', "", '"GET / HTTP/1.1" 200 7'),
    ("INFO 2024-03-03 10:15:30,120 ok", "INFO", "ok"),
    ("INFO:2024-03-03 10:15:30,120:ok", "INFO", "ok"),
    ("ERROR:root:2024-03-03 10:15:30,120 ok", "ERROR", "ok"),
    ("[WARN] 2024-03-03 10:15:30 ok", "WARN", "ok"),
    ("[INFO]\t2024-03-03T10:15:30.120Z\tab12\tok", "INFO", "ab12\tok"),
    ("[I 2024-03-03 10:15:30.120 ServerApp] ok", "I", "ok"),
    ("INFO  [main] 2024-03-03 10:15:30,120 Gossiper.java:7 - ok", "INFO", "Gossiper.java:7 - ok"),
    ("INFO  [2024-03-03 10:15:30,120] shop: ok", "INFO", "shop: ok"),
    ("2024-03-03 10:15:30.120 [http-nio-80-exec-1] DEBUG c.e.Pay - ok", "DEBUG", "c.e.Pay - ok"),
    (
        "2024-03-03 10:15:30,120 [myid:1] - WARN  [Peer[id=3]:L@7] - ok",
        "WARN",
        "[Peer[id=3]:L@7] - ok",
    ),
    ("2024-03-03 10:15:30,120 [Peer[id=3]/0:2181] WARN ok", "WARN", "ok"),
    ("2024-03-03 10:15:30,120 [main] [] [ab12] ERROR ok", "ERROR", "ok"),
    ("2024-03-03 10:15:30,120 pool-1-thread-2 ERROR ok", "ERROR", "ok"),
    ("2024-03-03 10:15:30,120 main ERROR Unable to go on", "ERROR", "Unable to go on"),
    ("2024-03-03 10:15:30:120 INFO ok", "INFO", "ok"),
    ("[2024-03-03T10:15:30,120][INFO ][o.e.Node] ok", "INFO", "[o.e.Node] ok"),
    ("03-Mar-2024 10:15:30.120 SEVERE [main] ok", "SEVERE", "[main] ok"),
    ("03 Mar 2024 10:15:30,120 WARN ok", "WARN", "ok"),
    ("24/03/03 10:15:30 INFO storage.BlockManager: ok", "INFO", "storage.BlockManager: ok"),
    ("2024/03/03 10:15:30 POST /cart", "", "POST /cart"),
    ("2024/03/03 10:15:30 dial tcp: error: refused", "", "dial tcp: error: refused"),
    ("2024/03/03 10:15:30 the job ended with ERROR 7", "", "the job ended with ERROR 7"),
    ("2024/03/03 10:15:30 ERRORS were seen", "", "ERRORS were seen"),
    ("2024/03/03 10:15:30 Error reading a file", "", "Error reading a file"),
    ("2024/03/03 10:15:30 retry 3 error count", "", "retry 3 error count"),
    ("2024/03/03 10:15:30.120000 main.go:7: ok", "", "main.go:7: ok"),
    ("2024-03-03T10:15:30.120Z\tinfo\tshop/main.go:7\tok", "info", "shop/main.go:7\tok"),
    ("[2024-03-03T10:15:30Z WARN  shop::pay] ok", "WARN", "ok"),
    ("\x1b[2m2024-03-03T10:15:30.120000Z\x1b[0m \x1b[32m INFO\x1b[0m ok", "INFO", "ok"),
    ("[2024-03-03T11:15:30.120000+01:00] app.CRITICAL: ok [] []", "CRITICAL", "ok [] []"),
    ("[2024-03-03 10:15:30] production.ERROR: ok", "ERROR", "ok"),
    ("[Sun Mar  3 10:15:30 2024] ok", "", "ok"),
    ("2024-03-03 10:15:30 +0000 [warn]: ok", "warn", "ok"),
    ("2024-03-03T10:15:30.120Z pid=41 tid=x1 WARN: ok", "WARN", "ok"),
    ("2024-03-03T10:15:30.120Z [shop] error: ok", "error", "ok"),
    ("2024-03-03T10:15:30.120Z - info: ok", "info", "ok"),
    ("2024-03-03T10:15:30.120Z \x1b[31merror\x1b[39m: ok", "error", "ok"),
    ("2024-03-03T10:15:30: ok", "", "ok"),
    ("[2024-03-03T10:15:30.120] [ERROR] shop - ok", "ERROR", "shop - ok"),
    ("2024-03-03 11:15:30.120 +01:00 [ERR] ok", "ERR", "ok"),
    ("2024-03-03 10:15:30.1200|WARN|Shop|ok", "WARN", "Shop|ok"),
    ("2024-03-03 10:15:30, Info                  CBS    ok", "Info", "CBS    ok"),
    ("2024-03-03T10:15:30.120000Z 0 [System] [MY-010116] ok", "System", "[MY-010116] ok"),
    ("1:M 03 Mar 2024 10:15:30.120 * ok", "", "* ok"),
]


@pytest.mark.parametrize(("line", "level", "message"), LINES)
def test_a_line_gives_its_time_level_and_message(imported, line, level, message):
    assert imported(App(), [line]).values("_time", "level", "message") == [(TIME, level, message)]


@pytest.mark.parametrize(
    ("line", "context", "message"),
    [
        ("[2024-03-03T10:15:30Z INFO  shop::pay] got [1] of 2", "shop::pay", "got [1] of 2"),
        ("[2024-03-03T10:15:30Z ERROR shop src/main.rs:7] a] b", "shop src/main.rs:7", "a] b"),
        ("[2024-03-03T10:15:30Z INFO ] a] b", "", "a] b"),
        ("[2024-03-03 10:15:30 main INFO cart.py:7 ]: ok", "main cart.py:7", "ok"),
        ("[2024-03-03 10:15:30,120: WARNING/MainProcess] ok", "MainProcess", "ok"),
        ("[2024-03-03 10:15:30] INFO in (0, 1] or not", "", "in (0, 1] or not"),
        ("2024-03-03 10:15:30 INFO a] b", "", "a] b"),
    ],
)
def test_the_rest_of_the_opening_bracket_is_context(imported, line, context, message):
    assert imported(App(), [line]).values("context", "message") == [(context, message)]


@pytest.mark.parametrize(
    "timestamp", ["03/04/2024 10:15:30", "03-04-2024 10:15:30", "03/04/24 10:15:30", "10:15:30.120"]
)
def test_an_unclear_date_is_never_guessed(imported, timestamp):
    result = imported(App(), [f"{timestamp} [main] INFO Shop: ok"])
    assert result.values("_time", "level") == [("", "INFO")]
    assert "--time-format" in next(iter(result.warnings))


@pytest.mark.parametrize(
    "line",
    [
        "2024-03-03 10:15:30,web1,200",
        "2024-03-03T10:15:30Z\tweb1\t7",
        "10:15:30 lunch",
        " 2024-03-03 10:15:30 x",
    ],
)
def test_a_row_or_a_remark_starts_no_record(imported, line):
    assert imported(App(), [line]).records == []


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_log_is_detected_and_answers(command, monkeypatch, case):
    monkeypatch.chdir(HERE / "text_logs")
    done = command(*case["command"])
    assert (done.exit_code, done.stdout) == (0, case["stdout"]), done.stderr


@pytest.mark.parametrize(
    ("file", "format", "severities"),
    [
        ("python.log", "app", "info warning err debug"),
        ("jul.log", "app", "info warning err info"),
        ("log4j.log", "app", "info warning err info"),
        ("log4j-spark.log", "app", "info warning err info"),
        ("go.log", "app", "  info warning err"),
        ("ruby.log", "app", "info warning err debug"),
        ("php.log", "app", " warning crit"),
        ("mariadb-error.log", "app", "notice " * 3 + "warning " * 3 + "notice " * 2 + "notice"),
        ("postgres.log", "postgres", "info " * 4 + "err info err" + " info" * 7),
        ("postgres.csv", "postgres", "info " * 4 + "err info err" + " info" * 7),
    ],
)
def test_what_real_programs_wrote(command, file, format, severities):
    done = command("show", PROGRAMS / file, "--fields", "minute,severity", "--as", "tsv")
    assert f"format: {format}\n" in done.stderr
    assert done.stdout.splitlines() == [
        f"2026-12-29T06:31+00:00\t{s}" for s in severities.split(" ")
    ]


def test_klogs_long_values_join_their_record(command):
    done = command("show", PROGRAMS / "klog.log", "--fields", "hour,severity", "--as", "tsv")
    assert done.stdout == "06\tinfo\n06\twarning\n06\terr\n06\tinfo\n"


@pytest.mark.parametrize("file", ["postgres.log", "postgres.csv"])
def test_postgres_gives_durations_in_seconds(command, file):
    fields = "user,database,pid,duration"
    done = command(
        "show", PROGRAMS / file, "--where", "duration>0.1", "--fields", fields, "--as", "tsv"
    )
    assert done.stdout == "postgres\tpostgres\t21706\t0.204096\n"


def test_mariadbs_slow_log(command):
    fields = "minute,user,database,duration,message"
    done = command("show", PROGRAMS / "mariadb-slow.log", "--fields", fields, "--as", "tsv")
    assert done.stdout.splitlines() == [
        "2026-12-29T06:31+00:00\troot\tshop\t0.200161\tSELECT SLEEP(0.2);",
        "2026-12-29T06:31+00:00\troot\tshop\t0.154022\tSELECT SLEEP(0.15);",
        "2026-12-29T06:31+00:00\troot\tshop\t0.110245\tSELECT SLEEP(0.11), 1;",
    ]


def test_a_line_that_joins_no_record_is_counted_and_kept(command, tmp_path):
    log = tmp_path / "app.log"
    log.write_text("a banner\n" + (PROGRAMS / "python.log").read_text())
    done = command("import", "auto", log, "-o", tmp_path / "out")
    assert done.exit_code == 0
    (rejected,) = (tmp_path / "out" / "_rejected").iterdir()
    assert "a banner" in rejected.read_text()


@pytest.mark.parametrize("rest", ["shop error: ok", "shop.pay: ERROR: ok", "main ERROR ok"])
def test_syslog_takes_no_log_of_an_application(command, tmp_path, rest):
    (tmp_path / "log").write_text(f"2024-03-03T10:15:30.120Z {rest}\n" * 2)
    assert command("summarize", tmp_path / "log", "--by", "severity").stdout == "err\t2\n"


@pytest.mark.parametrize(
    ("line", "levels"),
    [
        ("[Mar  3 10:15:30] {}[71] channel.c: ok", ["DTMF", "NOTICE", "SECURITY"]),
        ("03-03 10:15:30.120   812   840 {} Shop    : paid: 7", ["D", "E", "V"]),
    ],
)
def test_each_level_of_asterisk_and_logcat_starts_a_record(command, tmp_path, line, levels):
    (tmp_path / "log").write_text("".join(f"{line.format(level)}\n" for level in levels))
    done = command("summarize", tmp_path / "log", "--by", "level")
    assert done.stdout.splitlines() == [f"{level}\t1" for level in levels]


def test_app_takes_no_file_from_a_more_specific_format(command):
    files = [PROGRAMS / "go.log", HERE / "data" / "nginx-error.log", PROGRAMS / "postgres.log"]
    said = command("summarize", *files, "--by", "level").stderr
    for format, file in zip(["app", "nginx-error", "postgres"], files, strict=True):
        assert f"format: {format} for {file}" in said


def test_a_wrapper_gives_way_to_app_for_a_question_about_the_text(command, tmp_path):
    log = tmp_path / "0.log"
    log.write_text("2024-03-03T10:15:30.1Z stdout F 2024-03-03 10:15:30,120 INFO ok\n" * 3)
    assert command("summarize", log, "--by", "stream").stdout == "stdout\t3\n"
    assert command("summarize", log, "--by", "level").stdout == "INFO\t3\n"


def test_the_usual_pattern_agrees_with_the_general_one():
    rng, agreed = random.Random(1), 0
    words = "INFO ERROR WARN WARNING info error main a.b [main] [info] [e] [d1] UTC AM - -- : | ) 7"
    for _ in range(30_000):
        line = "2024-03-03 10:15:30" + rng.choice(["", ",120", ".1Z", "+01:00"])
        for word in rng.choices(words.split(), k=rng.randint(2, 4)):
            line += rng.choice([" ", " ", "  ", " - ", ""]) + word
        if usual := re.match(USUAL_FIRST_LINE, line, re.ASCII):
            timestamp, context, level, message = usual.groups("")
            assert App().parse(line) == (timestamp, level, message, context), line
            agreed += 1
    assert agreed > 1000
