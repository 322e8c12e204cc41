"""The manual's table of the fields that each web format gives."""

import re
from pathlib import Path

import pytest

from mrcore import MISSING, open_dataset
from support import web_formats

PAGE = Path(__file__).parents[2] / "docs/reference/web-formats.md"
FILES = {
    "apache-combined": "apache.log",
    "apache-common": "tomcat.log",
    "apache-vhost-combined": "apache-vhost.log",
    "aws-alb": "alb.log",
    "aws-elb": "elb.log",
    "aws-s3": "s3.log",
    "traefik": "traefik-json.log",
    "w3c": "cloudfront.log",
}


def table():
    section = (
        PAGE.read_text("utf-8").partition("## What each format gives")[2].partition("\n## ")[0]
    )
    header, _, *rows = (line.split("|")[1:-1] for line in re.findall(r"(?m)^\|.*", section))
    fields = [cell.strip(" `") for cell in header[1:]]
    return {
        format: dict(zip(fields, (cell == " yes " for cell in cells), strict=True))
        for formats, *cells in rows
        for format in re.findall("`(.+?)`", formats)
    }


def test_the_table_has_every_format_that_needs_no_option():
    assert {"apache", *table()} == {format.name for format in web_formats()}


@pytest.mark.parametrize("format", table())
def test_a_format_gives_just_the_fields_that_the_table_says(format, data):
    dataset = open_dataset(data / FILES.get(format, f"{format}.log"), format=format)
    says = table()[format]
    assert {field: field in (*dataset.fields, *dataset.derived) for field in says} == says
    given = ["ip", "time", *(field for field in says if says[field])]
    columns = dict(zip(given, zip(*dataset.rows(*given), strict=True), strict=True))
    # The made-up S3 and CloudFront lines have no referer.
    assert {field for field in given if {*columns[field]} <= {*MISSING}} <= {"referer"}


@pytest.mark.parametrize(
    ("file", "format"),
    [
        *((file, format) for format, file in FILES.items()),
        *((f"{format}.log", format) for format in ("caddy", "envoy", "haproxy", "traefik")),
        *((f"{format}.log", format) for format in ("ingress-nginx", "nginx-error", "apache-error")),
    ],
)
def test_the_format_is_told_from_the_lines(file, format, data):
    assert open_dataset(data / file, format="auto").format.partition("(")[0] == format
