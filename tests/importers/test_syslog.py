import pytest

from mr_importers import Syslog
from mrcore import UsageError

TIMESTAMP = "Mar  3 10:15:30"
ISO = "2024-03-03T10:15:30Z"


def test_kinds_may_be_mixed(imported, data):
    result = imported(Syslog(), data / "syslog.log", modified=1710400000)
    assert result.values("host", "program", "pid", "message", "facility", "severity", "time") == [
        ("web1", "sshd", "812", "Accepted publickey for demo", "", "", 1709460930),
        ("web1", "su", "", "'su root' failed", "auth", "crit", 1710324930),
        ("web1", "postfix/smtpd", "99", "connect from unknown[192.0.2.10]", "", "", 1709460930),
        ("web1.example.com", "app", "17", "started", "local4", "notice", 1709460930),
        ("web1", "", "", "last message repeated 2 times", "", "", 1709460931),
    ]
    ((note, count),) = result.warnings.items()
    assert ("--year" in note, count) == (True, 3)


@pytest.mark.parametrize(
    ("line", "row"),
    [
        (f"<13>{TIMESTAMP} cron[4]: a: b", ("13", TIMESTAMP, "", "cron", "4", "", "", "a: b")),
        (
            f"{TIMESTAMP} ::1 kernel: [ 1.5] a",
            ("", TIMESTAMP, "::1", "kernel", "", "", "", "[ 1.5] a"),
        ),
        (f"{TIMESTAMP} web1 app:", ("", TIMESTAMP, "web1", "app", "", "", "", "")),
        (f"{TIMESTAMP} web1 app:   a ", ("", TIMESTAMP, "web1", "app", "", "", "", "  a ")),
        (f"{TIMESTAMP} src@web1 app: a", ("", TIMESTAMP, "src@web1", "app", "", "", "", "a")),
        (
            f"{TIMESTAMP} h/10.0.0.1 a/b[1]: c",
            ("", TIMESTAMP, "h/10.0.0.1", "a/b", "1", "", "", "c"),
        ),
        (f"{TIMESTAMP} a/b: c", ("", TIMESTAMP, "", "a/b", "", "", "", "c")),
        (f"{TIMESTAMP} h A b (C)[7]: d", ("", TIMESTAMP, "h", "A b (C)", "7", "", "", "d")),
        (f'{TIMESTAMP} {{"a":1}}', ("", TIMESTAMP, "", "", "", "", "", '{"a":1}')),
        (f"1 {ISO} h a 9 - - b", ("", ISO, "h", "a", "9", "", "", "b")),
        ("<0>1 - - - - - -", ("0", "", "", "", "", "", "", "")),
        ("<1>1 - h a - m - \ufeff[x]", ("1", "", "h", "a", "", "m", "", "[x]")),
        (
            r'<1>1 - h a - - [a b="\"\] c\\"][d] [e]',
            ("1", "", "h", "a", "", "", r'[a b="\"\] c\\"][d]', "[e]"),
        ),
    ],
)
def test_headers(imported, line, row):
    assert imported(Syslog(), [line]).rows == [row]


@pytest.mark.parametrize(
    "line",
    [
        "\tat Main.run",
        TIMESTAMP,
        f"<192>{TIMESTAMP} web1 app: a",
        '<1>1 - h a - - [a b="c] d',
        "<1>1 - h a - - [a][b c",
        "<1>1 - h a - - text",
        "2024-03-03T10:15:30Z,a,b",
    ],
)
def test_rejects(imported, line):
    assert len(imported(Syslog(), [line]).rejects) == 1


@pytest.mark.parametrize(
    "message",
    [
        '{"user": "ann"}',
        '[{"user":"ann"}]',
        'time="10:15:30" level=info',
        "4411: 4417: Mar  3 09:59:59.100: %LINK-3-UPDOWN: port 1 down",
        "000123: text",
        "192.0.2.1:4000 accepted",
        "https://example.com/ is down",
        "too many words: no process id",
        "daemon.info app[1]: text",
    ],
)
def test_a_message_with_no_tag_stays_whole(imported, message):
    result = imported(Syslog(), [f"<190>{TIMESTAMP} h {message}"])
    assert result.values("host", "program", "message") == [("h", "", message)]


@pytest.mark.parametrize("rest", ["stdout F a", "stderr P a: b", "stdout F", "stdout a"])
def test_a_containers_stream_is_no_host(imported, rest):
    assert "--unwrap cri" in imported(Syslog(), [f"{ISO} {rest}"]).rejects[0]


def test_a_year_and_a_zone_complete_traditional_timestamps(imported):
    lines = [
        f"{timestamp} h a: b"
        for timestamp in (TIMESTAMP, "Jul  3 00:15:30", "2020-01-01T05:00:00Z")
    ]
    result = imported(Syslog(year=2024, timezone="Europe/Paris"), lines)
    assert result.values("day", "hour") == [
        ("2024-03-03", "09"),
        ("2024-07-02", "22"),
        ("2020-01-01", "05"),
    ]
    assert not result.notes + result.warnings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"year": "24", "timezone": "UTC"}, "four digits"),
        ({"year": "2024", "timezone": "Mars"}, "unknown time zone"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(UsageError, match=message):
        Syslog(**options)


def test_multiline_joins_the_message_and_not_the_hidden_year(imported):
    result = imported(Syslog("2024", "UTC", multiline=True), [f"{TIMESTAMP} h a: b", "\tc"])
    assert result.values("message", "day") == [("b\n\tc", "2024-03-03")]
