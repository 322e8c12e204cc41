"""`mr run`, and the parts of it that plugins' commands reuse."""

import contextlib
import os
import re
import sys
from typing import Any

import click

from mrcore.cli.options import Command, completing, options
from mrcore.cli.terminal import Console
from mrcore.errors import MRError, UsageError, unknown, user_traceback
from mrcore.job import Job, outline
from mrcore.settings import Settings


def job_options(command: Command) -> Command:
    """Give a click command the options of `mr run`, to pass on to `execute`."""
    return options()(command)


def _console() -> Console:
    return click.get_current_context().ensure_object(Console)


def component(spec: str, kind: str) -> Any:
    """Build the registered "mapper", "reducer", "aggregator" or "importer" that a SPEC names."""
    from mrcore.spec import parse_spec

    registry = _console().registry
    with contextlib.redirect_stdout(sys.stderr):
        return parse_spec(spec, kind, registry)


def execute(job: Job, *, table: bool = False, **settings: Any) -> None:
    """Run a job as `mr run` does. With `table`, a terminal gets a table in place of TSV."""
    from mrcore.runner import run_job

    settings["indir"] = settings.get("indir") or None  # With no -i, click gives an empty tuple.
    console, checked = _console(), Settings.checked(**settings)
    if checked.debug:
        console.shows_progress = False
    if table and console.at_terminal and not checked.dry_run:
        import tempfile

        from mrcore.cli import tables

        with tempfile.TemporaryFile() as spool:
            result = run_job(outline(job), checked, console, spool.write, console.registry)
            if not result.outdir:
                tables.print_table(result.fields, tables.spooled_rows(spool))
    else:
        result = run_job(outline(job), checked, console, console.write, console.registry)
    if not checked.dry_run:
        console.report(result)


@click.command()
@click.argument("job_files", metavar="[JOB.py[:Class]]", nargs=-1, type=click.Path())
@click.option(
    "--map", "mapper", metavar="SPEC", shell_complete=completing("mapper"), help="The mapper."
)
@click.option(
    "--reduce", "reducer", metavar="SPEC", shell_complete=completing("reducer"), help="The reducer."
)
@job_options
def run(
    job_files: tuple[str, ...], mapper: str | None, reducer: str | None, **settings: Any
) -> None:
    """Run a job file, or registered components.

    A SPEC is a name, or a call with literal arguments.

    \b
    Examples:
      mr run top_file.py
      mr run top_file.py -i access.log --format apache-combined -o -
      mr run --map 'SelectMap("^GET", 4)' --reduce UniqueCountReduce -i logs
      mr run top_file.py --engine hadoop --reducers 8
    """
    if len(job_files) + bool(mapper or reducer) != 1:
        several = " To read several paths, repeat -i or quote a glob." if job_files else ""
        raise UsageError(f"give either one job file, or --map and --reduce.{several}")
    if job_files:
        with contextlib.redirect_stdout(sys.stderr):
            job = _load_job(job_files[0])
    else:
        job = Job(
            mapper=component(mapper, "mapper") if mapper else None,
            reducer=component(reducer, "reducer") if reducer else None,
        )
    execute(job, **settings)


def _load_job(argument: str) -> Job:
    from mrcore.stages import jobfile

    path, wanted = argument, ""
    if ":" in argument and not os.path.exists(argument):
        path, _, wanted = argument.rpartition(":")
    if not os.path.isfile(path):
        raise MRError(f"there is no job file {path}")
    stem = os.path.splitext(os.path.basename(path))[0]
    module = jobfile.load("mr_job_" + re.sub(r"\W", "_", stem, flags=re.ASCII), path)
    jobs = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Job) and value is not Job
    }
    if wanted and wanted not in jobs:
        raise UsageError(unknown("job", wanted, jobs))
    if not wanted:
        own = [name for name, job in jobs.items() if job.__module__ == module.__name__]
        if not own:
            raise UsageError(f"{path} defines no subclass of mrcore.Job")
        if len(own) > 1:
            raise UsageError(f"{path} defines {', '.join(own)}; choose one, as in {path}:{own[0]}")
        wanted = own[0]
    try:
        return jobs[wanted]()
    except Exception as error:
        raise MRError(f"cannot create {wanted}:\n{user_traceback(error)}") from error
