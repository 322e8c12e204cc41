"""Virtual environments that hold MRToolkit as a user would have it, away from the checkout.

Third-party packages are linked in from the running environment, so pip needs no index.
"""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import venv
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

CHECKOUT = Path(__file__).parents[2]
SOURCES = ("pyproject.toml", "README.md", ".gitignore", "mrcore", "plugins", "importers")
TOOLS = ("pip", "hatchling", "pytest")
OFFLINE = ("--no-index", "--no-build-isolation", "--no-cache-dir", "--quiet")

PLUGIN_PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "{name}"
version = "1.2.3"

[project.entry-points.mrtoolkit]
plugin = "{package}"
"""


@dataclass(frozen=True)
class Environment:
    root: Path
    # Further packages, which only the commands run through this object can see.
    overlay: Path | None = None

    def run(self, program, *arguments, cwd=None, stdin="", status=0):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "PYTEST"))}
        done = subprocess.run(
            [self.root / "bin" / program, *arguments],
            cwd=cwd or self.root,
            env=inherited | ({"PYTHONPATH": str(self.overlay)} if self.overlay else {}),
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def mr(self, *arguments, **options):
        return self.run("mr", *arguments, **options)

    def pip(self, command, *arguments, cwd=None):
        self.run("python", "-m", "pip", command, *OFFLINE, *arguments, cwd=cwd)

    def with_overlay(self, directory, projects):
        self.pip("install", "--no-compile", "--target", directory, *projects)
        return replace(self, overlay=directory)

    def listed(self, kind):
        """The name, distribution and version of each component of a kind."""
        entries = json.loads(self.mr(f"list-{kind}s", "--json").stdout)
        return [(entry["name"], entry["distribution"], entry["version"]) for entry in entries]


def _required_by(name):
    requirements = map(Requirement, metadata.requires(name) or ())
    return [r.name for r in requirements if not r.marker or r.marker.evaluate({"extra": ""})]


@pytest.fixture(scope="session")
def third_party(tmp_path_factory):
    """A directory with the tools and MRToolkit's declared dependencies, and nothing else."""
    directory = tmp_path_factory.mktemp("third-party")
    wanted = [*TOOLS, *_required_by("mrtoolkit")]
    for name in wanted:
        try:
            distribution = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            pytest.fail(f"these tests need {name}: {sys.executable} -m pip install {name}")
        wanted += [other for other in _required_by(name) if other not in wanted]
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (directory / top).exists():
                (directory / top).symlink_to(distribution.locate_file(top))
    return directory


@pytest.fixture(scope="session")
def new_environment(tmp_path_factory, third_party):
    def create():
        root = tmp_path_factory.mktemp("venv")
        venv.create(root, symlinks=True)
        (site_packages,) = root.glob("lib/*/site-packages")
        (site_packages / "third-party.pth").write_text(f"{third_party}\n")
        return Environment(root)

    return create


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    """A copy of the source files as they stand, committed or not."""
    copy = tmp_path_factory.mktemp("sources")
    for name in SOURCES:
        if (CHECKOUT / name).is_dir():
            shutil.copytree(CHECKOUT / name, copy / name, ignore=shutil.ignore_patterns("*.pyc"))
        else:
            shutil.copy(CHECKOUT / name, copy)
    return copy


@pytest.fixture(scope="session")
def installed(new_environment, sources, tmp_path_factory):
    """The environment that the tests share, with MRToolkit from a built wheel."""
    environment, wheels = new_environment(), tmp_path_factory.mktemp("wheels")
    environment.pip("wheel", "--no-deps", "--wheel-dir", wheels, sources)
    environment.pip("install", *wheels.glob("mrtoolkit-*.whl"))
    return environment


@pytest.fixture(scope="session")
def plugin_project(tmp_path_factory):
    """Write a project whose one module is its plugin, and return the directory."""

    def write(name, *sources):
        project, package = tmp_path_factory.mktemp(name), name.replace("-", "_")
        (project / "pyproject.toml").write_text(PLUGIN_PROJECT.format(name=name, package=package))
        (project / package).mkdir()
        (project / package / "__init__.py").write_text("".join(map(textwrap.dedent, sources)))
        return project

    return write


@pytest.fixture(scope="session")
def access_log():
    hits = [("/a.png", 30), ("/index.html", 5), ("/a.png", 100), ("/b.png", "-"), ("/a.png", 40)]
    return "".join(
        f'192.0.2.1 - - [01/Mar/2024:10:00:00 +0000] "GET {path} HTTP/1.1" 200 {size} "-" "curl"\n'
        for path, size in hits
    )


@pytest.fixture(scope="session")
def top_file_job():
    return CHECKOUT / "examples" / "top_file.py"
