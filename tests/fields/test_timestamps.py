"""The one timestamp parser, fractions of a second, and dates that need no option."""

import json
import os
import random
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from click.testing import CliRunner

from mr_fields import record_time, timestamp_seconds
from mr_predefined import PickMap
from mrcore import Job, Noted, UsageError
from mrcore.cli.app import cli
from mrcore.model.timestamps import TimestampParser, time_range
from mrcore.run.time_bounds import exact_moment
from support import SAMPLE_LOG, rows_of, write

MOMENT = 1709460930


def run(records, *fields, format="jsonl", **settings):
    path = write("log", "".join(json.dumps(record) + "\n" for record in records))
    return Job(mapper=PickMap(*fields), format=format).run(indir=path, debug=True, **settings)


def column(result):
    return [row[0] for row in rows_of(result)]


def parser_in(zone):
    function = record_time(["a"], timestamp_seconds, zone).function
    return TimestampParser(lambda text: function(text, "UTC"))


@pytest.mark.parametrize("zone", ["", "Europe/Paris", "Australia/Lord_Howe", "Pacific/Chatham"])
@pytest.mark.parametrize(
    "layout", ["%FT%T.%f+01:00", "%d/%b/%Y:%T -0330", "%F %T,5", "%d.%m.%Y %I:%M:%S %p", "%c"]
)
def test_every_form_of_the_parser_agrees_with_its_reference(zone, layout):
    chance, parser = random.Random(zone + layout), parser_in(zone)
    nights = [datetime(2024, *day) for day in [(3, 31), (4, 7), (9, 29), (10, 6), (10, 27)]]
    for _ in range(60):
        start = chance.choice(nights) + timedelta(hours=chance.randrange(5))
        moments = [start + timedelta(seconds=chance.uniform(0, 3600)) for _ in range(12)]
        texts = [moment.strftime(layout) for moment in moments]
        if chance.random() < 0.4:
            row, at = chance.randrange(12), chance.randrange(len(texts[0]))
            damage = chance.choice(["", *"069+:., Zé"])
            texts[row] = texts[row][:at] + damage + texts[row][at + 1 :]
        expected = list(map(parser.reference, texts))
        assert parser.parse_columns(texts) == list(map(parser.parse, texts)) == expected
        times = [each.value if isinstance(each, Noted) else each for each in expected]
        found = time_range([parser], [texts])
        if "" in times:
            assert found is None
        else:
            assert min(times) - 3600 < found[0] <= min(times)
            assert max(times) <= found[1] < max(times) + 3600


def test_the_reference_is_asked_three_times_for_an_hour():
    asked = []
    parser = TimestampParser(
        lambda *texts: asked.append(texts) or timestamp_seconds(" ".join(texts))
    )
    clocks = [f"10:{minute:02}:30Z" for minute in range(60)]
    assert parser.parse_columns(["2024-03-03"] * 60, clocks)[15] == MOMENT
    assert (parser.parse("2024-03-03", "10:15:30Z"), len(asked)) == (MOMENT, 3)


@pytest.mark.parametrize(
    ("record", "format"),
    [
        ({"ts": "2024-03-03T10:15:30.25Z"}, "jsonl"),
        ({"ts": "2024-03-03 11:15:30,250000999+01:00"}, "jsonl"),
        ({"ts": "20240303T101530.25Z"}, "jsonl"),
        ({"ts": "03/Mar/2024:10:15:30.250 +0000"}, "jsonl"),
        ({"ts": MOMENT + 0.25}, "jsonl"),
        ({"ts": MOMENT * 1000 + 250}, "jsonl"),
        ({"ts": "1.70946093025e+09"}, "jsonl"),
        ({"epoch_us": MOMENT * 10**6 + 250_000}, "jsonl"),
        ({"_time": "2024-03-03T10:15:30.250+00:00"}, "jsonl"),
        ({"date": "2024-03-03", "time": "10:15:30.25"}, "jsonl"),
        ({"ts": "03032024 10:15:30:250"}, 'jsonl(time_format="%d%m%Y %T:%f")'),
    ],
)
def test_instant_keeps_the_fraction_and_time_drops_it(record, format):
    time = "_time" if "time" in record else "time"
    result = run([record], "instant", time, format=format)
    assert rows_of(result) == [("2024-03-03T10:15:30.250000+00:00", str(MOMENT))]


def test_instant_is_in_the_zone_of_the_answer_and_empty_with_no_time():
    result = run([{"epoch": -1.25}, {"epoch": MOMENT}, {"epoch": "-"}], "instant", tz="+05:30")
    assert column(result) == [
        "1970-01-01T05:29:58.750000+05:30",
        "2024-03-03T15:45:30.000000+05:30",
        "",
    ]


@pytest.mark.parametrize("stored", [False, True])
def test_a_range_uses_the_whole_precision(stored):
    fractions = ["58.9", "59.2", "59.5", "59.500000001", "59.9"]
    lines = [json.dumps({"ts": f"2024-03-03T10:59:{each}Z", "n": each}) for each in fractions]
    source, format = write("log", "\n".join(lines)), "jsonl"
    if stored:
        import_into("dataset", "jsonl", source)
        source, format = "dataset", None

    def kept(**bounds):
        job = Job(mapper=PickMap("n"), format=format)
        return column(job.run(indir=source, debug=True, **bounds))

    assert kept(since="2024-03-03 10:59:59.5") == fractions[2:]
    assert kept(until="2024-03-03 10:59:59.500000001") == fractions[:3]
    assert kept(since="1709463599.1", until="2024-03-03T10:59:59,3Z") == ["59.2"]


def import_into(directory, *arguments):
    done = CliRunner().invoke(cli, ["import", *map(str, arguments), "-o", directory])
    assert done.exit_code == 0, done.output


def test_now_a_time_of_day_and_the_epoch_are_moments():
    assert exact_moment("now", now=MOMENT) == exact_moment(MOMENT) == MOMENT
    tokyo = datetime(2024, 3, 3, 14, 5, tzinfo=ZoneInfo("Asia/Tokyo"))
    assert exact_moment("14:05", "Asia/Tokyo", MOMENT) == tokyo.timestamp()
    for text in ("", "20240303", "14:05:61"):
        with pytest.raises(UsageError, match="cannot read the time"):
            exact_moment(text)


@pytest.mark.parametrize(
    "date",
    [
        *("01.02.2024", "1.2.2024 10:15", "1 Feb 2024", "01-FEB-2024 10:15:30", "1 February 2024"),
        *("Feb 1, 2024 2:15 PM", "Thu, 01 Feb 2024 10:15:30 GMT", "Thu Feb  1 10:15:30 UTC 2024"),
    ],
)
def test_dates_that_are_not_ambiguous_are_read(date):
    assert column(run([{"ts": date}], "day")) == ["2024-02-01"]


@pytest.mark.parametrize("date", ["03/04/2024", "31/01/2024 10:15:30", "03-04-2024", "3/4/24"])
def test_a_day_and_month_that_could_be_swapped_are_never_guessed(date):
    result = run([{"ts": date}], "day")
    assert column(result) == [""]
    assert "its day or its month first" in " ".join(result.warnings())


@pytest.mark.parametrize(
    "record",
    [
        {"time": 150000000, "ts": "2024-03-03T10:15:30Z"},
        {"time": 150000000, "ts": MOMENT},
        {"time": "12ms", "epoch_ms": MOMENT * 1000},
        {"time": "2024-03-03T10:15:30Z", "ts": 150000000},
        {"time": MOMENT, "ts": "a"},
        {"date": "2024-03-03", "time": 0.25, "ts": MOMENT},
    ],
)
def test_a_duration_called_time_is_not_the_time(record):
    assert column(run([record], "_time")) == [str(MOMENT)]


def test_a_time_format_with_no_year_goes_by_the_files_date_which_a_dataset_keeps():
    path = write("log", "Dec 31 23:00:00 a\nJan 01 01:00:00 b\nFeb 29 01:00:00 c\n")
    changed = datetime(2023, 1, 2, tzinfo=timezone.utc).timestamp()
    os.utime(path, (changed, changed))
    pattern, time_format = r"(?P<ts>.{15}) (?P<m>.)", "%b %d %T"
    days = ["2022-12-31", "2023-01-01", "2020-02-29"]
    job = Job(mapper=PickMap("day"))
    result = job.run(indir=path, format=f"regex({pattern!r}, {time_format=})", debug=True)
    assert (column(result), "file's date" in " ".join(result.warnings())) == (days, True)
    import_into("dataset", "regex", path, "--pattern", pattern, "--time-format", time_format)
    os.remove(path)
    assert column(job.run(indir="dataset", debug=True)) == days


def test_a_log_with_no_duration_says_what_the_server_must_log():
    with pytest.raises(UsageError, match=r"log_format has \$request_time"):
        Job(mapper=PickMap("duration"), format="nginx").run(indir=SAMPLE_LOG)


def test_an_agent_that_cloudfront_encoded_twice():
    agent = "Mozilla/5.0 (X11; Linux x86_64; rv:123.0) Gecko/20100101 Firefox/123.0"
    records = [{"ua": agent.replace(" ", space)} for space in (" ", "%20", "%2520")]
    assert rows_of(run(records, "browser", "os")) == [("Firefox", "Linux")] * 3
