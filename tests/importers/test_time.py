"""Finding a record's timestamp, reading it, and the fields that follow."""

import json
import random
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from mr_fields import StampFormat, record_time, stamp_seconds
from mr_importers import ApacheCombined, Csv, JsonLines, Regex
from mrcore import UsageError

MOMENT = 1709460930
CALENDAR = ("day", "hour", "minute", "week", "month", "weekday")


def lines(*timestamps, key="timestamp"):
    return [json.dumps({key: timestamp}) for timestamp in timestamps]


@pytest.mark.parametrize(
    "timestamp",
    [
        "2024-03-03T10:15:30Z",
        "2024-03-03t10:15:30z",
        "2024-03-03 11:15:30,250+01:00",
        "2024-03-03T06:45:30.123456789-0330",
        "2024-03-03 12:15:30+02",
        "2024-03-03 10:15:30 UTC",
        "2024-03-03  10:15:30 UTC",
        "3 Mar 2024  7:15:30 PM +0900",
        "2024-03-03 05:15:30.1 -0500 EST",
        "2024-03-03T11:15:30+01:00[Europe/Paris]",
        "2024/03/03 10:15:30 +0000",
        "20240303T101530Z",
        "2024-03-03 11:15:30 GMT+01:00",
        "2024-03-03 10:15:30 AM UTC",
        "2024-03-03 07:15:30.5 PM +09:00",
        "2024/03/03 7:15:30pm +0900",
        "2024-03-03 12:15:30 AM -1000",
        "03/Mar/2024 12:15:30 PM +0200",
        " 2024-03-03T10:15:30Z ",
        "03/Mar/2024:11:15:30 +0100",
        "[03/Mar/2024:11:15:30.250 +0100]",
        *(f"{MOMENT}{tail}" for tail in ("", ".75", "750", "750.5", "750000", "750000000")),
        "1.70946093075e+09",
    ],
)
def test_timestamps_that_need_no_option(imported, timestamp):
    result = imported(JsonLines(), lines(timestamp), tz="Asia/Tokyo")
    assert (result.column("time"), result.warnings) == ([MOMENT], {})


@pytest.mark.parametrize(
    "timestamp",
    [
        *(
            "",
            "-",
            "soon",
            "03/04/2024 10:00",
            "10:15:30",
            "2024-02-30T10:00:00Z",
            "2024-03-03T25:00",
        ),
        *("0.25", "1500", "20240303", "202403031015", "20240303101530", "9" * 5000, "\uff11" * 10),
        *("2024-03-03 13:00:00 AM", "133539345300000000", "638450577300000000"),
        *("0000-01-01T00:00:00Z", "9999-12-31T23:59:59-05:00", "2024-03-03T10:15:30+99:00"),
    ],
    ids=lambda timestamp: ascii(timestamp[:30]),
)
def test_an_unreadable_timestamp_is_empty_with_one_warning(imported, timestamp):
    result = imported(JsonLines(), lines(timestamp, timestamp, MOMENT))
    assert result.values("time", *CALENDAR)[:2] == [("",) * 7] * 2
    ((warning, count),) = result.warnings.items()
    assert ("--time-format" in warning, "'timestamp'" in warning, count) == (True, True, 2)


@pytest.mark.parametrize("key", ["timestamp", "@timestamp", "TimeStamp", "TS", "Time", "epoch"])
def test_the_usual_names_in_any_case(imported, key):
    assert imported(Csv(), f"a,{key}\nb,{MOMENT}000").column("day") == ["2024-03-03"]


def test_the_first_usual_name_wins_unless_one_is_chosen(imported):
    table = "ts,timestamp,Seen\n2001-01-01,2002-02-02,2003-03-03"
    assert imported(Csv(), table).column("day") == ["2002-02-02"]
    assert imported(Csv(time_field="seen"), table).column("day") == ["2003-03-03"]
    with pytest.raises(UsageError, match="'sen' is not one of the fields: ts, timestamp, Seen"):
        imported(Csv(time_field="sen"), table)


def test_a_date_and_a_time_in_two_columns(imported):
    table = "Date,Time\n2024-03-03,10:15:30\n2024-03-03,2024-03-03T10:15:30Z"
    assert imported(Csv(timezone="UTC"), table).column("time") == [MOMENT] * 2
    importer = Csv(time_field="on,at", time_format="%d.%m.%Y %H:%M:%S", timezone="+01:00")
    assert imported(importer, "on,at\n3.3.2024,11:15:30").column("time") == [MOMENT]


def test_a_number_beside_a_date_is_a_time_of_day_only_on_request(imported):
    table = "date,time\n2024-03-03,1250"
    result = imported(Csv(timezone="UTC"), table)
    assert (result.column("minute"), len(result.warnings)) == ([""], 1)
    for importer in (Csv(time_field="date,time"), Csv(time_format="%F %H%M")):
        assert imported(importer, table).column("minute") == ["2024-03-03T12:50+00:00"]


@pytest.mark.parametrize("format", ["", "%F %I:%M:%S %p", "%F %T %p"])
def test_am_and_pm_are_halves_of_the_day_and_no_zones(imported, format):
    clocks = ["12:00:00 AM", "02:00:00 am", "12:00:00 PM", "2:00:00 PM", "14:00:00 PM"]
    timestamps = lines(*(f"2024-03-03 {clock}" for clock in clocks))
    result = imported(JsonLines(time_format=format, timezone="UTC"), timestamps)
    assert (result.column("hour"), result.warnings) == (["00", "02", "12", "14", "14"], {})


def test_a_field_that_names_its_unit_may_be_of_any_size(imported):
    assert imported(JsonLines(), lines(0, -1, 86400.5, key="epoch")).column("time") == [
        0,
        -1,
        86400,
    ]
    assert imported(JsonLines(), lines(86400500, key="epoch_ms")).column("time") == [86400]


def test_no_timestamp_gives_no_time_fields(imported):
    assert "day" not in imported(Csv(), "a,b\n1,c").records[0]


def test_a_timestamp_with_no_zone_is_in_that_of_the_answer(imported):
    timestamps = lines("2024-03-03 19:15:30", "2024-03-03T10:15:30Z")
    result = imported(JsonLines(), timestamps, tz="Asia/Tokyo")
    assert result.values("time", "hour") == [(MOMENT, "19")] * 2
    ((note, count),) = result.warnings.items()
    assert ("--timezone" in note, count) == (True, 1)
    result = imported(JsonLines(timezone="Asia/Tokyo"), timestamps)
    assert (result.values("time", "hour"), result.warnings) == ([(MOMENT, "10")] * 2, {})


def test_a_zones_short_name_needs_the_zone_and_tells_the_repeated_hour(imported):
    timestamps = lines("2024-11-03T01:30:00 EDT", "2024-11-03T01:30:00 EST")
    result = imported(JsonLines(), timestamps)
    assert result.column("time") == ["", ""]
    assert "--timezone" in next(iter(result.warnings))
    result = imported(JsonLines(timezone="America/New_York"), timestamps)
    assert (result.column("hour"), result.warnings) == (["05", "06"], {})
    assert "another zone" in next(
        iter(imported(JsonLines(timezone="Asia/Tokyo"), timestamps).warnings)
    )


def test_the_fields_of_one_request(imported):
    line = '::1 - - [03/Mar/2024:23:15:30 -0100] "GET / HTTP/1.1" 200 1 "-" "-"'
    assert imported(ApacheCombined(), [line]).values(*CALENDAR) == [
        ("2024-03-04", "00", "2024-03-04T00:15+00:00", "2024-03-04", "2024-03", "Mon")
    ]
    assert imported(ApacheCombined(), [line], tz="-03:30").values(*CALENDAR) == [
        ("2024-03-03", "20", "2024-03-03T20:45-03:30", "2024-02-26", "2024-03", "Sun")
    ]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("Europe/Paris", "2024-10-27T01:00"),
        ("America/Los_Angeles", "2024-03-10T10:00"),
        ("Australia/Lord_Howe", "2024-04-06T15:00"),
        ("America/St_Johns", "2006-10-29T02:31"),
        ("Asia/Kathmandu", "2023-12-31T18:15"),
    ],
)
def test_zones_agree_with_datetime_around_their_changes(imported, name, change):
    zone, draw = ZoneInfo(name), random.Random(name)
    middle = int(datetime.fromisoformat(f"{change}+00:00").timestamp())
    seconds = [middle - 1, middle, *(middle + draw.randint(-7200, 7200) for _ in range(200))]
    moments = [datetime.fromtimestamp(second, zone) for second in seconds]
    assert imported(JsonLines(), lines(*seconds), tz=name).values(*CALENDAR) == [
        (
            *f"{moment:%F %H}".split(),
            moment.isoformat(timespec="minutes"),
            f"{moment - timedelta(moment.weekday()):%F}",
            *f"{moment:%Y-%m %a}".split(),
        )
        for moment in moments
    ]
    local = imported(JsonLines(timezone=name), lines(*(f"{m:%F %T}" for m in moments)))
    assert local.column("time") == [moment.replace(fold=0).timestamp() for moment in moments]


@pytest.mark.parametrize(
    "format",
    [
        "%F %T%z",
        "%-d/%-m/%y %-I:%M:%S %p %z",
        "%a, %e %B %Y %k:%M:%S.%f %z",
        "%_d %^b %EY %OH%M%S %z",
        "%Y%m%d%H%M%S%z",
        "%Y-%j %X %%%z",
        "%c %z",
    ],
)
def test_what_strftime_writes_is_read_back(format):
    draw, reader = random.Random(format), StampFormat(format)
    for _ in range(100):
        zone = timezone(timedelta(minutes=draw.randrange(-720, 840, 15)))
        moment = datetime.fromtimestamp(draw.randrange(10**9, 3 * 10**9), zone)
        timestamp = moment.strftime(format)
        assert Regex(f"^(?P<all>{reader.shape})$").parse(timestamp) == [timestamp]
        assert reader.seconds(timestamp) == moment.timestamp()


def test_a_time_format_that_does_not_fit_is_named(imported):
    result = imported(JsonLines(time_format="%d/%m/%Y"), lines("13/03/2024", "03/13/2024"))
    assert result.column("day") == ["2024-03-13", ""]
    assert any("--time-format '%d/%m/%Y'" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("format", "message"),
    [("%F %Q", "cannot read %Q"), ("%b %d %T", "needs a year"), ("%F %I:%M", "%p with %I")],
)
def test_bad_time_formats(imported, format, message):
    with pytest.raises(UsageError, match=message):
        imported(JsonLines(time_format=format), lines("x"))


def test_a_damaged_timestamp_is_read_or_refused_and_the_quick_way_agrees():
    plain = record_time(["a"], lambda timestamp: stamp_seconds(timestamp)).function
    quick = record_time(["a"], stamp_seconds).function
    draw = random.Random(1)
    good = ["2024-03-03T10:15:30.5+01:00", "03/Mar/2024:10:15:30 +0000", "1.7094609e9"]
    good += ["2024-03-03 10:15:30,5", "[03/Mar/2024:10:15:30.25]", "20240303T1015+01:30"]
    read = 0
    for _ in range(5000):
        timestamp, at = draw.choice(good), draw.randrange(27)
        timestamp = (
            timestamp[:at]
            + draw.choice(["", *"09-+:./ TZ²["])
            + timestamp[at + draw.randrange(3) :]
        )
        assert quick(timestamp, "+05:45") == plain(timestamp, "+05:45")
        read += isinstance(plain(timestamp, "UTC"), int)
    assert 100 < read < 3000
