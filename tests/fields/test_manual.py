"""The manual's page of derived fields, against the registry and a real record."""

import json
import re

from mr_predefined import PickMap
from mrcore import Job
from mrcore.testing import run_job
from support import ROOT, mr

PAGE = (ROOT / "docs/fields.md").read_text(encoding="utf-8")


def test_it_lists_what_is_registered():
    registered = [field["name"] for field in json.loads(mr("list-fields", "--json").stdout)]
    assert sorted(re.findall(r"^\| `(\w+)` \|", PAGE, re.M)) == sorted(registered)


def test_its_examples_are_true():
    examples = dict(re.findall(r"^\| `(\w+)` \| [^|]+ \| `([^`]+)`", PAGE, re.M))
    del examples["country"]
    record = {
        "dt_tm": "03/Mar/2024:23:15:30 -0100",
        "request": examples["request"],
        "status": "503",
        "lvl": "ERROR",
        "msg": "order 1001 sent to 192.0.2.1",
        "referer": "https://News.example.net:8443/a",
        "duration_ms": "250",
        "upstream_response_time": "0.100, 0.025",
        "ua": "Mozilla/5.0 (Android 14; Mobile; rv:123.0) Gecko/123.0 Firefox/123.0",
    }
    (found,) = run_job(Job(mapper=PickMap(*examples)), [record])
    assert dict(zip(examples, found, strict=True)) == examples
