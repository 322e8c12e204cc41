"""Conditions as data, and the moments of --since and --until."""

from datetime import date, datetime, timezone

import pytest

from mr_predefined import PickMap
from mrcore import Condition, Job, UsageError, time_zone
from mrcore.seams import moment
from support import mr, rows_of, write


@pytest.mark.parametrize(
    ("text", "meeting", "failing"),
    [
        ("a=1", ["1"], ["1.0", "11", ""]),
        ("a != ", ["x"], [""]),
        ("a=b in c", ["b in c"], ["b"]),
        ("a!~^x", ["ax", ""], ["xa"]),
        ("a>=500", ["500", "5e2", "1000"], ["499.9", "-", "", "5xx"]),
        ("a < -1.5", ["-2"], ["-1.5", "", "-"]),
        ("a>0.1", ["0.10000000000000000001"], ["0.1"]),
        ("a<=2", ["2", "1"], ["3"]),
        ("a in GET, /a/8", ["GET", "/a/8"], ["get", "GET, /a/8"]),
        ("a in 10.0.0.0/8,-", ["10.9.9.9", "::ffff:10.0.0.1", "-"], ["11.0.0.0", "::1", "10"]),
        ("a not in 2001:db8::/32", ["10.0.0.1", "host", ""], ["2001:DB8::1"]),
    ],
)
def test_what_meets_a_condition(text, meeting, failing):
    condition = Condition.parse(text)
    assert list(filter(condition.test(), meeting + failing)) == meeting
    assert Condition.parse(str(condition)) == condition


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a", "FIELD=VALUE"),
        ("a==1", "FIELD=VALUE"),
        ("a~(", "not a regular expression"),
        ("day>March", "a time such as"),
        ("a in 10.0.0.0/33", "10.0.0.0/33"),
    ],
)
def test_a_condition_that_cannot_be_used(text, message):
    with pytest.raises(UsageError, match=message):
        Condition.parse(text)


@pytest.mark.parametrize(
    ("condition", "warning"),
    [
        ("status=5xx", "no record met status=5xx. Values of status: '200', '302', '304', '404',"
                       " '500'. Did you mean 'status_class=5xx'?"),
        ("ip!=10.0.0.0/8", "Did you mean 'ip not in 10.0.0.0/8'?"),
        ("method>1", "are not numbers do not meet method>1 (1,000 lines, such as 'GET')"),
        ("status=404", None),
    ],
)  # fmt: skip
@pytest.mark.parametrize("settings", [{"debug": True}, {"workers": 2, "memory": "64K"}])
def test_warnings(condition, warning, settings, logs):
    said = "\n".join(Job(indir=logs).run(where=[condition], **settings).warnings())
    assert warning in said if warning else said == ""


NOW = datetime(2024, 3, 11, 2, 30, tzinfo=timezone.utc).timestamp()


@pytest.mark.parametrize(
    ("given", "utc"),
    [
        ("2024-03-01", "2024-03-01T05:00:00"),
        (date(2024, 7, 1), "2024-07-01T04:00:00"),
        ("2024-03-01 14:00", "2024-03-01T19:00:00"),
        ("2024-03-01T14:00:00.5+01:00", "2024-03-01T13:00:01"),
        (datetime(2024, 3, 1, tzinfo=timezone.utc), "2024-03-01T00:00:00"),
        ("90m", "2024-03-11T01:00:00"),
        ("7d", "2024-03-04T02:30:00"),
        # In New York it is still the 10th, the day that the clocks went forward.
        ("today", "2024-03-10T05:00:00"),
        ("today 9:00", "2024-03-10T13:00:00"),
        ("Yesterday 14:00", "2024-03-09T19:00:00"),
    ],
)
def test_moments(given, utc):
    seconds = moment(given, "America/New_York", NOW)
    assert datetime.fromtimestamp(seconds, timezone.utc).isoformat() == f"{utc}+00:00"


@pytest.mark.parametrize("given", ["2024-02-30", "03/01/2024", "7", "today 25:00", "1M"])
def test_what_is_no_moment(given):
    with pytest.raises(UsageError, match="cannot read the time"):
        moment(given)


@pytest.mark.parametrize(
    "name", ["Mars/Olympus", "../../etc/passwd", "Europe", "+25:00", "zone.tab"]
)
def test_what_is_no_zone(name):
    with pytest.raises(UsageError, match="unknown time zone"):
        time_zone(name)


def test_since_is_inclusive_and_until_exclusive(monkeypatch):
    source = write("in.csv", "ts\n" + "".join(f"{1709251200 + n}\n" for n in (-1, 0, 59, 60)))
    job = Job(mapper=PickMap("ts"), indir=source, format="csv")
    monkeypatch.setenv("MR_TZ", "+01:00")
    result = job.run(since="2024-03-01 01:00", until="2024-03-01 01:01", debug=True)
    assert rows_of(result) == [("1709251200",), ("1709251259",)]
    with pytest.raises(UsageError, match="is not before --until"):
        job.run(since="today", until="yesterday")


def test_a_range_needs_a_time():
    done = mr(
        "run",
        "--map",
        "CopyMap",
        "-i",
        write("in", "a\n1\n"),
        "--format",
        "csv",
        "--since",
        "7d",
        status=2,
    )
    assert "need a timestamp" in done.stderr


def test_derived_fields_are_on_offer_in_a_jobs_output(logs):
    Job(mapper=PickMap("dt_tm", "request"), indir=logs, outdir="out").run(debug=True)
    derived = Job(mapper=PickMap("day", "path", "route"))
    assert (
        derived.run(indir="out", debug=True).records == derived.run(indir=logs, debug=True).records
    )


def test_engines_and_fields_are_listed():
    assert {"local", "hadoop"} <= set(mr("list-engines").stdout.split())
    assert {"file", "minute", "browser"} <= set(mr("list-fields").stdout.split())
    assert "--streaming-jar" in mr("describe", "hadoop").stdout
    assert "--geoip" in mr("describe", "country").stdout
