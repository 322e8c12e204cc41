"""However lines are damaged, each one ends in a record or a reject, or is blank or a header."""

import random
from pathlib import Path

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import mr_importers as formats
from mrcore import WrongFormat
from support import web_formats

DATA = Path(__file__).parent / "data"
SEEDED = settings(derandomize=True, deadline=None, max_examples=60)
SPLINTERS = st.sampled_from(
    ["", " ", '"', '" "', "\\", "\t", ",", ", ", " : ", ":", "|", "[", "]", "-", "{", "0", "\udce9"]
)


def lines_of(file):
    lines = (DATA / file).read_bytes().decode("utf-8", "surrogateescape").split("\n")
    return [
        line
        for line in lines
        if 0 < len(line) < (1500 if line[:1] == "{" else 600) and line[0] != "#"
    ]


CUSTOM_APACHE = formats.Apache("%v:%p|%h|%r|%{Referer}i|%>s %{User-Agent}i")
CUSTOM_NGINX = formats.Nginx('escape=none \'$upstream_addr "$request" $status "$a" "$b"\'')
# For each parser: its header, and good lines to damage.
SAMPLES = [
    (formats.ApacheCombined(), [], lines_of("apache.log")),
    (formats.ApacheCommon(), [], lines_of("apache-xff.log")),
    (formats.ApacheVhostCombined(), [], lines_of("apache-vhost.log")),
    (CUSTOM_APACHE, [], ["a:80|b|GET /|-|200 c", "::1:80|b, c|GET /|-|200 c d"]),
    (formats.Nginx(), [], lines_of("nginx.log")),
    (CUSTOM_NGINX, [], ['a:1 "GET /" 200 "b" "c"', 'a, b : c "-" 400 "" "d"e"']),
    (formats.Tomcat(), [], lines_of("tomcat.log")),
    (formats.IngressNginx(), [], lines_of("ingress-nginx.log")),
    (formats.Envoy(), [], lines_of("envoy.log")),
    (formats.Traefik(), [], lines_of("traefik.log")),
    (formats.Traefik(), [], lines_of("traefik-json.log")),
    (formats.Caddy(), [], lines_of("caddy.log") + lines_of("caddy-console.log")),
    (formats.HAProxy("Referer,User-Agent"), [], lines_of("haproxy.log")),
    (
        formats.HAProxy(log_format="%ci:%cp %b/%s %hr %hs %r %{+Q}HU|%[a]|%[b]"),
        [],
        ['::1:80 a/b {c} GET /d HTTP/1.1 "/d"|e f|g', '::1:80 a/b <BADREQ> ""||'],
    ),
    (formats.AwsElb(), [], lines_of("elb.log")),
    (formats.AwsS3(), [], lines_of("s3.log")),
    (formats.ApacheError(), [], lines_of("apache-error.log")),
    (formats.NginxError(), [], lines_of("nginx-error.log")),
    (formats.W3C(), (DATA / "iis.log").read_text().splitlines()[:4], lines_of("iis.log")),
    (formats.AwsAlb(), [], lines_of("alb.log")),
    (formats.Syslog(), [], lines_of("syslog.log")),
    (formats.JsonLines(), [], lines_of("nginx-escape-json.log")),
    (formats.Csv(), ["id,x,y"], ["first,second,third", 'first,"second, ""b""",third']),
    (formats.Tsv(), ["id\tx\ty"], ["first\tsecond\tthird"]),
    (formats.Regex(r"^(?P<a>\w+) (?P<b>\d+)$"), [], ["first 12345"]),
]


@st.composite
def damaged(draw, good):
    line = draw(st.sampled_from(good))
    for _ in range(draw(st.integers(0, 2))):
        start = draw(st.integers(0, len(line)))
        line = (
            line[:start] + draw(SPLINTERS) + line[start + draw(st.sampled_from([0, 1, 3, 999])) :]
        )
    return line


def test_every_web_format_has_a_sample():
    assert {type(importer) for importer, _, _ in SAMPLES} >= set(web_formats())


@pytest.mark.slow
@pytest.mark.parametrize(("importer", "header", "good"), SAMPLES, ids=[s[0].name for s in SAMPLES])
@SEEDED
@given(draws=st.data())
def test_every_line_is_accounted_for(imported, importer, header, good, draws):
    body = [good[0]] * 8 + draws.draw(st.lists(damaged(good) | st.just(""), max_size=6))
    try:
        result = imported(importer, header + body)
    except WrongFormat:
        assert importer.name in ("csv", "tsv")
        reject()
    assert result.lines.total() == len(header + body)
    assert len(result.records) >= 8
    filler = ' ,\t"' if isinstance(importer, formats.Csv) else ""
    blank = sum(not line.strip(filler) for line in body)
    assert len(header) <= result.lines["skipped"] <= len(header) + blank
    if importer.name != "csv":
        accounted = len(result.records) + len(result.rejects) + result.lines["skipped"]
        assert accounted == len(header + body)


@pytest.mark.parametrize(("importer", "header", "good"), SAMPLES[:10], ids=range(10))
@settings(SEEDED, max_examples=150)
@given(draws=st.data())
def test_the_quick_pattern_agrees_with_the_scan(importer, header, good, draws):
    line = draws.draw(damaged([line for line in good if "\\" not in line]))
    if "\\" not in line and (match := importer.template.ordinary.fullmatch(line)):
        assert importer.template.scan(line) == (list(match.groups()), "")


WEB_SAMPLES = [sample for sample in SAMPLES if type(sample[0]) in web_formats()]


@pytest.mark.parametrize(("importer", "header", "good"), WEB_SAMPLES, ids=range(len(WEB_SAMPLES)))
def test_a_piece_repeated_many_times_is_read_to_the_end(imported, importer, header, good):
    """A parser that went back over these lines would need minutes for each."""
    seeded = random.Random(1)
    lines = []
    for line in seeded.choices(good, k=8):
        start = seeded.randrange(len(line))
        piece = line[start : start + seeded.choice([1, 2, 5, 30])]
        lines.append(line[:start] + piece * (100_000 // len(piece)) + line[start:])
    result = imported(importer, header + lines)
    assert len(result.records) + len(result.rejects) == len(lines)
