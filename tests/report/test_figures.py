"""The report's figures against DuckDB, and their independence of how the job is run."""

import json
import os
import random
import venv
import weakref
from collections import Counter
from pathlib import Path

import pytest

from mr_report import job
from mr_report.counting import FIELDS, _sizes
from mr_report.packing import PACKED
from mrcore import Job
from support import log_line, mr, write

ZONE = "America/New_York"
LOCAL = f"strftime(timezone('{ZONE}', to_timestamp(\"at\")), '%Y-%m-%dT%H')"
IS_PAGE = "not asset and (status // 100 = 2 or status = 304)"
TRAFFIC = """
    count(*) as requests, count(distinct ip) as visitors, coalesce(sum(size), 0) as bytes,
    count(*) filter (status // 100 = 4) as client_errors,
    count(*) filter (status // 100 = 5) as server_errors
"""
# Each table's names, which requests it counts, and its other columns.
TABLES = {
    "pages": ("path", IS_PAGE, ""),
    "missing": ("path", "status = 404", ""),
    "referrers": ("site", "site != 'example.com'", ""),
    "browsers": ("browser", "device != 'bot'", ""),
    "systems": ("os", "device != 'bot'", ""),
    "bots": ("browser", "device = 'bot'", ""),
    "devices": ("device", "device is not null", ""),
    "countries": ("country", "country is not null", ""),
    "statuses": ("status::text", "true", ""),
    "clients": ("ip", "true", ", coalesce(sum(size), 0) as bytes"),
    "failing": ("route", "true", ", count(*) filter (status >= 500) as errors"),
    "latency": ("route", "not asset", ", list(micros order by micros) as micros"),
}


def query(site, sql):
    found = site.database.execute(sql)
    names = [column[0] for column in found.description]
    return [dict(zip(names, row, strict=True)) for row in found.fetchall()]


def check_percentiles(found, micros):
    for percent in (50, 95, 99):
        name, exact = f"p{percent}", micros[-(-percent * len(micros) // 100) - 1] / 10**6
        is_estimate = name in found["estimates"]
        assert found[name] == (pytest.approx(exact, rel=0.005) if is_estimate else exact)


def check_view(site, view, where):
    (totals,) = query(
        site,
        f"""select {TRAFFIC}, count(*) filter ({IS_PAGE}) as pages,
        count(*) filter (device = 'bot') as bots, list(micros order by micros) as latency
        from requests where {where}""",
    )
    check_percentiles(view["totals"]["latency"], totals["latency"])
    assert view["totals"] | {"latency": None} == totals | {"latency": None}

    width = {"month": 7, "day": 10, "hour": 13}[view["step"]]
    series = f"select {LOCAL}[:{width}] as period, {TRAFFIC} from requests where {where}"
    busy = [p | {"period": p["period"][:width]} for p in view["series"] if p["requests"]]
    assert busy == query(site, f"{series} group by 1 order by 1")

    assert view["tables"].keys() == TABLES.keys()
    for key, (name, counted, more) in TABLES.items():
        order = "having errors > 0 order by errors" if key == "failing" else "order by requests"
        rows = query(
            site,
            f"""select {name} as name, count(*) as requests {more} from requests
            where {where} and {counted} group by 1 {order} desc, name""",
        )
        table = view["tables"][key]
        if key != "referrers":
            assert table["distinct"] == len(rows), key
            assert table["requests"] == sum(row["requests"] for row in rows), key
        for found, row in zip(table["rows"], rows[:10], strict=True):
            if key == "latency":
                check_percentiles(found, row.pop("micros"))
                assert found["estimates"] == [] or found["name"] == "/orders/:id"
            assert {name: found[name] for name in row} == row, key


def test_the_whole_range_and_each_month(site, site_report):
    figures = site_report.figures
    assert list(figures["months"]) == ["2024-01", "2024-02", "2024-03", "2024-04"]
    assert (figures["own_sites"], figures["left_out"]) == (["example.com"], {})
    check_view(site, figures, "true")
    for month, view in figures["months"].items():
        check_view(site, view, f"{LOCAL}[:7] = '{month}'")
    assert [len(view["series"]) for view in figures["months"].values()] == [12, 29, 31, 9]


def test_a_week_goes_by_the_hour_and_keeps_its_empty_ones(site, report):
    week = ["--since", "2024-03-07", "--until", "2024-03-14", "--where", "ip not in 203.0.113.0/24"]
    figures = report(*site.arguments, "--tz", ZONE, *week)
    where = f"{LOCAL} between '2024-03-07' and '2024-03-14' and country is not null"
    check_view(site, figures, where)
    hours = [point["period"] for point in figures["series"]]
    assert hours[hours.index("2024-03-10T01:00-05:00") + 1] == "2024-03-10T03:00-04:00"
    assert sum(hour.startswith("2024-03-11") for hour in hours) == 24


def test_workers_and_memory_change_nothing(site, site_report, report, monkeypatch):
    monkeypatch.setenv("MR_TZ", ZONE)
    monkeypatch.setattr(job, "COUNTING_SHARE", 0)
    assert report(*site.arguments) == site_report.figures
    assert Path("report.html").read_bytes() == site_report.page


@pytest.mark.hadoop
def test_hadoop_gives_the_same_page(site, site_report, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", os.environ["MR_TEST_LOCAL_CONF_DIR"])
    venv.create("bare", symlinks=True)
    engine = ["--engine", "hadoop", "--python", os.path.abspath("bare/bin/python")]
    mr("report", *site.arguments, "--tz", ZONE, *engine, "-o", "hadoop.json")
    assert json.loads(Path("hadoop.json").read_bytes()) == site_report.figures


class OneByOne(job.Report):
    """An override of `process` drops the batch method."""

    def process(self, input, output):
        self.increment("single")
        return super().process(input, output)


def test_batches_and_single_records_give_the_same_rows(site):
    def rows(mapper):
        counted = Job(mapper=mapper, indir=site.logs[0], format=site.arguments[4])
        result = counted.run(debug=True, geoip=site.arguments[6])
        assert result.counters.get("single", 0) == (1334 if type(mapper) is OneByOne else 0)
        return Counter(map(tuple, result))

    assert rows(OneByOne(ZONE)) == rows(job.Report(ZONE))


def test_a_name_that_needs_escaping_loses_no_earlier_counts(report, monkeypatch):
    monkeypatch.setattr(job, "COUNTING_SHARE", 10_000 / (512 << 20))
    lines = "".join(log_line(f"/{number}") for number in range(50))
    write("a.log", log_line())
    write("b.log", lines.replace("demo/1.0", r"Some\tThing/1 CFNetwork/1.0 Darwin/20"))
    assert report("a.log", "b.log")["tables"]["browsers"]["rows"] == [
        {"name": r"Some\tThing", "requests": 50},
        {"name": "Other", "requests": 1},
    ]


def test_a_mapper_holds_little_though_every_value_differs():
    mapper = job.Report("UTC")
    mapper.task_memory = lambda: 4 << 20
    mapper.begin()
    for batch in range(20):
        columns = dict.fromkeys(FIELDS[7:], [""] * 100)
        columns["ip"] = columns["path"] = [f"{batch}.{n}" + "x" * 2000 for n in range(100)]
        mapper.process_columns(columns)
        month = mapper.counts.months[""]
        assert len("".join([*month.clients[""], *month.targets])) <= 1 << 20
        assert month.targets or not mapper.counts.size


def test_counts_are_freed_once_they_have_gone_out():
    mapper = job.Report("UTC")
    mapper.begin()
    mapper.counts.add({"_time": ["1709251200"], "ip": ["192.0.2.1"]})
    counts = weakref.ref(mapper.counts)
    assert list(mapper.end())
    assert counts() is None


@pytest.mark.parametrize("share", [0, 0.25])
def test_packed_fields_give_the_same_tables(monkeypatch, share):
    monkeypatch.setattr(job, "COUNTING_SHARE", share)
    paths = ["/a", "/a\0\1b", "/a\0\2b", "/a\tb", "/7/x.css", "/\0", "/\ufdd0"]
    chance = random.Random(0)
    picked = [chance.choice(paths[: 1 + number // 40]) for number in range(600)]
    write("a.log", "".join(map(log_line, picked)))

    def summaries(derived):
        stage = {"mapper": job.Report("UTC"), "reducer": job.Summarize(10), "derived": derived}
        return Job(**stage, indir="a.log", format="apache-combined").run(debug=True, memory="256K")

    packed = summaries(PACKED).records
    assert packed == summaries(()).records
    pages = [json.loads(text)[3] for *key, text in packed if key == ["pages", ""]]
    wanted = Counter(path.replace("\t", r"\t") for path in picked if not path.endswith(".css"))
    assert {name: requests for shard in pages for name, requests, _ in shard} == wanted


@pytest.mark.parametrize(
    ("text", "size"),
    [
        *[("12", 12), ("-", 0), ("", 0), ("007", 7), ("1e3", 1000), (str(2**64 - 1), 2**64 - 1)],
        *[("1,2", None), (",", None), ("1,-", None), ("-1", None), ("5-", None), ("1.5", None)],
        (str(2**64), None),
    ],
)
def test_sizes(text, size):
    assert _sizes(["-", "-", text, "", "3"]) == ([0, 0, size or 0, 0, 3], int(size is None))


@pytest.mark.parametrize(
    ("let", "table"), [("path='/x'", "pages"), ("browser='/x'", "browsers"), ("os='/x'", "systems")]
)
def test_let_replaces_a_packed_field(report, let, table):
    write("a.log", log_line("/a").replace("demo/1.0", "Mozilla/5.0 (X11; Linux) Firefox/120.0") * 3)
    rows = report("a.log", "--let", let)["tables"][table]["rows"]
    assert [(row["name"], row["requests"]) for row in rows] == [("/x", 3)]


def test_let_supplies_what_a_packed_field_comes_from(report):
    write("a.csv", "status,line\n" + "200,GET /x HTTP/1.1\n" * 3)
    rows = report("a.csv", "--let", "request=line")["tables"]["pages"]["rows"]
    assert [(row["name"], row["requests"]) for row in rows] == [("/x", 3)]
