"""`mr doctor`: what is installed, what is missing, and whether a cluster can run our tasks."""

import platform
import sys
from importlib.metadata import version
from typing import Any

import click

from mrcore.cli import flags
from mrcore.cli.terminal import Console
from mrcore.model.components import Mapper
from mrcore.model.declaration import JobSpec, Stage
from mrcore.model.records import Record
from mrcore.registry.loading import COMPONENTS
from mrcore.run.engine import Trial
from mrcore.run.launch import launch, make_engine
from mrcore.run.settings import Settings


def _tell(subject: str, finding: str) -> None:
    click.echo(f"{subject:<15}{finding}")


@click.command()
@flags.options("engine", "hadoop_options")
@flags.engine_options
@click.pass_obj
def doctor(console: Console, /, **given: Any) -> None:
    """Say what is installed and what is missing.

    With --engine, also try that engine: on Hadoop, a tiny job reports the nodes' Python.

    \b
    Example:
      mr doctor --engine hadoop --python /usr/bin/python3.11
    """
    settings, registry = Settings.checked(**flags.settings(**given)), console.registry
    chosen = make_engine(settings.engine, settings, registry)
    _tell("mrtoolkit", version("mrtoolkit"))
    _tell("python", f"{platform.python_version()} ({sys.executable})")
    _tell("components", ", ".join(f"{len(registry.entries(kind))} {kind}s" for kind in COMPONENTS))
    for plugin, reason in registry.failures.items():
        _tell("broken plugin", f"{plugin.name}: {reason}")

    def run(mapper: type[Mapper], path: str) -> list[Record]:
        return launch(JobSpec((Stage(mapper),), indir=path), settings, console, None).records

    trial = Trial(registry.find_store(chosen.scheme)(settings.properties), run)
    for entry in sorted(registry.entries("engine"), key=lambda entry: entry.name != "local"):
        engine = make_engine(entry.name, settings, registry)
        for subject, finding in engine.diagnose(trial if type(engine) is type(chosen) else None):
            _tell(subject, finding)
