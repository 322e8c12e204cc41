import pytest

from mr_importers import W3C
from mrcore import WrongFormat
from mrcore.model.importer import Format


def test_columns_follow_each_fields_line(imported, data):
    result = imported(W3C(), data / "iis.log")
    assert result.values("ip", "status", "result_size", "ua", "request", "duration") == [
        ("192.0.2.10", "200", "", "Demo/1.0+(X11)", "GET /docs/a.html?q=1", "0.015"),
        ("2001:db8::1f", "302", "", '"Slate+10', "POST /login", "1.250"),
        ("192.0.2.11", "404", "512", "", "GET /b.html HTTP/1.1", ""),
    ]
    assert result.lines == {"read": 3, "skipped": 8}
    assert not result.notes


def test_cloudfront(imported, data):
    result = imported(W3C(), data / "iis.log", data / "cloudfront.log")
    assert result.values("host", "x_edge_result_type", "protocol", "duration", "user_id")[3:] == [
        ("www.example.com", "Hit", "HTTP/1.1", "0.015", ""),
        ("www.example.com", "Error", "HTTP/2.0", "1.250", ""),
    ]


def test_quoted_strings_and_wrong_widths(imported):
    lines = ["a 1", "#Fields: cs(User-Agent) sc-status", '"A ""b"" c" 200 ', "A b 200", "A"]
    result = imported(W3C(), lines)
    assert result.rows == [('A "b" c', "200")]
    assert result.rejects == [
        "no #Fields line comes before the data",
        "the line has 3 fields, but #Fields names 2",
        "the line has 1 fields, but #Fields names 2",
    ]


def test_a_column_unknown_to_the_dataset_is_noted():
    importer = Format.of(W3C()).build(("ip",))
    assert list(importer.read(iter(["#Fields: sc-status c-ip", "200 a"]))) == [None, ["a"]]
    (note,) = importer.notes
    assert "'status'" in note


def test_a_file_is_not_taken_for_one_long_directive(imported):
    with pytest.raises(WrongFormat, match="CR alone"):
        imported(W3C(), "#Version: 1.0\r#Fields: c-ip\ra")


def test_a_file_with_no_fields_line(imported):
    with pytest.raises(WrongFormat, match=r"#Fields.*--fields") as refusal:
        imported(W3C(), ["a b"])
    assert refusal.value.lines == ["a b"]
    assert imported(W3C(), []).names == ()


@pytest.mark.parametrize(
    "row",
    [
        "2024-03-03   10:00:00   a   200",
        "  2024-03-03 10:00:00 a 200  ",
        "2024-03-03\t\t10:00:00\ta\t200\t",
        "2024-03-03 \t10:00:00\t a\t200",
        "2024-03-03 10:00:00\ta\t200",
        '"2024-03-03"  "10:00:00"   "a" 200',
    ],
)
def test_columns_that_were_lined_up(imported, row):
    result = imported(W3C(), ["#Fields: date  time\tc-ip sc-status", row])
    assert result.rows == [("2024-03-03", "10:00:00", "a", "200")]


@pytest.mark.parametrize(
    ("columns", "row", "path", "query"),
    [
        ("cs-uri cs-uri-query", "example.com/shop/a b=1", "/shop/a", "b=1"),
        ("cs-uri cs-uri-query", "example.com:8080/shop/a?c=2 -", "/shop/a", "c=2"),
        ("cs-uri", "[2001:db8::1]:80/shop/", "/shop/", ""),
        ("cs-uri-stem cs-uri-query", "http://example.com/shop/a -", "/shop/a", ""),
        ("cs-uri-stem cs-uri-query", "192.0.2.1/shop/a b", "/shop/a", "b"),
    ],
)
def test_a_host_in_the_uri(imported, columns, row, path, query):
    result = imported(W3C(), [f"#Fields: {columns}", row])
    assert result.values("path", "query", "section") == [(path, query, "shop")]


@pytest.mark.parametrize("time", ["10:15", "10:15:00", "10:15:00.250"])
def test_times_are_in_utc_unless_the_option_says_otherwise(imported, time):
    lines = ["#Fields: date time", f"2024-03-03 {time}"]
    assert imported(W3C(), lines).column("time") == [1709460900]
    assert imported(W3C(timezone="+01:00"), lines).column("hour") == ["09"]


def test_a_date_in_a_local_format(imported):
    lines = ["#Fields: date time", "04.03.2024 10:15:00"]
    assert imported(W3C(time_format="%d.%m.%Y %T"), lines).column("day") == ["2024-03-04"]


@pytest.mark.parametrize(
    "directive",
    ["#Date: 2024-03-03 23:00:00", "#Date: 03-Mar-2024 23:00:00", "#Start-Date: 2024-03-03"],
)
def test_the_date_comes_from_the_directive(imported, directive):
    times = ["23:59:58", "00:00:01", "23:59:59", "00:00:02", "22:30", "01:00:00"]
    lines = [directive, "#Fields: time", *times, "#Date: 2024-05-01 00:00:00", "23:45:00"]
    lines += ["#Fields: date time", "2024-06-01 10:00:00"]
    days = [day[5:] for day in imported(W3C(), lines).column("day")]
    assert days == ["03-03", "03-04", "03-03", "03-04", "03-04", "03-05", "05-01", "06-01"]


@pytest.mark.parametrize(
    ("software", "unit", "logged", "duration"),
    [
        ("Microsoft Internet Information Services 10.0", "", "2", "0.002"),
        ("Microsoft HTTP API 2.0", "", "2", "0.002"),
        ("", "", "2", "0.002"),
        ("", "", "0.250", "0.250"),
        ("Netscaler Web Logging(NSWL)", "", "2", "2"),
        ("Netscaler Web Logging(NSWL)", "us", "2", "0.000002"),
        ("", "s", "2", "2"),
        ("", "s", "-", ""),
    ],
)
def test_the_unit_of_time_taken(imported, software, unit, logged, duration):
    lines = [f"#Software: {software}"] * bool(software) + ["#Fields: time-taken", logged]
    assert imported(W3C(duration_unit=unit), lines).column("duration") == [duration]


def test_a_dataset_keeps_what_the_directives_said(mr, tmp_path):
    for name, software in [("a.log", "Microsoft IIS"), ("b.log", "Demo Proxy")]:
        header = f"#Software: {software}\n#Date: 2024-03-03 10:00:00\n#Fields: time time-taken\n"
        (tmp_path / name).write_text(f"{header}10:00:00 2\n")
    mr("import", "w3c", tmp_path / "a.log", tmp_path / "b.log", "-o", tmp_path / "logs")
    result = mr("summarize", "-i", tmp_path / "logs", "--by", "day", "Sum('duration')")
    assert result.stdout == "2024-03-03\t2.002\n"
    assert "w3c(duration_unit=" in result.stderr


@pytest.mark.parametrize(
    "fields",
    ["date,time,c-ip", "#Fields: date time c-ip", ["date", "time", "C-IP"], "date, time, ip"],
)
def test_the_option_names_columns_until_a_fields_line_does(imported, fields):
    lines = ["2024-03-03\t10:00:00\ta", "#Fields: c-ip date time", "b 2024-03-04 10:00:00"]
    result = imported(W3C(fields), lines)
    assert result.values("ip", "day") == [("a", "2024-03-03"), ("b", "2024-03-04")]


def test_a_dataset_with_no_place_for_the_unit_says_so():
    importer = Format.of(W3C()).build(("time_taken",))
    list(importer.read(iter(["#Software: Demo Proxy", "#Fields: time-taken", "2"])))
    (note,) = importer.notes
    assert "milliseconds" in note
