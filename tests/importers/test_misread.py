"""Logs that were once read wrongly, with exit status 0."""

import json
from pathlib import Path

import pytest

from mr_importers import (
    W3C,
    ApacheVhostCombined,
    AwsAlb,
    AwsElb,
    Compose,
    Envoy,
    HAProxy,
    JsonLines,
    Logfmt,
    Regex,
    Syslog,
    Traefik,
)
from mrcore import UsageError

FOLDER = Path(__file__).parent / "misread"
CASES = {c["name"]: c for c in map(json.loads, (FOLDER / "cases.jsonl").read_text().splitlines())}


@pytest.fixture
def run(command, monkeypatch):
    monkeypatch.chdir(FOLDER)
    return lambda name: command(*CASES[name]["command"])


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "stdout" in case])
def test_the_output_is_right(run, name):
    done = run(name)
    assert (done.exit_code, done.stdout) == (0, CASES[name]["stdout"]), done.stderr


def test_a_log_with_commas_is_no_table(run):
    done = run("text-with-comma-as-csv")
    assert (done.exit_code, done.stdout, "cannot tell the format" in done.stderr) == (1, "", True)


def test_keys_that_share_a_dotted_name_are_reported(run, imported):
    assert "two keys share a dotted name" in run("json-dotted-collision").stderr
    (note,) = imported(JsonLines(), ['{"a.b": 1, "a": {"b": 2}}']).notes
    assert "'a.b'" in note
    assert not imported(JsonLines(), ['{"a.b": 1}', '{"a": {"b": 2}}']).notes


def test_bare_words_after_an_unquoted_value_are_reported(run, imported):
    assert "bare words follow an unquoted value" in run("logfmt-unquoted-words").stderr
    assert imported(Logfmt(), ["a=1 who=Ann de Vries b=2"]).notes
    assert not imported(Logfmt(), ['a=1 cached b=2 msg="two words" dry']).notes


def test_the_marker_of_repeats_has_no_host(run, imported):
    assert run("syslog-repeat-marker").stdout == "\t1\nmac1\t2\n"
    lines = [f"Mar  3 10:15:40 {host}last message repeated 2 times" for host in ("", "mac1 ")]
    assert imported(Syslog(), lines).values("host", "message") == [
        ("", "last message repeated 2 times"),
        ("mac1", "last message repeated 2 times"),
    ]


def test_rfc_5424_with_no_priority_or_version(imported):
    result = imported(Syslog(), FOLDER / "syslog-5424-no-priority-auto.log")
    assert result.values("program", "pid", "message")[:2] == [
        ("shop", "41", "cart opened"),
        ("CRON", "42", "job started"),
    ]


def test_haproxys_own_messages_leave_syslogs_fields_to_syslog(command):
    done = command("summarize", FOLDER / "haproxy-with-startup.log", "--by", "program")
    assert done.stdout == "haproxy\t7\n"


def test_composes_control_codes(imported):
    lines = ["\x1b[2K\r\x1b[36mweb-1  | \x1b[0mup", "\x1b[2Kweb-1 exited with code 0"]
    assert imported(Compose(), lines).values("container", "line") == [("web-1", "up")]


def test_a_virtual_host_with_no_port(imported):
    request = '- - [03/Mar/2024:10:15:30 +0000] "GET / HTTP/1.1" 200 5 "-" "-"'
    starts = ["shop.example 192.0.2.1", "_ 2001:db8::1", "a:80 192.0.2.1", "192.0.2.9, 192.0.2.1"]
    result = imported(ApacheVhostCombined(), [f"{start} {request}" for start in starts])
    assert result.values("vhost", "port", "ip") == [
        ("shop.example", "-", "192.0.2.1"),
        ("_", "-", "2001:db8::1"),
        ("a", "80", "192.0.2.1"),
    ]


def test_a_query_on_a_w3c_stem(imported):
    result = imported(W3C(), FOLDER / "w3c-query-in-stem.log")
    assert result.values("path", "query")[0] == ("/listen", "title=a")


@pytest.mark.parametrize(
    "timestamp",
    [
        "2024-03-03 10:15:31,5",
        "[03/Mar/2024:10:15:31]",
        "Mar  3 10:15:31",
        "10:15:31",
        "24/03/03 10:15",
    ],
)
def test_a_joined_line_that_starts_with_a_timestamp_is_reported(imported, timestamp):
    importer = Regex(r"^(?P<level>INFO) (?P<message>.*)", multiline=True)
    trace = ["INFO failed", "Traceback (most recent call last):", '  File "a.py", line 10']
    assert not imported(importer, trace).notes
    (note,) = imported(importer, [*trace, f"{timestamp} ERROR lost"]).notes
    assert "start with a timestamp" in note


def test_cloudfronts_twice_encoded_agent(command, tmp_path):
    agent = (
        "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko)"
        " Version/17.3 Safari/605.1.15"
    )
    log = tmp_path / "cloudfront.log"
    log.write_text(f"#Fields: c-ip cs(User-Agent)\n192.0.2.1\t{agent.replace(' ', '%2520')}\n")
    done = command("summarize", log, "--by", "browser", "--by", "os")
    assert done.stdout == "Safari\tMac OS X\t1\n"


def test_haproxys_https_variable(imported):
    line = (
        "192.0.2.1:4000 [03/Mar/2019:10:15:30.250] web~ shop/a 0/0/1/8/9 200 512 - - ---- "
        '2/2/0/0/0 0/0 "GET /cart HTTP/1.1" 0/0000000000000000/0/0/0 shop.example/TLSv1.3/AES'
    )
    result = imported(HAProxy(log_format='log-format "${HAPROXY_HTTPS_LOG_FMT}"'), [line])
    assert result.values("path", "ssl_fc_sni", "ssl_protocol") == [
        ("/cart", "shop.example", "TLSv1.3")
    ]
    with pytest.raises(UsageError, match="HAPROXY_HTTP_CLF_LOG_FMT"):
        HAProxy(log_format="${HAPROXY_HTTP_CLF_LOG_FMT} %ci")


@pytest.mark.parametrize(
    ("operator", "logged"),
    [
        ("%PATH%", "/a/b?q=1"),
        ("%PATH(WQ:ORIG)%", "/a/b?q=1"),
        ("%PATH(NQ:ORIG_OR_PATH)%", "/a/b"),
        ("%REQ_WITHOUT_QUERY(:PATH)%", "/a/b"),
        ("%REQ_WITHOUT_QUERY(X-ENVOY-ORIGINAL-PATH?:PATH):200%", "/a/b"),
    ],
)
def test_envoys_path_operators(imported, operator, logged):
    result = imported(Envoy(f"%REQ(:METHOD)% {operator} %RESPONSE_CODE%"), [f"GET {logged} 200"])
    assert result.values("path", "section") == [("/a/b", "a")]


@pytest.mark.parametrize("client", ["envoy://internal_client_address/", "-", "@socket"])
def test_istios_clients_with_no_port(imported, client):
    line = (
        '[2024-03-03T10:00:00.000Z] "- - -" 0 - - - "-" 8 11 5 - "-" "-" "-" "-" "192.0.2.7:443" '
        f"egress 10.0.0.1:4826 envoy://sni_listener/ {client} shop.example -"
    )
    result = imported(Envoy("istio"), [line])
    assert result.values("ip", "client_port", "requested_server_name") == [
        (client, "-", "shop.example")
    ]


@pytest.mark.parametrize(("importer", "log"), [(AwsAlb, "alb.log"), (AwsElb, "elb.log")])
def test_a_load_balancers_test_file_holds_no_record(command, data, tmp_path, importer, log):
    test_file = tmp_path / "ELBAccessLogTestFile"
    test_file.write_text("Enable AccessLog for ELB: app/demo/01 at 2024-03-03T10:00:00.000Z")
    lines = len((data / log).read_text().splitlines())
    for format in ([], ["--format", importer.name]):
        done = command("summarize", test_file, data / log, *format)
        assert (done.stdout, "rejected" in done.stderr) == (f"{lines}\n", False), done.stderr


def test_older_alb_logs_keep_their_columns(imported, data):
    older = (data / "alb.log").read_text().splitlines()[:3]
    assert imported(AwsAlb(), older).names[-1] == "request_transform_status"


@pytest.mark.parametrize(
    ("headers", "right"),
    [("- -", ("-", "-")), ('- "curl/8"', ("-", "curl/8")), ('"http://a/" -', ("http://a/", "-"))],
)
def test_traefiks_bare_dashes(imported, headers, right):
    line = f'192.0.2.1 - - [03/Mar/2024:10:15:30 +0000] "GET / HTTP/1.1" 404 19 {headers} 7 - - 0ms'
    assert imported(Traefik(), [line]).values("referer", "ua") == [right]
