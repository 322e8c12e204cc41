"""`mr run`."""

import inspect
import os
import re
from typing import Any

import click

from mrcore.cli import flags
from mrcore.cli.commanding import component, execute
from mrcore.cli.flags import completing, job_options, key_values
from mrcore.cli.parameters import arguments_for, parameters_of
from mrcore.cli.terminal import Console
from mrcore.errors import MRError, UsageError, unknown, user_traceback
from mrcore.reporter import printing_to_stderr
from mrcore.run.job import Job
from mrcore.run.stats import recording


@click.command(add_help_option=False)
@click.argument("job_files", metavar="[JOB.py[:Class]]", nargs=-1, type=click.Path())
@click.option(
    "--map", "mapper", metavar="SPEC", shell_complete=completing("mapper"), help="The mapper."
)
@click.option(
    "--reduce", "reducer", metavar="SPEC", shell_complete=completing("reducer"), help="The reducer."
)
@click.option(
    "-p", "--param", "given", metavar="NAME=VALUE", multiple=True, callback=key_values,
    help="A parameter of the job's constructor. May repeat.",
)  # fmt: skip
@job_options
@click.option("-h", "--help", is_flag=True, help="Show this, and the parameters of a JOB.py.")
@click.pass_context
def run(
    ctx: click.Context,
    /,
    job_files: tuple[str, ...],
    mapper: str | None,
    reducer: str | None,
    given: dict[str, str],
    help: bool,
    **settings: Any,
) -> None:
    """Run a job file, or registered components.

    A SPEC is a name, or a call with literal arguments.

    \b
    Examples:
      mr run top_file.py
      mr run top_file.py -i access.log --format apache-combined -o -
      mr run --map 'SelectMap("^GET", 4)' --reduce UniqueCountReduce -i logs
      mr run daily.py -p day=2024-03-01 --quiet --stats daily.json
      mr run top_file.py --engine hadoop --reducers 8
    """
    if help:
        click.echo(_help(ctx, _job_class(job_files[0]) if job_files else None))
        return
    # A job that cannot even be made has failed too.
    with recording(ctx.ensure_object(Console), flags.settings()) as record:
        if len(job_files) + bool(mapper or reducer) != 1 or (given and not job_files):
            several = " To read several paths, repeat -i or quote a glob." if job_files else ""
            own = " with its -p" if given else ""
            raise UsageError(f"give either one job file{own}, or --map and --reduce.{several}")
        if job_files:
            job = _created(_job_class(job_files[0]), given)
        else:
            job = Job(
                mapper=component(mapper, "mapper") if mapper else None,
                reducer=component(reducer, "reducer") if reducer else None,
            )
        record(execute(job, **settings, stats=None))


def _help(ctx: click.Context, job: type[Job] | None) -> str:
    formatter = ctx.make_formatter()
    ctx.command.format_help(ctx, formatter)
    if job:
        with formatter.section(f"Parameters of {job.__name__}"):
            formatter.write_text(inspect.cleandoc(job.__doc__ or ""))
            formatter.write_dl([each.row() for each in parameters_of(job)] or [("none", "")])
    return formatter.getvalue().rstrip()


def _created(job: type[Job], given: dict[str, str]) -> Job:
    with printing_to_stderr():
        arguments = arguments_for(job, given)
        try:
            return job(**arguments)
        except UsageError:
            raise
        except Exception as error:
            raise MRError(f"cannot create {job.__name__}:\n{user_traceback(error)}") from error


def _job_class(argument: str) -> type[Job]:
    from mrcore.shipping import jobfile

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
    return jobs[wanted]
