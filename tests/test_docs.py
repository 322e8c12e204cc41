"""The README and the manual: their examples run, their links work, and the reference is current."""

import inspect
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from mrcore.registry.loading import Registry
from support import EXAMPLES, ROOT, mr, write

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
# These pages import the sample log themselves.
IMPORTING_PAGES = ("README.md", "tutorial.md")


def page_name(page):
    return str(page.relative_to(ROOT))


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8", errors="replace")


def blocks(page, languages):
    """Return the language and the text of each such block of code, in the page's order."""
    return re.findall(rf"^```({languages})\n(.*?)^```$", text_of(page), re.MULTILINE | re.DOTALL)


def output_of(command):
    """Run a command line. One that needs no shell takes the quicker way of `support.mr`."""
    command = command.replace("\\\n", "")
    unquoted = re.sub("'[^']*'", "", command)
    if command.startswith("mr ") and not re.search(r"[|&;<>*$]", unquoted):
        return mr(*shlex.split(command)[1:]).stdout
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "PYTHONUTF8": "1"}
    done = subprocess.run(command, shell=True, capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@pytest.fixture
def _in_a_clone(logs):
    os.symlink(EXAMPLES, "examples")
    os.symlink(logs, "logs")


@pytest.mark.usefixtures("_in_a_clone")
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python|console")], ids=page_name)
def test_examples(page):
    """A block of Python is run, or is saved if its first line is a comment that names a file."""
    if page.name in IMPORTING_PAGES:
        os.unlink("logs")
    namespace = {"__name__": "page"}
    for language, block in blocks(page, "python|console"):
        file_name = re.match(r"# (\w+\.py)\n", block)
        if language == "console":
            for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:[^$].*\n)*)", block, re.M):
                assert output_of(command) == shown, command
        elif file_name:
            write(file_name[1], block)
        else:
            exec(block, namespace)


@pytest.mark.usefixtures("_in_a_clone")
def test_the_readmes_two_commands():
    (_, first), (_, tests), *_ = blocks("README.md", "sh")
    assert output_of(first.rpartition(".venv/bin/")[2]).count("\n") == 10
    assert tests.strip() in text_of(".ci/run")


@pytest.mark.usefixtures("_in_a_clone")
@pytest.mark.parametrize("kind", ["mapper", "reducer", "aggregator"])
def test_the_examples_that_describe_shows(kind):
    os.symlink(EXAMPLES / "statuses.tsv", "statuses.tsv")
    mr("summarize", "-i", "logs", "--by", "ip", "-o", "by-ip")
    os.symlink("by-ip", "bytes-by-ip")
    for entry in Registry(print).entries(kind):
        assert output_of(inspect.getdoc(entry.component).partition("Example: ")[2]), entry.name


def test_the_reference_is_what_the_code_generates():
    generator = runpy.run_path(str(DOCS / "generate.py"))
    generated = []
    for page in sorted(generator["REFERENCE"].glob("*.md")):
        text = text_of(page)
        assert text == generator["regenerated"](text), "run `python docs/generate.py`"
        generated += [part[2] for part in generator["MARKED"].finditer(text)]
    assert sorted(generated) == sorted(generator["SECTIONS"])


def test_the_index_lists_every_page():
    index = DOCS / "index.md"
    listed = {DOCS / path for path in re.findall(r"\]\((.*?)\)", text_of(index))}
    assert {index, *listed} == set(DOCS.rglob("*.md"))


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", text_of(page), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        headings = re.findall(r"^#+ (.*)", text_of(page.parent / path if path else page), re.M)
        anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
        assert anchor in ("", *anchors), (path, anchor)
