"""The range of a batch's times, where a time depends on several columns, as syslog's does."""

from datetime import datetime, timezone

import pytest

from mrcore.model.timestamps import TimestampParser, time_range


def seconds(year, clock, offset):
    moment = datetime.fromisoformat(f"{year}-01-01 {clock}").replace(tzinfo=timezone.utc)
    return int(moment.timestamp()) - int(offset)


@pytest.mark.parametrize("clocks", [["10:00:00", "10:59:59"], ["10:00:00", "10:59:59.000"]])
def test_every_column_counts_towards_the_range(clocks):
    columns = [["2023", "2024"], clocks, ["3600", "0"]]
    wanted = seconds(2023, "10:00:00", 3600), seconds(2024, "10:59:59", 0)
    assert time_range([TimestampParser(seconds)], columns) == wanted
