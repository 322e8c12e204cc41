"""MRToolkit itself, installed outside the checkout."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def installed_from_git(new_environment, sources, tmp_path_factory):
    repository = shutil.copytree(sources, tmp_path_factory.mktemp("git") / "repository")
    # A hook's GIT_DIR would point at the checkout, and a user's settings may ask for a signature.
    plain = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Add the sources"]):
        subprocess.run(["git", *arguments], cwd=repository, env=plain, check=True)
    environment = new_environment()
    environment.pip("install", f"git+{repository.as_uri()}")
    return environment


@pytest.fixture(params=["installed", "installed_from_git"])
def environment(request):
    return request.getfixturevalue(request.param)


def test_the_main_job_runs_in_an_empty_directory(environment, access_log, top_file_job, tmp_path):
    (tmp_path / "access.log").write_text(access_log)
    shutil.copy(top_file_job, tmp_path)
    environment.mr("import", "apache-combined", "access.log", "-o", "logs", cwd=tmp_path)
    environment.mr("run", "top_file.py", cwd=tmp_path)
    output = (tmp_path / "top-file" / "part-00000").read_text()
    assert output == "/a.png\t3\n/b.png\t1\n/index.html\t1\n"


@pytest.mark.parametrize("package", ["mrcore", "mr_predefined", "mr_importers"])
def test_each_package_is_the_installed_one_and_is_typed(environment, package):
    found = environment.run("python", "-c", f"import {package}; print({package}.__file__)")
    directory = Path(found.stdout.strip()).parent
    assert directory.is_relative_to(environment.root)
    assert (directory / "py.typed").is_file()


def test_the_module_is_the_command_too(installed):
    version = installed.run("python", "-m", "mrcore", "--version").stdout
    assert version.startswith("mrtoolkit ")
    assert version == installed.mr("--version").stdout
