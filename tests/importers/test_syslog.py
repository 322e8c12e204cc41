import pytest

from mr_importers import Syslog
from mrcore import UsageError

STAMP = "Mar  3 10:15:30"


def test_kinds_may_be_mixed(imported, data):
    result = imported(Syslog(), data / "syslog.log")
    assert result.values("host", "program", "pid", "message", "facility", "severity", "time") == [
        ("web1", "sshd", "812", "Accepted publickey for demo", "", "", ""),
        ("web1", "su", "", "'su root' failed", "auth", "crit", ""),
        ("web1", "postfix/smtpd", "99", "connect from unknown[192.0.2.10]", "", "", 1709460930),
        ("web1.example.com", "app", "17", "started", "local4", "notice", 1709460930),
        ("web1", "", "", "last message repeated 2 times", "", "", ""),
    ]
    ((note, count),) = result.notes.items()
    assert ("--year" in note, count) == (True, 3)


@pytest.mark.parametrize(
    ("line", "row"),
    [
        (f"<13>{STAMP} cron[4]: a: b", ("13", STAMP, "", "cron", "4", "", "", "a: b")),
        (f"{STAMP} ::1 kernel: [ 1.5] a", ("", STAMP, "::1", "kernel", "", "", "", "[ 1.5] a")),
        (f"{STAMP} web1 app:", ("", STAMP, "web1", "app", "", "", "", "")),
        (f"{STAMP} web1 app:   a ", ("", STAMP, "web1", "app", "", "", "", "  a ")),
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
        STAMP,
        f"<192>{STAMP} web1 app: a",
        '<1>1 - h a - - [a b="c] d',
        "<1>1 - h a - - [a][b c",
        "<1>1 - h a - - text",
        "2024-03-03T10:15:30Z,a,b",
    ],
)
def test_rejects(imported, line):
    assert len(imported(Syslog(), [line]).rejects) == 1


def test_a_year_and_a_zone_complete_traditional_stamps(imported):
    lines = [f"{stamp} h a: b" for stamp in (STAMP, "Jul  3 00:15:30", "2020-01-01T05:00:00Z")]
    result = imported(Syslog(year=2024, timezone="Europe/Paris"), lines)
    assert result.values("day", "hour") == [
        ("2024-03-03", "09"),
        ("2024-07-02", "22"),
        ("2020-01-01", "05"),
    ]
    assert not result.notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"year": "24", "timezone": "UTC"}, "four digits"),
        ({"year": "2024"}, "together"),
        ({"year": "2024", "timezone": "Mars"}, "unknown time zone"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(UsageError, match=message):
        Syslog(**options)
