import json
from pathlib import Path

import pytest

from mr_importers import Apache, ApacheCombined, ApacheCommon, ApacheVhostCombined
from mrcore import UsageError

CASES = [
    json.loads(line)
    for line in (Path(__file__).parent / "data/combined.jsonl").read_text("utf-8").splitlines()
]
LINES = {case["name"]: case["line"] for case in CASES}
NINE = ("ip", "client_id", "user_id", "dt_tm", "request", "status", "result_size", "referer", "ua")
COMBINED = r"%h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\""
PLAIN = LINES["plain"]
MOMENT = 1709460930  # 2024-03-03 10:15:30 UTC


@pytest.mark.parametrize("case", CASES, ids=LINES)
def test_hard_lines(imported, case):
    result = imported(ApacheCombined(), [case["line"]])
    assert result.names == NINE
    stored = [[text.replace("\t", r"\t") for text in row] for row in result.rows]
    assert stored == ([case["fields"]] if case["fields"] else [])
    assert len(result.rejects) == (case["fields"] is None and case["line"] != "")


@pytest.mark.parametrize(
    ("importer", "file"),
    [
        (ApacheCombined(), "apache.log"),
        (ApacheCombined(), "apache-xff.log"),
        (ApacheVhostCombined(), "apache-vhost.log"),
        (Apache(COMBINED.replace("%h", "%{X-Forwarded-For}i")), "apache-xff.log"),
    ],
)
def test_what_the_server_wrote_can_be_put_together_again(imported, data, importer, file):
    result = imported(importer, data / file)
    assert not result.rejects
    assert not result.notes
    template = '{} {} {} [{}] "{}" {} {} "{}" "{}"'
    if "vhost" in result.names:
        template = "{}:{} " + template
    lines = (data / file).read_text().replace('- "" [', "-  [").splitlines()
    assert [template.format(*row) for row in result.rows] == lines


def test_padding_and_dropping_are_noted(imported):
    lines = [LINES["common-format"]] * 2 + [PLAIN + ' rt=0.1 xff="a b"'] * 3
    result = imported(ApacheCombined(), lines)
    assert len(result.records) == 5
    (padded, two), (dropped, three) = result.notes.items()
    assert ("padded" in padded, two, "dropped" in dropped, three) == (True, 2, True, 3)


def test_common_has_seven_fields(imported):
    result = imported(ApacheCommon(), [LINES["common-format"], PLAIN])
    assert result.names == NINE[:7]
    assert result.column("result_size") == ["-", "512"]
    assert list(result.notes.values()) == [1]


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        (LINES["vhost-prefix"], "apache-vhost-combined"),
        ("www.example.com:80 - - - " + PLAIN.partition("demo ")[2], "apache-vhost-combined"),
        ("www.example.com:80 " + PLAIN, "apache-vhost-combined"),
        (LINES["syslog-prefix"], "--strip-syslog"),
        ("<190>1 - web1 nginx - - - " + LINES["ipv6"], "--strip-syslog"),
        ("2024-03-03T10:15:30+00:00 web1 nginx: " + PLAIN, "--strip-syslog"),
        ('{"ip": "192.0.2.10"}', "jsonl"),
        (LINES["status-not-a-number"], "expected status at column 72"),
        (LINES["ipv6"][:35] + LINES["ipv6"], "cut short"),
        (f"{PLAIN} {PLAIN}", "second request"),
        ('192.0.2.10 - - [03/Mar/2024:10:15:30 +0000] "GET / HTTP/1.1" 200 5 "-" "a\\"', "ua"),
    ],
)
def test_reasons_name_the_cause(imported, line, hint):
    (reason,) = imported(ApacheCombined(), [line]).rejects
    assert hint in reason


def test_a_client_may_choose_any_user_name(imported):
    users = ["- -", "a - b", "x [03/Mar/2024", "] y", "192.0.2.99 - demo"]
    lines = [PLAIN.replace("ident7 demo", f"- {user}") for user in users]
    result = imported(ApacheCombined(), lines)
    assert result.values("ip", "user_id") == [("192.0.2.10", user) for user in users]


def test_syslog_headers_are_stripped_on_request(imported):
    headers = ["", "Mar  3 10:15:30 web1 httpd[7]: ", '<190>1 - web1 httpd - - [a b="c"] ']
    result = imported(ApacheCombined(strip_syslog=True), [header + PLAIN for header in headers])
    assert result.rows == [tuple(CASES[0]["fields"])] * 3


def test_ports_are_split_from_the_right(imported):
    result = imported(ApacheVhostCombined(), [f"2001:db8::1:8080 {PLAIN}"])
    assert result.values("vhost", "port", "ip") == [("2001:db8::1", "8080", "192.0.2.10")]


def test_long_lines_are_kept_whole(imported):
    agent = '\\"' * 500_000
    assert imported(ApacheCombined(), [PLAIN.replace("DemoBrowser/1.0", agent)]).column("ua") == [
        agent
    ]


@pytest.mark.parametrize(
    "pasted",
    [
        COMBINED,
        COMBINED.replace("\\", ""),
        f'"{COMBINED}"',
        f'"{COMBINED}" combined',
        f'  LogFormat "{COMBINED}" combined\n',
        'LogFormat "{}" x'.format(COMBINED.replace("%t ", "%t \\\n")),
        f'CustomLog "|rotatelogs a 5M" "{COMBINED}" env=!quiet',
        "CustomLog logs/access_log combined",
        "combined",
    ],
)
def test_ways_to_paste_a_format(imported, pasted):
    result = imported(Apache(pasted), [PLAIN])
    assert (result.names, result.rows) == (NINE, [tuple(CASES[0]["fields"])])


@pytest.mark.parametrize(
    ("log_format", "line", "expected"),
    [
        ("%a %O %b", "::1 9 3", {"ip": "::1", "bytes_sent": "9", "result_size": "3"}),
        ("%h %a %s %>s", "a b 302 200", {"ip": "a", "original_status": "302", "status": "200"}),
        ("%a:%{remote}p", "2001:db8::1:80", {"ip": "2001:db8::1", "client_port": "80"}),
        ("%D %{ms}T", "1500 1", {"duration_us": "1500", "duration": "0.001500"}),
        (
            '"%m %U%q %H" %>s',
            '"GET /a b/c?d=1 HTTP/1.1" 200',
            {"request": "GET /a b/c?d=1 HTTP/1.1", "path": "/a b/c", "query": "d=1"},
        ),
        (
            "%m %U %q %>s",
            "GET /a/b ?c 200",
            {"request": "GET /a/b?c", "section": "a", "query": "c"},
        ),
        ("%r %>s %b", "GET /a 200 5 HTTP/1.1 404 7", {"status": "404", "path": "/a 200 5"}),
        ("%{User-Agent}i %a %>s", "A b c ::1 200", {"ua": "A b c", "ip": "::1"}),
        (r"%h\t%{User-Agent}i\t%r", "a\tB c\tGET / HTTP/1.0", {"ua": "B c", "path": "/"}),
        ("%!200,304{Referer}i -> %U", "- -> /a", {"referer": "-", "path": "/a"}),
        ("%{id}C %{X-Id}i %{X-Id}o", "a b c", {"cookie_id": "a", "sent_http_x_id": "c"}),
        ("%{SSL_PROTOCOL}x %{A}e 9%%", "TLSv1.3 b 9%", {"ssl_protocol": "TLSv1.3", "env_a": "b"}),
        ("%h %h", "a b", {"ip": "a", "ip_2": "b"}),
        ("%{REMOTE}p %{C}a %{MS}T", "80 a 5", {"client_port": "80", "duration": "0.005"}),
        ("%h %200t", "a -", {"ip": "a", "dt_tm": "-", "day": ""}),
        ("%!200t %h", "[03/Mar/2024:10:15:30 +0000] a", {"time": MOMENT, "ip": "a"}),
        ("%200{%F}t %200{%T %z}t %h", "- - a", {"day": "", "ip": "a"}),
        ("%200{sec}t %200D %200>s", "- - -", {"day": "", "duration": "", "status": "-"}),
        ("%U%200q %h", "/a- b", {"path": "/a", "ip": "b"}),
        ("%U%q %h", "/a- b", {"path": "/a-"}),
        ('"%400r" "%r"', '"-" "GET /a HTTP/1.1"', {"path": "/a"}),
        ("%400D %!400D %400t %t", "- 7 - [03/Mar/2024:10:15:30 +0000]", {"time": MOMENT}),
        ("%400{Referer}i %!400{Referer}i", "a -", {"referer": "a"}),
    ],
)
def test_directives(imported, log_format, line, expected):
    (record,) = imported(Apache(log_format), [line]).records
    assert {name: record[name] for name in expected} == expected


def test_an_unescaped_separator_is_not_guessed_at(imported):
    result = imported(Apache("%>s|%{Referer}i|%{User-Agent}i"), ["200|a|b", "200|a|b|c"])
    assert result.rows == [("200", "a", "b")]
    assert "unclear where ua starts" in result.rejects[0]


@pytest.mark.parametrize(
    ("log_format", "timestamp"),
    [
        ("%{sec}t", "1709460930"),
        ("%{begin:msec}t", "1709460930123"),
        ("%{end:usec}t", "1709460930123456"),
        ("%{%s}t", "1709460930"),
        ("%{BEGIN:MSEC}t", "1709460930123"),
        ("%{sec}t.%{msec_frac}t", "1709460930.123"),
        ("%{%-d/%-m/%Y %_H:%M:%S %z}t", "3/3/2024  9:15:30 -0100"),
        ("%200{%F %T %z}t", "2024-03-03 10:15:30 +0000"),
        ("%{%FT%T%z}t", "2024-03-03T11:15:30+0100"),
        ("[%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t]", "[03/Mar/2024 06:45:30.123 -0330]"),
        ("%{%a, %e %B %y %I:%M:%S %p %Z}t", "Sun,  3 March 24 10:15:30 AM GMT"),
        ("%{%FT%T}t.%{usec_frac}tZ", "2024-03-03T10:15:30.123456Z"),
        ("%{%FT%T%z}t %{end:%FT%T%z}t", "2024-03-03T10:15:30+0000 2024-03-03T10:15:39+0000"),
    ],
)
def test_time_formats(imported, log_format, timestamp):
    result = imported(Apache(f"{log_format} %h"), [f"{timestamp} a"])
    assert result.values("time", "day", "hour", "ip") == [(MOMENT, "2024-03-03", "10", "a")]


def test_a_timestamp_with_no_zone_is_in_that_of_the_option(imported):
    lines = ["2024-03-03 11:15:30"]
    assert imported(Apache("%{%F %T}t", timezone="+01:00"), lines).column("time") == [MOMENT]


def test_a_zone_name_needs_the_option(imported):
    log_format, lines = "%{%FT%T %Z}t %h", ["2024-03-03T23:00:00 EST 192.0.2.1"]
    result = imported(Apache(log_format), lines)
    assert result.column("day") == [""]
    assert ["--timezone" in warning for warning in result.warnings] == [True]
    result = imported(Apache(log_format, timezone="America/New_York"), lines)
    assert (result.column("day"), list(result.warnings)) == (["2024-03-04"], [])


@pytest.mark.parametrize(
    ("padded", "user"),
    [
        (PLAIN.replace("ident7 demo ", "-  -  "), "-"),
        (PLAIN.replace("ident7 demo ", "-  - "), "-"),
        (PLAIN.replace(" ident7 demo ", "   -   -   "), "-"),
        (PLAIN.replace('" 200 ', '"  200    '), "demo"),
        (PLAIN + "  ", "demo"),
    ],
)
def test_spaces_between_fields_are_not_values(imported, padded, user):
    names = [name for name in NINE if name not in ("client_id", "user_id")]
    result = imported(ApacheCombined(), [padded, PLAIN])
    assert result.column("user_id")[0] == user
    assert len(set(result.values(*names))) == 1


@pytest.mark.parametrize(
    ("log_format", "message"),
    [
        ("%h %y", "unknown directive '%y'"),
        ("%h %", "unknown directive"),
        ("%{Referer %h", "unknown directive"),
        ("$remote_addr", "nginx"),
        (r"%h\n%u", "line break"),
        ("%{%Q}t", "cannot read %Q"),
    ],
)
def test_bad_formats(log_format, message):
    with pytest.raises(UsageError, match=message):
        Apache(log_format)
