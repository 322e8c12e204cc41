import pytest

from mr_importers import AwsAlb


@pytest.fixture
def line(data):
    return (data / "alb.log").read_text().splitlines()[1]


def test_older_and_newer_lines_together(imported, data):
    result = imported(AwsAlb(), data / "alb.log")
    assert result.values("domain_name", "target_status_code_list", "conn_trace_id") == [
        ("-", "-", "-"),
        ("www.example.com", "502 200", "-"),
        ("www.example.com", "502 200", "TID_0123"),
        ("www.example.com", "502 200", "TID_0123"),
        ("-", "-", "-"),
    ]
    assert result.column("ip_address") == ["-", "-", "-", "198.51.100.1", "-"]
    assert result.notes["fields after ip_address were dropped"] == 1


def test_timings_of_minus_one_are_missing_and_reported(imported, data, line):
    result = imported(AwsAlb(), data / "alb.log")
    names = ("target_processing_time", "upstream_duration", "duration")
    assert result.values(*names)[-2:] == [("0.015", "0.015", "0.015"), ("-1", "", "")]
    assert [count for note, count in result.notes.items() if "upstream_duration" in note] == [1]
    assert not imported(AwsAlb(), [line]).notes


def test_a_request_that_reached_no_target(imported, data):
    result = imported(AwsAlb(), data / "alb.log")
    names = ("ip", "client_port", "target_ip", "status", "result_size", "method", "path")
    assert result.values(*names)[-1] == ("2001:db8::1f", "50124", "-", "400", "272", "", "")


@pytest.mark.parametrize("agent", ["", 'Slate 10" x', 'a" "b', r"a\" \"b", "a\\", r"\x22"])
def test_quotes_in_the_agent(imported, line, agent):
    result = imported(AwsAlb(), [line.replace("Demo/1.0 (X11)", agent)])
    assert result.values("ua", "protocol", "ssl_protocol") == [(agent, "HTTP/1.1", "TLSv1.2")]


def test_ambiguous_and_damaged_lines_are_rejected(imported, line):
    lines = [
        line.replace("Demo/1.0", 'a HTTP/1.1" "b'),
        line.replace("Demo/1.0", 'a" - - - "b'),
        line[:-1],
        line[:200],
        line + line,
        line.partition(" ")[2],
    ]
    assert len(imported(AwsAlb(), lines).rejects) == len(lines)
