"""Announce the log formats. A family imports its own only when asked, as tasks need just one."""

from pathlib import Path

from mr_importers import apps, detection, system, tables, web
from mrcore import Importer, hookimpl


@hookimpl
def mr_importers() -> list[type[Importer] | Path]:
    families = (detection, web, system, tables, apps)
    classes = [format for family in families for format in family.formats()]
    return [*classes, *sorted(Path(__file__).with_name("formats").glob("*.toml"))]
