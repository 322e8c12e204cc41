"""`mr new-plugin`: write a working plugin package from the templates beside this file."""

import keyword
import os
import re
import sys

import click

from mrcore import MRError, UsageError

# From each template's name to the path of the file that it becomes.
_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "sample.log": "sample.log",
    "init.py": "src/$package/__init__.py",
    "hooks.py": "src/$package/hooks.py",
    "mappers.py": "src/$package/mappers.py",
    "reducers.py": "src/$package/reducers.py",
    "aggregators.py": "src/$package/aggregators.py",
    "importers.py": "src/$package/importers.py",
    "tests.py": "tests/test_$package.py",
}


@click.command("new-plugin")
@click.argument("name")
def new_plugin(name: str) -> None:
    """Write a plugin package in ./NAME.

    It has a working mapper, reducer, aggregator and importer, and their tests.

    \b
    Examples:
      mr new-plugin acme
      pip install -e ./acme && pytest acme
    """
    words = _words_of(name)
    package = "_".join(words)
    if os.path.lexists(name):
        raise MRError(f"./{name} exists already; choose another name, or move it away")
    if owner := _owner_of(package):
        raise UsageError(f"the name {name!r} belongs to {owner}; choose another, as in mr-{name}")
    values = {
        "name": name,
        "package": package,
        "prefix": "".join(map(str.capitalize, words)),
        "format": "-".join([*words, "log"]),
    }
    _write(name, values)
    steps = f"pip install -e ./{name}\n  pytest {name}\n  mr plugins"
    click.echo(f"wrote ./{name}. Next:\n  {steps}", err=True)


def _words_of(name: str) -> list[str]:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise UsageError(
            f"{name!r} cannot name a package. Start with a letter, and use ASCII letters and"
            " digits with - or _ between words, as in acme-logs. It is written in the working"
            " directory, so give no path."
        )
    return re.split("[-_]", name.lower())


def _owner_of(package: str) -> str | None:
    """Return what the new package would hide, or replace when it is installed."""
    from importlib import metadata
    from importlib.util import find_spec

    if keyword.iskeyword(package):
        return "a Python keyword"
    if package in sys.stdlib_module_names:
        return "a module of the standard library"
    try:
        return f"the installed package {metadata.metadata(package)['Name']}"
    except metadata.PackageNotFoundError:
        return "a module that is installed" if find_spec(package) else None


def _write(name: str, values: dict[str, str]) -> None:
    import shutil
    from importlib import resources
    from pathlib import Path
    from string import Template

    templates, directory = resources.files("mr_scaffold") / "template", Path(name)
    directory.mkdir()
    try:
        for template, destination in _FILES.items():
            text = (templates / f"{template}.tmpl").read_text(encoding="utf-8")
            path = directory / Template(destination).substitute(values)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(Template(text).substitute(values), encoding="utf-8")
    except BaseException:
        shutil.rmtree(directory, ignore_errors=True)
        raise
