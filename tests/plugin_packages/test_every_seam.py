"""The manual's examples of each extension point, as a team's installed package."""

import re

import pytest

from support import ROOT

PAGES = ("how-to/plugins.md", "reference/extension-points.md")
HEADINGS = ("Derived fields", "Exporters", "Engines", "Stores", "Part formats", "Job loaders")


def block_under(heading):
    text = "".join((ROOT / "docs" / page).read_text(encoding="utf-8") for page in PAGES)
    return re.search(rf"(?ms)^## {heading}\n.*?^```py(?:thon)?\n(.*?)^```", text)[1]


@pytest.fixture(scope="module")
def team(installed, plugin_project, tmp_path_factory):
    project = plugin_project("acme", "\n".join(map(block_under, HEADINGS)))
    return installed.with_overlay(tmp_path_factory.mktemp("seams"), [project])


def test_they_are_listed(team):
    assert ("memory", "acme", "1.2.3") in team.listed("engine")
    assert ("side", "acme", "1.2.3") in team.listed("field")
    counts = "1 exporter, 1 engine, 1 job loader, 1 store, 1 part format, 1 field"
    assert counts in team.mr("plugins").stdout
    assert "Directories under $SHELF" in team.mr("describe", "shelf").stdout
    assert "--own-network" in team.mr("summarize", "--help").stdout


def test_they_work_together(team, tmp_path, monkeypatch):
    monkeypatch.setenv("SHELF", str(tmp_path))
    (tmp_path / "in.csv").write_text("ip\n10.0.0.1\n192.0.2.1\n10.0.0.1\n-\n")
    team.mr("import", "csv", tmp_path / "in.csv", "-o", "shelf://logs")
    there = ("--engine", "memory", "--parts", "json-columns", "-o", "shelf://by-ip")
    team.mr("summarize", "shelf://logs", "--by", "ip", *there)
    assert (tmp_path / "by-ip/part-00000.json").exists()

    question = ("summarize", "shelf://by-ip", "--by", "side", 'hits=Sum("count")')
    done = team.mr(*question, "--own-network", "192.")
    assert done.stdout == "\t1\ninside\t1\noutside\t2\n"
    assert "so their side is empty" in done.stderr
    done = team.mr(*question, "--where", "side=inside", "--as", "assignments")
    assert done.stdout == "side: inside\nhits: 2\n\n"


def test_the_job_loader_runs_a_file_of_its_kind(team, tmp_path):
    job, log = tmp_path / "only.py", tmp_path / "in"
    job.write_text('def keep(record, *words):\n    "Name keys."\n    return record[0] in words\n')
    log.write_text("a\t1\nb\t2\nc\t3\n")
    assert team.mr("run", job, "-i", log, "--", "a", "c").stdout == "a\t1\nc\t3\n"
    assert "Name keys." in team.mr("run", job, "--help").stdout


def test_the_engine_and_the_store_pass_the_conformance_suite(team, tmp_path):
    (tmp_path / "test_acme.py").write_text(block_under("Conformance"))
    done = team.run("python", "-m", "pytest", "-q", "-p", "no:cacheprovider", cwd=tmp_path)
    assert re.search(r"^1\d passed", done.stdout, re.M)
