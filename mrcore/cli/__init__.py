"""The `mr` command, and what a plugin's own commands build on."""

from mrcore.cli.app import main
from mrcore.cli.running import component, execute, job_options

__all__ = ["component", "execute", "job_options", "main"]
