"""Announce the log formats. A family imports its own only when asked, as tasks need just one."""

from pathlib import Path

from mr_importers import apps, detection, system, tables, web
from mrcore import Importer, hookimpl


@hookimpl
def mr_importers() -> list[type[Importer]]:
    return [
        format for family in (detection, web, system, tables, apps) for format in family.formats()
    ]


@hookimpl(specname="mr_importers")
def format_files() -> list[Path]:
    return sorted(Path(__file__).with_name("formats").glob("*.toml"))
