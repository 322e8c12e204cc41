from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mr_importers import W3C, Apache, ApacheCombined, AwsAlb, Csv, Nginx, Syslog, unescape
from mrcore import TZ, Noted

MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"


def line(request="GET / HTTP/1.1", timestamp="03/Mar/2024:10:15:30 +0000"):
    return f'192.0.2.10 - - [{timestamp}] "{request}" 200 512 "-" "Demo"'


@pytest.mark.parametrize(
    ("request_line", "parts"),
    [
        ("GET /a/b.html?c=/d?e HTTP/1.1", ("GET", "/a/b.html", "c=/d?e", "HTTP/1.1", "a")),
        ("GET /b.html?c/d HTTP/1.0", ("GET", "/b.html", "c/d", "HTTP/1.0", "")),
        ("PROPFIND //a/ HTTP/2", ("PROPFIND", "//a/", "", "HTTP/2", "a")),
        ("GET /a  b/c HTTP/1.1", ("GET", "/a  b/c", "", "HTTP/1.1", "a  b")),
        ("GET /a b", ("GET", "/a b", "", "", "")),
        ("GET http://a:80/b/c?d HTTP/1.1", ("GET", "/b/c", "d", "HTTP/1.1", "b")),
        ("GET http://a?d HTTP/1.1", ("GET", "/", "d", "HTTP/1.1", "")),
        ("OPTIONS * HTTP/1.1", ("OPTIONS", "", "", "HTTP/1.1", "")),
        ("CONNECT a:443 HTTP/1.1", ("CONNECT", "", "", "HTTP/1.1", "")),
        ("GET  HTTP/1.1", ("GET", "", "", "HTTP/1.1", "")),
        *((noise, ("",) * 5) for noise in ["-", "", "hello you", r"\x16\x03 /a/?b \x01"]),
    ],
)
def test_parts_of_a_request(imported, request_line, parts):
    result = imported(ApacheCombined(), [line(request_line)])
    assert result.values("method", "path", "query", "protocol", "section") == [parts]


@settings(derandomize=True, deadline=None)
@given(st.datetimes(datetime(1960, 1, 1), datetime(2100, 1, 1)), st.integers(-720, 840))
def test_times_agree_with_datetime(imported, moment, minutes):
    moment = moment.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=minutes)))
    utc = moment.astimezone(timezone.utc)
    expected = [(int(moment.timestamp()), f"{utc:%Y-%m-%d}", f"{utc:%H}")]
    timestamp = f"{moment:%d}/{MONTHS[moment.month * 3 - 3 :][:3]}/{moment:%Y:%H:%M:%S %z}"
    for importer, text in [
        (ApacheCombined(), line(timestamp=timestamp)),
        (Nginx("$time_iso8601"), moment.isoformat()),
    ]:
        assert imported(importer, [text]).values("time", "day", "hour") == expected


@pytest.mark.parametrize(
    "timestamp",
    [
        "30/Feb/2024:10:15:30 +0000",
        "03/Mai/2024:10:15:30 +0000",
        "03/Mar/2024:25:15:30 +0000",
        "03/Mar/2024:10:75:30 +0000",
        "03/Mar/2024:10:15:30 +9900",
    ],
)
def test_an_impossible_timestamp_gives_no_time(imported, timestamp):
    result = imported(ApacheCombined(), [line(timestamp=timestamp)])
    assert result.values("time", "day", "hour") == [("", "", "")]


@pytest.mark.parametrize(
    "importer", [W3C(), Apache("%{%F %T %z}t"), Syslog(year="2024", timezone="UTC")]
)
@settings(derandomize=True, deadline=None, max_examples=40)
@given(text=st.text() | st.text("0123456789-+:./ TZMar²", max_size=40))
def test_derived_fields_never_raise(importer, text):
    for _, needs, function in importer.derived:
        value = function(*["UTC" if need == TZ else text for need in needs])
        assert isinstance(value, str | int | Noted)


def test_one_request_looks_the_same_in_every_web_format(imported, data):
    names = ("ip", "status", "time", "day", "hour", "method", "path", "query", "section")
    expected = (
        "192.0.2.10",
        "200",
        1709460930,
        "2024-03-03",
        "10",
        "GET",
        "/docs/a.html",
        "q=1",
        "docs",
    )
    for importer, file in [
        (ApacheCombined(), [line("GET /docs/a.html?q=1 HTTP/1.1", "03/Mar/2024:05:15:30 -0500")]),
        (W3C(), data / "iis.log"),
        (W3C(), data / "cloudfront.log"),
        (AwsAlb(), data / "alb.log"),
    ]:
        assert imported(importer, file).values(*names)[0] == expected


@pytest.mark.parametrize(
    ("logged", "sent"),
    [
        (r"caf\xc3\xA9 é", "café é"),
        (r"caf\xe9", "caf\udce9"),
        (r"\"\x22\\\x5C\t\x09\v\u000B", '""\\\\\t\t\v\v'),
        (r"\\x41 \x5Cx41", r"\x41 \x41"),
        ("\\q \\x4 \\", "\\q \\x4 \\"),
    ],
)
def test_unescape(logged, sent):
    assert unescape(logged) == sent


@pytest.mark.parametrize("key", ["duration_ms", "duration_s", "upstream_response_time"])
def test_only_a_duration_that_is_there_but_unreadable_is_reported(imported, key):
    result = imported(Csv(), ["a," + key, *(f"b,{text}" for text in ("12ms", "-1", "-", ""))])
    name = "upstream_duration" if "upstream" in key else "duration"
    assert (result.column(name), list(result.warnings.values())) == ([""] * 4, [1])
