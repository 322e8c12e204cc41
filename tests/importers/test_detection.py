import json
from pathlib import Path

import attrs
import pytest

from mr_importers import Auto, hooks
from mrcore import Importer, MRError, Unparsable
from support import importer_classes

HERE = Path(__file__).parent
INSTALLED = importer_classes()
COMMON = '192.0.2.1 - - [03/Mar/2024:10:00:00 +0000] "GET /a HTTP/1.1" 200 10'
COMBINED = f'{COMMON} "-" "probe/1"'
OBJECT = '{"level": "info", "items": [{"id": 1}]}'
TIMESTAMP = "2024-03-03T10:00:00.100000000Z"
UNCLEAR = "cannot tell"
IN_DOCKER = "jsonl unwrap=docker"

# What may be said of each sample log. A log in a format of its user's own has no right guess.
SAMPLES = {
    "apache-combined": "apache apache-xff nginx input-file-name jetty-double-space local-day",
    "apache-combined unwrap=compose": "compose-prefix",
    "apache-combined unwrap=docker": "docker-json-wrapped",
    "apache-common": "tomcat tomcat-millis tomcat-thread",
    "apache-error": "apache-error",
    "apache-vhost-combined": "apache-vhost",
    "aws-alb": "alb alb-minus-one",
    "aws-elb": "elb elb-classic",
    "aws-s3": "s3 s3-access-log",
    "caddy": "caddy caddy-console caddy-json",
    "cri": "cri-as-syslog",
    "csv": "thousands-separator",
    "csv delimiter=;": "prices",
    "envoy": "envoy envoy-default",
    "haproxy": "haproxy haproxy-httplog",
    "ingress-nginx": "ingress-nginx upstream-list-sum",
    "json": "json-array",
    "jsonl": "cases combined json-at-timestamp json-timestamp-millis nginx-escape-json "
    "nginx-json-default-escape",
    "jsonl unwrap=cri": "cri-partial-lines",
    "logfmt": "logfmt-lines",
    "nginx-error": "nginx-error nginx-error-log",
    "syslog": "syslog syslog-5424-no-priority syslog-cisco-seq syslog-new-year "
    "syslog-program-with-space",
    "traefik": "traefik traefik-json json-time-key-no-day",
    "w3c": "cloudfront iis w3c-date-directive w3c-host-in-uri w3c-padded-columns w3c-whole-seconds",
    UNCLEAR: "cloudfront-no-header conditional-time first-request-dash "
    "nginx-absent-args syslog-continuation syslog-json-no-tag",
    "app": "multiline-trace regex-timestamp-no-zone zone-name-empty-day",
}


def choose(*files, installed=INSTALLED, **options):
    samples = {f"log{number}": lines for number, lines in enumerate(files)}
    return Auto(**options).choose(samples, installed)


def guess(*files, **arguments):
    try:
        importer = choose(*files, **arguments)
    except MRError as error:
        return UNCLEAR if UNCLEAR in str(error) else str(error)
    plain = attrs.asdict(type(importer)())
    options = [f"{k}={v}" for k, v in attrs.asdict(importer).items() if v != plain[k]]
    return " ".join([importer.name, *options])


@pytest.mark.parametrize(
    "file",
    sorted(
        f for f in [*HERE.glob("data/*"), *HERE.glob("cases/*")] if f.suffix not in ".md.gz.zip"
    ),
    ids=lambda file: file.name,
)
def test_every_sample_log(file):
    (right,) = [answer for answer, stems in SAMPLES.items() if file.stem in stems.split()]
    text = file.read_bytes().decode("utf-8", "surrogateescape").replace("\r\n", "\n")
    assert guess(text.removesuffix("\n").split("\n")) == right


@pytest.mark.parametrize(
    ("lines", "right"),
    [
        ([COMMON] * 3, "apache-common"),
        ([COMMON, COMMON, COMBINED], "apache-combined"),
        (["", "logfile turned over", *[COMBINED] * 5, "\0\0", COMBINED[:30]], "apache-combined"),
        ([f"Mar  3 10:00:00 h nginx:  {COMBINED}"], "apache-combined unwrap=syslog"),
        ([f"Mar  3 10:00:00 h a: {m}" for m in [COMBINED] * 6 + ["b"] * 4], "syslog"),
        ([OBJECT, "panic", OBJECT], "jsonl"),
        ([f'{{"Records": [{OBJECT}]}}'], "json"),
        (json.dumps({"data": [{"a": 1}] * 100}, indent=1).split("\n"), "json"),
        ([json.dumps([{"a": "b" * 900}] * 1000)], "json"),
        ([json.dumps({"a": "b" * 400_000}), OBJECT, OBJECT], "jsonl"),
        ([f"web-1  | {OBJECT}"] * 2, "jsonl unwrap=compose"),
        ([f"{TIMESTAMP} stdout F a=1 b=2"], "logfmt unwrap=cri"),
        ([json.dumps({"log": "a\n", "stream": "stdout", "time": TIMESTAMP})], "docker"),
        (
            [json.dumps({"log": f"{OBJECT}\n", "stream": "stdout", "time": TIMESTAMP})] * 2,
            IN_DOCKER,
        ),
        (["a,b", "1,2", "junk", "3,4"], "csv"),
        (["a,b", "1,2", '3,"a cell that the', "sample cuts"], "csv"),
        (["a|b", "1|2"], "csv delimiter=|"),
        (["a\tb", "1,5\t2"], "tsv"),
        (["#separator \\x09", "#fields\tts\tuid", "1.5\tC"], "tsv"),
        (["Some words,", "and more of them."], UNCLEAR),
        (["INFO | started", "WARN | slow | 7"], UNCLEAR),
        ([f"{TIMESTAMP} INFO app: a=1 b=2"], "app"),
        (["colour=red", "size=2"], UNCLEAR),
        (["", " "], UNCLEAR),
    ],
)
def test_guesses(lines, right):
    assert guess(lines) == right


def test_all_files_count():
    assert guess([], [COMMON], ["junk"], [COMBINED]) == "apache-combined"
    assert "log0 is apache-combined, and log1 is jsonl" in guess([COMBINED], [OBJECT] * 2)


def test_options_go_to_the_format():
    assert guess(["a,b", "1,2"], timezone="+01:00") == "csv timezone=+01:00"
    assert guess(['Mar  3 10:00:00 h a: {"b": 1}'], unwrap="syslog") == "jsonl unwrap=syslog"


def test_the_commands_say_which_format_it_is(command):
    file = HERE / "cases" / "docker-json-wrapped.log"
    for words in (["import", "auto", file], ["summarize", file, "--by", "ip"]):
        done = command(*words)
        assert done.stdout.startswith("192.0.2.1\t"), done.stderr
        assert "apache-combined(unwrap='docker')" in done.stderr


class Arrows(Importer):
    name = "arrows"
    fields = ("source", "target")

    def parse(self, line):
        if line.count(" -> ") != 1:
            raise Unparsable("expected an arrow")
        return line.split(" -> ")


class Backwards(Arrows):
    name = "backwards"
    fields = ("target", "source")


class Halves(Arrows):
    name = "halves"

    def parse(self, line):
        return line[:3], line[3:]


class Broken(Arrows):
    name = "broken"

    def parse(self, line):
        raise RuntimeError


def test_a_third_partys_importers():
    installed = [*INSTALLED, Broken, Halves, Arrows]
    assert guess(["a -> b"], installed=installed) == "arrows"
    assert guess(["web-1  | a -> b"], installed=installed) == "arrows unwrap=compose"
    assert guess([OBJECT] * 2, installed=installed) == "jsonl"
    with pytest.raises(MRError, match=r"differently:\n  arrows, .*\n  backwards, "):
        choose(["a -> b"], installed=[*installed, Backwards])


def test_each_built_in_format_is_announced_under_its_own_name():
    points = [each for each in hooks.mr_importers() if not isinstance(each, Path)]
    assert [point.load().name for point in points] == [point.name for point in points]
    assert len(points) == len(INSTALLED)
