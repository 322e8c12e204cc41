"""The year and the repeated hour of traditional timestamps."""

import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from mr_importers import Syslog

PARIS = "Europe/Paris"


def log(*timestamps):
    return [
        f"{timestamp if ':' in timestamp else timestamp + ' 12:00:00'} h a: b"
        for timestamp in timestamps
    ]


def epoch(day):
    return int(datetime.fromisoformat(f"{day}T12:00+00:00").timestamp())


def years(result):
    return " ".join(day[2:4] for day in result.column("day"))


@pytest.mark.parametrize(
    ("timestamps", "expected"),
    [
        (["Dec 31", "Jan  1", "Jan  2"], "23 24 24"),
        (["Dec 31 23:59:59", "Jan  1 00:00:01", "Dec 31 23:59:58", "Jan  1"], "23 24 23 24"),
        (["Jan  1 00:00:01", "Dec 31 23:59:58", "Jan  1"], "23 22 23"),
        (["Apr  1 00:00:01", "Mar 31 23:59:58", "Apr  1"], "23 23 23"),
        (["Mar  3", "Dec 31", "Jan  1", "Feb 29"], "23 23 24 24"),
        (["Oct  1", "Jun  1", "Dec 31", "Jan  1"], "23 24 24 25"),
        (["Jun 20", "May  1", "Jun  1"], "23 23 23"),
        # A machine that starts with its clock unset.
        (["Jun  1 10:00:00", "Jan  1 00:00:05", "Jan  1 00:00:09", "Jun  1"], "23 24 24 23"),
    ],
)
def test_the_year_follows_the_lines(imported, timestamps, expected):
    result = imported(Syslog("2023", "UTC"), log(*timestamps), modified=epoch("2030-08-08"))
    assert (years(result), result.notes + result.warnings) == (expected, {})


@pytest.mark.parametrize(
    ("modified", "timestamps", "expected"),
    [
        ("2024-01-02", ["Dec 30", "Jan  2"], "23 24"),
        ("2024-06-01", ["Mar  3", "Jun  1 23:00:00"], "24 24"),
        ("2024-06-01", ["Jul  1"], "23"),
        ("2023-12-31", ["Jan  1 00:30:00"], "24"),
        ("2026-06-01", ["Feb 29"], "24"),
        ("2024-01-09", ["Jan  7", "Dec 20"], "24 23"),
    ],
)
def test_by_default_the_year_is_from_the_files_date(imported, modified, timestamps, expected):
    result = imported(Syslog(timezone="UTC"), log(*timestamps), modified=epoch(modified))
    assert (years(result), result.notes) == (expected, {})
    ((note, count),) = result.warnings.items()
    assert ("file's date" in note, count) == (True, len(timestamps))


def test_a_file_of_over_a_year_asks_for_its_first(imported):
    result = imported(Syslog(), log("Mar  1", "Dec  1", "Jun  1"), modified=epoch("2024-06-01"))
    assert "--year" in next(iter(result.notes))


def test_a_fixed_year_that_has_passed(imported):
    january, modified = log("Jan  7", "Jan  8"), epoch("2024-01-08")
    alone = imported(Syslog("2023", "UTC"), january, modified=modified)
    assert (years(alone), "leave it out" in next(iter(alone.notes))) == ("23 23", True)
    appending = Syslog("2023", "UTC", after=epoch("2023-12-31"))
    assert years(imported(appending, january, modified=modified)) == "24 24"
    assert years(imported(appending, january, modified=epoch("2023-01-08"))) == "23 23"
    assert years(imported(appending, log("Nov  1"), modified=modified)) == "23"


@pytest.mark.parametrize(
    ("clocks", "utc"),
    [
        ("02:10:00 02:40:00 02:20:00 02:50:00 03:10:00", "00:10 00:40 01:20 01:50 02:10"),
        ("02:30:05 02:30:01 02:28:00 02:40:00", "00:30 00:30 00:28 00:40"),
        ("02:59:58 02:00:01 02:59:59 02:00:02", "00:59 01:00 00:59 01:00"),
        ("02:00:01 01:59:59 02:00:02", "00:00 23:59 00:00"),
        ("02:50:00 02:10:00 03:00:01 02:59:59", "00:50 01:10 02:00 01:59"),
        ("01:50:00 01:10:00 02:10:00", "23:50 23:10 00:10"),
    ],
)
def test_the_repeated_hour(imported, clocks, utc):
    lines = log(*(f"Oct 27 {clock}" for clock in clocks.split()))
    result = imported(Syslog("2024", PARIS), lines)
    assert " ".join(minute[11:16] for minute in result.column("minute")) == utc
    assert imported(Syslog("2024"), lines, tz=PARIS).column("time") == result.column("time")


@pytest.mark.parametrize(
    ("last", "hour"), [("00:50", "01"), ("01:05", "01"), ("00:05", "00"), ("00:21", "00")]
)
def test_a_rotation_in_the_repeated_hour(imported, last, hour):
    after = int(datetime.fromisoformat(f"2024-10-27T{last}+00:00").timestamp())
    lines = log("Oct 27 02:20:00", "Oct 27 02:55:00", "Oct 27 03:00:00")
    result = imported(Syslog("2024", PARIS, after=after), lines)
    assert result.column("hour") == [hour, hour, "02"]


@pytest.mark.parametrize("zone", [PARIS, "America/Sao_Paulo", "Australia/Lord_Howe"])
def test_two_years_of_a_log_are_read_back(imported, zone):
    draw, now, seconds = random.Random(zone), epoch("2016-09-01"), []
    while now < epoch("2018-09-01"):
        before, after = (datetime.fromtimestamp(now + d, ZoneInfo(zone)) for d in (-7200, 10**5))
        seconds.append(now := now + draw.randrange(600 if before.dst() != after.dst() else 80_000))
    lines = log(*(f"{datetime.fromtimestamp(s, ZoneInfo(zone)):%b %e %T}" for s in seconds))
    assert imported(Syslog("2016", zone), lines).column("time") == seconds


def test_only_timestamps_that_lack_a_year_need_the_hidden_column():
    assert Syslog().field_names(iter(log("2024-03-03T10:00:00Z"))) == Syslog.fields
    assert Syslog().field_names(iter(log("Mar  3"))) == (*Syslog.fields, "_mr_year")


class Measured(Syslog):
    fields = (*Syslog.fields, "length")

    def parse(self, line):
        return [*super().parse(line), str(len(line))]


def test_a_subclass_may_add_fields(imported):
    result = imported(Measured("2024", "UTC"), log("Mar  3"))
    assert result.values("length", "day") == [("22", "2024-03-03")]


def test_without_the_column_a_year_holds_for_all_lines_and_that_is_said(imported):
    lines = log(*["2023-03-03T10:00:00Z"] * 1000, "Dec 31", "Jan  1")
    result = imported(Syslog("2023", "UTC"), lines)
    assert result.column("day")[-2:] == ["2023-12-31", "2023-01-01"]
    assert "new dataset" in next(iter(result.notes))
    result = imported(Syslog(), lines)
    assert (result.column("day")[-1], "--year" in next(iter(result.warnings))) == ("", True)


def test_an_impossible_date_does_not_disturb_the_rest(imported):
    result = imported(Syslog("2023", "UTC"), log("Feb 31", "Feb 28", "Feb 29", "Mar 99", "Mar  1"))
    assert result.column("day") == ["", "2023-02-28", "", "", "2023-03-01"]
    assert result.warnings.total() == 3


@pytest.mark.parametrize(
    ("timestamp", "minute"),
    [
        ("Mar  3 10:15:30 2019", "2019-03-03T09:15"),
        ("Mar 03 2019 10:15:30.250", "2019-03-03T09:15"),
        ("Mar  3 10:15:30 CET 2019", "2019-03-03T09:15"),
        ("Mar  3 10:15:30 UTC 2019", "2019-03-03T10:15"),
        ("Dec 31 10:15:30.123456 UTC", "2023-12-31T10:15"),
    ],
)
def test_a_year_or_a_zone_in_the_timestamp_is_no_host(imported, timestamp, minute):
    lines = log("Dec 31 10:00:00", timestamp, "Dec 31", "Jan  1")
    result = imported(Syslog(year="2023", timezone=PARIS), lines)
    assert result.values("host", "program", "message") == [("h", "a", "b")] * 4
    assert [text[:16] for text in result.column("minute")] == [
        *("2023-12-31T09:00", minute, "2023-12-31T11:00", "2024-01-01T11:00")
    ]
    assert not result.warnings


def test_timestamps_with_their_own_year_need_no_file_date(imported):
    result = imported(Syslog(timezone="UTC"), log("Mar  3 2019 10:15:30"))
    assert (result.column("day"), result.warnings) == (["2019-03-03"], {})
