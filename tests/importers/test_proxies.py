"""HAProxy, Envoy, Caddy and Traefik."""

import json

import pytest

from mr_importers import Caddy, Envoy, HAProxy, Traefik
from mrcore import UsageError

HAPROXY = (
    "192.0.2.1:4000 [03/Mar/2024:10:00:00.250] front~ shop/web1 0/0/1/8/9 200 512 - - ---- "
    '2/2/0/0/0 0/0 "GET /a HTTP/1.1"'
)
ISTIO = (
    '[2024-03-03T10:00:00.250Z] "GET /a HTTP/1.1" 503 UF upstream_reset{a_b} - "TLS error: x" 0 10 '
    '9 - "-" "probe/1" "id-1" "shop:80" "10.0.0.5:80" outbound|80||shop - 10.0.0.9:80 '
    "[2001:db8::1]:4000 - default"
)


def test_haproxy_http_https_and_tcp_lines_together(imported, data):
    result = imported(HAProxy(), data / "haproxy.log")
    names = ("server", "status", "result_size", "path", "duration", "upstream_duration")
    assert result.values(*names) == [
        ("web1", "200", "125", "/docs/a.html", "0.050", "0.050"),
        ("web2", "503", "217", "/dead", "0.201", ""),
        ("web1", "200", "125", "/odd", "0.000", "0.000"),
        ("<NOSRV>", "400", "0", "", "0.000", ""),
        ("web1", "200", "125", "/docs/a.html", "0.050", "0.050"),
        ("web1", "-", "122", "", "0.050", ""),
    ]
    assert result.column("connect_ms") == ["0", "-", "0", "-", "0", "0"]
    assert result.column("termination_state")[-2:] == ["----", "--"]
    assert not result.notes


@pytest.mark.parametrize(
    "header",
    [
        "",
        "<6>",
        "haproxy[77]: ",
        "Mar  3 10:00:00 lb1 haproxy[77]: ",
        "2024-03-03T10:00:00.251000+01:00 lb1 haproxy[77]: ",
        "<134>1 2024-03-03T10:00:00+01:00 lb1 haproxy 77 - - ",
    ],
)
def test_haproxy_under_any_header(imported, header):
    result = imported(HAProxy(timezone="+01:00"), [header + HAPROXY])
    assert result.values("ip", "hour", "path") == [("192.0.2.1", "09", "/a")]


@pytest.mark.parametrize(
    ("old", "new", "expected", "note"),
    [
        ("192.0.2.1", "2001:db8::1", {"ip": "2001:db8::1", "client_port": "4000"}, ""),
        (" 200 ", " -1 ", {"status": "-", "status_class": ""}, ""),
        ('1.1"', '1.1" 0/0/0/0/0 a.example/TLSv1.3/AES', {"ssl_protocol": "TLSv1.3"}, ""),
        ("/a HTTP/1.1", "https://a.example/b HTTP/2.0", {"path": "/b"}, ""),
        (' HTTP/1.1"', "?b=cc", {"path": "/a"}, "cut short"),
        ('1.1"', '1.1" id=7', {"path": "/a"}, "dropped"),
    ],
)
def test_haproxy_variations(imported, old, new, expected, note):
    result = imported(HAProxy(), [HAPROXY.replace(old, new)])
    assert result.values(*expected) == [tuple(expected.values())]
    assert [note in text for text in result.notes] == [True] * bool(note)


def test_haproxy_rejects_what_is_not_one_request(imported):
    lines = [
        "Server shop/web1 is DOWN, reason: Layer4 connection problem",
        "192.0.2.1:4000 [03/Mar/2024:10:00:00.250] front/1: SSL handshake failure",
        HAPROXY + HAPROXY,
        f"{HAPROXY} {HAPROXY}",
        HAPROXY[:-4] + HAPROXY,
    ]
    assert len(imported(HAProxy(), lines).rejects) == len(lines)


@pytest.mark.parametrize(
    "pasted",
    [
        "${HAPROXY_HTTP_LOG_FMT} id=%ID",
        '"$HAPROXY_HTTP_LOG_FMT  id=%ID"',
        r"  log-format ${HAPROXY_HTTP_LOG_FMT}\ id=%ID # ours",
    ],
)
def test_haproxy_log_format_agrees_with_the_option_that_it_spells(imported, data, pasted):
    lines = [line for line in (data / "haproxy.log").read_text().splitlines() if line[-1] == '"']
    usual = imported(HAProxy(), lines)
    own = imported(HAProxy(log_format=pasted), [f"{line} id=7" for line in lines] + lines[:1])
    assert own.values(*own.names[:-1]) == usual.values(*own.names[:-1])
    assert (own.column("request_id"), len(own.rejects)) == (["7"] * 4, 1)


@pytest.mark.parametrize(
    ("format", "message"),
    [
        ("%ci %hrl", "%hrl.*regex"),
        ("%{+X}Ts", r"\+X.*regex"),
        ("%HP%HQ", "where %HP ends"),
        ("combined", "no %variable"),
        ('log-format "%ci', "No closing quotation"),
        ("%ci %ST", "captures name the parts of %hr"),
    ],
)
def test_haproxy_log_formats_that_are_refused(format, message):
    with pytest.raises(UsageError, match=message):
        HAProxy("Host", log_format=format)


def test_haproxy_captures(imported):
    captured = ["{a.example|probe/1} ", "{|} {b} ", "", "{one} "]
    lines = [HAPROXY.replace('"GET', f'{headers}"GET') for headers in captured]
    result = imported(HAProxy("Host,User-Agent"), lines)
    assert result.values("host", "ua") == [("a.example", "probe/1"), ("-", "-"), ("-", "-")]
    assert "--captures ... names 2" in result.rejects[0]


def test_envoy(imported, data):
    result = imported(Envoy(), data / "envoy.log")
    assert result.values("ip", "path", "status", "ua", "duration", "upstream_duration") == [
        ("192.0.2.1", "/a", "200", "probe/1", "0.009", "0.008"),
        ("192.0.2.1,198.51.100.9", "/b", "0", 'Slate 10" x', "15.000", ""),
        ("-", "", "0", "-", "0.012", ""),
    ]
    padded = (data / "envoy.log").read_text().replace("\n", " \n")
    assert imported(Envoy(), padded).rows == result.rows


def test_istio(imported):
    result = imported(Envoy("istio"), [ISTIO])
    names = ("ip", "client_port", "forwarded_for", "upstream_transport_failure_reason", "host")
    assert result.values(*names) == [("2001:db8::1", "4000", "-", "TLS error: x", "shop:80")]
    assert "--log-format istio" in imported(Envoy(), [ISTIO]).rejects[0]


def test_envoy_with_a_format_of_its_own(imported):
    log_format = (
        r"%START_TIME(%Y/%m/%d %H:%M:%S)%|%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT% %REQ(:method)% "
        r"%REQUEST_HEADER(:path)% \"%REQ(Referer):20%\" %RESP(X-Id)% %ROUTE_NAME% 5%%\n"
    )
    result = imported(Envoy(log_format), ['2024/03/03 10:00:00|a GET /b?c "d e" f g 5%'])
    names = ("day", "ip", "path", "referer", "sent_http_x_id", "route_name")
    assert result.values(*names) == [("2024-03-03", "a", "/b", "d e", "f", "g")]
    with pytest.raises(UsageError, match="OPERATOR"):
        Envoy("$remote_addr")


@pytest.mark.parametrize(
    ("importer", "file"),
    [
        (Caddy(), "caddy.log"),
        (Caddy(), "caddy-console.log"),
        (Traefik(), "traefik.log"),
        (Traefik(), "traefik-json.log"),
    ],
)
def test_what_caddy_and_traefik_wrote(imported, data, importer, file):
    result = imported(importer, data / file)
    assert result.values("ip", "request", "status", "ua", "day")[:2] == [
        ("127.0.0.1", "GET /docs/a.html?q=1 HTTP/1.1", "200", "Demo/1.0 (X11)", "2026-12-26"),
        ("127.0.0.1", "GET /dead HTTP/1.1", "502", "-", "2026-12-26"),
    ]
    assert result.column("duration")[0].startswith("0.05")
    assert not result.rejects


def caddy_entry(request=(), **keys):
    request = {"remote_ip": "10.0.0.1", "method": "GET", "uri": "/", **dict(request)}
    return json.dumps({"ts": 1709460000.25, "request": request, "status": 200, "size": 0, **keys})


@pytest.mark.parametrize(
    ("unit", "logged", "duration"),
    [
        ("", 1.2e-05, "0.000012"),
        ("", "282.69µs", "0.00028269"),
        ("", "1h2m3.5s", "3723.5"),
        ("", "soon", "-"),
        ("ms", 1500, "1.500"),
    ],
)
def test_caddy_durations(imported, unit, logged, duration):
    result = imported(Caddy(duration_unit=unit), [caddy_entry(duration=logged)])
    assert result.column("duration") == [duration]


def test_caddy_addresses_through_its_versions(imported):
    requests = [{"client_ip": "192.0.2.1"}, {}, {"remote_ip": None, "remote_addr": "[::1]:4000"}]
    result = imported(Caddy(), list(map(caddy_entry, requests)))
    assert result.column("ip") == ["192.0.2.1", "10.0.0.1", "::1"]


def test_entries_of_other_loggers_are_not_counted_as_requests(imported):
    lines = [caddy_entry(size=None, logger="http.log.error"), '{"level":"info","msg":"start"}']
    assert len(imported(Caddy(), lines).rejects) == len(imported(Traefik(), lines).rejects) == 2


def test_traefik_with_no_router_and_with_quotes(imported, data):
    start = '192.0.2.1 - - [03/Mar/2024:10:00:00 +0000] "GET / HTTP/1.1"'
    ends = [
        ' - - "-" "-" 1 - - 0ms',
        ' 404 19 "-" "a"b" 2 "-" "-" 3ms',
        ' 200 1 "a" "b" "c" 3 - - 0ms',
    ]
    result = imported(Traefik(), [start + end for end in ends])
    assert result.values("status", "ua", "router", "duration") == [
        ("-", "-", "-", "0.000"),
        ("404", 'a"b', "-", "0.003"),
    ]
    assert "unclear" in result.rejects[0]
    assert not imported(Traefik(), data / "nginx.log").records
