import pytest

from support import SAMPLE_LOG, log_line, write


def test_fields_of_a_raw_log_sorted_by_a_derived_one(table):
    path = write(
        "in", log_line("/b/x", size=1) + log_line("/c/x", size=9) + log_line("/a/x", size=2)
    )
    options = ["--fields", "result_size, path", "--fields", "hour", "--where", "result_size<5"]
    found = table("show", path, *options, "--sort", "section", "--as", "tsv")
    assert found == [["2", "/a/x", "10"], ["1", "/b/x", "10"]]


@pytest.mark.parametrize(
    ("format", "ordered"),
    [
        ("csv", ["01/Feb/2024:03:00:00 +0500", "31/Jan/2024:23:00:00 +0000"]),
        ("csv", ["2024-11-03T01:30-04:00", "2024-11-03T01:10-05:00", "later", "-"]),
        ("csv", ["2024-03-01T10:00:00Z", "2024-03-01T10:00:00.25Z", "2024-03-01T10:00:00.3Z"]),
        ('csv(time_format="%d %b %Y")', ["9 Jan 2024", "10 Jan 2024", "1 Feb 2024", "later"]),
    ],
)  # fmt: skip
def test_timestamps_sort_by_time(table, format, ordered):
    path = write("in", "time,n\n" + "".join(f"{timestamp},1\n" for timestamp in reversed(ordered)))
    found = table("show", path, "--format", format, "--sort", "time", "--as", "tsv")
    assert [timestamp for timestamp, _ in found] == ordered


def test_syslogs_timestamps_sort_across_new_year(table):
    path = write("in", "Dec 31 23:59:59 h p: old\nJan  1 00:00:00 h p: new\n")
    options = ["--format", "syslog(year=2023)", "--fields", "message", "--as", "tsv"]
    assert table("show", path, *options, "--sort", "timestamp", "--reverse") == [["new"], ["old"]]


def test_a_condition_that_nothing_met_is_questioned(ask):
    done = ask("show", write("in", log_line()), "--where", "status=5xx", "--as", "tsv")
    assert done.stdout == ""
    assert "status=5xx" in done.stderr


def test_an_unknown_field_is_refused_before_any_output(ask):
    done = ask("show", write("in", log_line()), "--fields", "ip,pth", "--as", "csv", status=2)
    assert "Did you mean 'path'?" in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("options", "days"),
    [([], "1234"), (["--sort", "day", "--reverse"], "4321"), (["--sort", "n"], "14")],
)
def test_a_chart_of_days_keeps_the_empty_ones(ask, options, days):
    path = write("in", "day,n\n2024-03-04,2\n2024-03-01,1\n")
    lines = ask("show", path, "--format", "csv", "--chart", *options).stdout.splitlines()
    assert "".join(line[9] for line in lines[1:]) == days


@pytest.mark.parametrize("options", [[], ["--chart"], ["--sort", "any"]])
def test_an_empty_file_shows_nothing(ask, options):
    assert ask("show", write("in", ""), *options).stdout.strip() == ""


def test_plain_tsv_has_only_the_fields_of_its_first_line(ask):
    assert (
        "unknown field" in ask("show", write("in", "a\tb\n"), "--sort", "field5", status=2).stderr
    )


def test_new_fields_follow_the_stored_ones(table):
    source = write("in.csv", "user,note\nann,took 20ms\nbob,gave up\n")
    asked = ["--extract", r"note~took (?P<took>\S+)", "--let", "ms=took*1000", "--as", "tsv"]
    assert table("show", source, *asked) == [
        ["ann", "took 20ms", "20ms", "20"],
        ["bob", "gave up", "", ""],
    ]
    assert table("show", source, *asked, "--where", "ms>5", "--fields", "user") == [["ann"]]


def test_grep_searches_every_field_of_a_record(ask, table):
    source = write("in.csv", "user,note\nann,a and b=c\nbob,annoyed\ncy,joann\n")
    asked = ["show", source, "--fields", "user", "--as", "tsv"]
    assert table(*asked, "--grep", "^ann") == [["ann"], ["bob"]]
    assert table(*asked, "--grep", "^ann", "--grep", "a and b=c") == [["ann"]]
    assert "warning" not in ask(*asked, "--grep", "joann").stderr
    assert "no record met --grep note" in ask("show", source, "--grep", "note").stderr
    assert "not a regular expression" in ask(*asked, "--grep", "(", status=2).stderr


def test_raw_gives_the_bytes_of_the_records_that_are_left(ask, logs):
    first = b"2024-03-01 10:00:02,000 ERROR caf\xe9 failed\n\tat C:\\new\n"
    last = b'2024-03-01 10:00:00,000 ERROR "early"\n'
    source = write("app.log", first + b"2024-03-01 10:00:01,000 INFO fine\n" + last)
    pattern = r"^(?P<timestamp>2\S+ \S+) (?P<level>\w+) (?P<message>.*)"
    asked = ["show", source, "--format", f"regex({pattern!r}, multiline=True)", "--as", "raw"]
    assert ask(*asked, "--where", "level=ERROR").stdout_bytes == first + last
    assert ask(*asked, "--grep", "ERR", "--sort", "time").stdout_bytes == last + first
    assert ask("show", SAMPLE_LOG, "--as", "raw").stdout_bytes == SAMPLE_LOG.read_bytes()
    assert "a dataset keeps no lines" in ask("show", logs, "--as", "raw", status=2).stderr
    assert "leave out --fields" in ask(*asked, "--fields", "level", status=2).stderr
