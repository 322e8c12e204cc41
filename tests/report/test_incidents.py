"""What a reader learns of when something happened: short ranges, silences and odd dates."""

import json
import re
import time
from pathlib import Path

from support import EXAMPLES, write

MARCH = 1_709_251_200


def log(*records):
    return write("log", "".join(json.dumps({"ip": "a", **record}) + "\n" for record in records))


def page():
    return " ".join(re.sub(r"<[^>]*>", "", Path("report.html").read_text("utf-8")).split())


def test_an_incident_is_placed_to_the_minute(report):
    figures = report(EXAMPLES / "ingress.log", "--tz", "America/New_York")
    lines = (EXAMPLES / "ingress.log").read_text().splitlines()
    failed = filter(None, (re.search(r':(\d\d):(\d\d):\d\d .*HTTP/\S+" 5', x) for x in lines))
    errors = sorted(f"{int(match[1]) - 5}:{match[2]}" for match in failed)
    minutes = figures["minutes"]["series"]
    assert sum(point["requests"] for point in minutes) == len(lines)
    assert [p["period"][11:16] for p in minutes for _ in range(p["server_errors"])] == errors
    rows = figures["tables"]["failing"]["rows"]
    assert min(row["first_error"] for row in rows)[11:16] == errors[0]
    assert max(row["last_error"] for row in rows)[11:16] == errors[-1]
    assert re.search(r"No requests: [^.]*14:30 to 14:39", page())
    assert "First and last 5xx: 5 Mar, 14:20 to" in page()


def test_the_last_week_is_charted_to_its_end(report):
    now = int(time.time())
    figures = report(log(*({"ts": now - days * 86400} for days in (3, 4, 5))), "--since", "7d")
    assert [day["requests"] for day in figures["days"]] == [0, 0, 1, 1, 1, 0, 0, 0]
    assert "Requests per day" in page()
    assert "Requests per hour" in page()


def test_a_range_with_no_requests_has_dates(report):
    report(log({"ts": MARCH}), "--since", "2d", "--tz", "Asia/Tokyo")
    assert re.search(r"\d{4}, \d\d:\d\d to .* \(Asia/Tokyo\) Made on ", page())


def test_a_rare_failing_route_has_response_times(report):
    busy = [{"path": "/busy", "status": 200, "duration": 0.1}] * 5
    figures = report(log(*busy, {"path": "/pay", "status": 500, "duration": 9}), "--top", 1)
    assert figures["tables"]["failing"]["rows"][0]["p95"] == 9


def test_a_site_that_embeds_some_images_stays_a_referrer(report):
    sites = ["example.com"] * 8 + ["images.example.net"] * 2
    figures = report(log(*({"path": "/a.png", "referer": f"https://{s}/"} for s in sites)))
    assert figures["own_sites"] == ["example.com"]
    assert "name the site with --site" in page()
    assert report(log({"path": "/a.png", "referer": "https://google.de/"}))["own_sites"] == []


def test_the_wording_follows_a_filter_on_bots(report):
    report(EXAMPLES / "sample.log", "--where", "bot=false")
    assert not re.search("from bots|bots included|Crawlers", page())


def test_paths_are_decoded_and_have_no_session_id(report):
    paths = ["/caf%C3%A9", r"/caf\xc3\xa9", "/café;jsessionid=A1", "/a%2Fb%FF%0A", "/%3Cb%3E"]
    rows = report(log(*({"path": path} for path in paths)))["tables"]["pages"]["rows"]
    assert {row["name"]: row["requests"] for row in rows} == {
        "/café": 3,
        "/a%2Fb%FF%0A": 1,
        "/<b>": 1,
    }
    assert "/&lt;b&gt;" in page()


def test_an_axis_of_two_days_has_dates(report):
    report(log({"ts": MARCH + 3600}, {"ts": MARCH + 47 * 3600}))
    assert "12:00 1 Mar 00:00 2 Mar 12:00" in page()


def test_the_repeated_hour_has_its_offsets(report):
    times = ["2024-10-26T10:00:00Z", "2024-10-27T05:00:00Z"]
    report(log(*({"ts": at} for at in times)), "--tz", "Europe/Paris")
    assert "02:00 (+02:00)" in page()
    assert "02:00 (+01:00)" in page()


def test_a_line_dated_1970_is_a_note(report):
    times = ["1970-01-01T00:00:00Z", *(f"2024-03-{day}T00:00:00Z" for day in range(10, 30))]
    figures = report(log(*({"ts": at} for at in times)))
    assert (figures["totals"]["requests"], len(figures["series"])) == (21, 20)
    assert "over a year from the rest (1970-01)" in page()
