"""The `mr` command, and what a plugin's own commands build on."""

from mrcore.cli.app import main
from mrcore.cli.commanding import (
    component,
    component_class,
    execute,
    installed,
    prepared,
    report,
    say,
)
from mrcore.cli.flags import job_options, option_for, options, settings

__all__ = [
    "component",
    "component_class",
    "execute",
    "installed",
    "job_options",
    "main",
    "option_for",
    "options",
    "prepared",
    "report",
    "say",
    "settings",
]
