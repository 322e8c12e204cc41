"""The range of a batch's times, where a time depends on several columns, as syslog's does."""

from datetime import datetime, timezone

from mrcore.model.timestamps import TimestampParser, time_range


def seconds(year, timestamp, offset):
    moment = datetime.fromisoformat(f"{year}-{timestamp}").replace(tzinfo=timezone.utc)
    return int(moment.timestamp()) - int(offset)


def test_every_column_counts_towards_a_range_of_whole_hours():
    columns = [["2023", "2024"], ["01-01 10:20:00", "01-01 10:30:00"], ["3600", "0"]]
    wanted = seconds(2023, "01-01 10:00:00", 3600), seconds(2024, "01-01 10:59:59", 0)
    # Hours are used only where the other columns repeat.
    assert time_range([TimestampParser(seconds)], [each * 4 for each in columns]) == wanted
