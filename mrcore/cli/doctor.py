"""`mr doctor`: what is installed, what is missing, and whether a cluster can run our tasks."""

import platform
import shutil
import sys
import tempfile
from importlib.metadata import version
from typing import Any

import click

from mrcore import wire
from mrcore.cli.options import options
from mrcore.cli.terminal import Console
from mrcore.errors import MRError
from mrcore.hadoop import installation
from mrcore.hadoop.filesystem import HadoopStore
from mrcore.hadoop.output import Destination
from mrcore.hadoop.probe import ReportPython
from mrcore.registry import BASES
from mrcore.runner import run_job
from mrcore.settings import Settings, usable_cpus
from mrcore.stages.declaration import Outline, Stage


def _tell(subject: str, finding: str) -> None:
    click.echo(f"{subject:<15}{finding}")


@click.command()
@options("engine", "hadoop_options", "streaming_jar", "python", "archive")
@click.pass_obj
def doctor(console: Console, /, **given: Any) -> None:
    """Say what is installed and what is missing.

    With --engine hadoop, also run a tiny job that reports the nodes' Python.

    \b
    Example:
      mr doctor --engine hadoop --python /usr/bin/python3.11
    """
    settings, registry = Settings.checked(**given), console.registry
    _tell("mrtoolkit", version("mrtoolkit"))
    _tell("python", f"{platform.python_version()} ({sys.executable})")
    _tell("workers", str(usable_cpus()))
    spills = tempfile.gettempdir()
    _tell("spills", f"{spills} ({shutil.disk_usage(spills).free >> 30:,} GB free)")
    _tell("components", ", ".join(f"{len(registry.entries(kind))} {kind}s" for kind in BASES))
    for plugin, reason in registry.failures.items():
        _tell("broken plugin", f"{plugin.name}: {reason}")

    hadoop = installation.find_command("hadoop")
    jar = installation.find_streaming_jar(settings.streaming_jar)
    missing = "missing; only --engine hadoop needs it"
    _tell("hadoop", f"{hadoop} ({_hadoop_version(hadoop)})" if hadoop else missing)
    _tell("streaming jar", jar or missing)
    if settings.engine == "hadoop":
        if not hadoop or not jar:
            raise MRError(installation.NO_JAR if hadoop else installation.NO_HADOOP)
        _probe(settings, console)


def _hadoop_version(hadoop: str) -> str:
    done = installation.call([hadoop, "version"])
    if done.returncode:
        return f"it fails: {' '.join(installation.complaints(done.stderr)[:2])}"
    return wire.decode(done.stdout).partition("\n")[0]


def _probe(settings: Settings, console: Console) -> None:
    store = HadoopStore.connect(settings)
    _tell("file system", store.default)
    scratch = Destination(store, None, force=False)
    with scratch.claimed([], []):
        store.fs("-put", "-", f"{scratch.work}/probe", stdin=b"probe\n")
        job = Outline((Stage(ReportPython),), indir=f"{scratch.work}/probe")
        (node,) = run_job(job, settings, console, None).records
    _tell("nodes' python", f"{node.version} ({node.executable} on {node.host})")
