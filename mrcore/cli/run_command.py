"""`mr run`."""

import inspect
import os
import re
from collections.abc import Sequence
from typing import Any

import click

from mrcore.cli import flags
from mrcore.cli.commanding import component, execute
from mrcore.cli.flags import completing, job_options, key_values
from mrcore.cli.parameters import arguments_for, parameters_of
from mrcore.cli.terminal import Console
from mrcore.errors import MRError, UsageError, unknown, user_traceback
from mrcore.registry.loading import Registry
from mrcore.reporter import printing_to_stderr
from mrcore.run.job import Job
from mrcore.run.job_loader import JobLoader
from mrcore.run.stats import recording

_OWN_ARGUMENTS = "mrcore.run.arguments"


class _RunCommand(click.Command):
    """Sets aside the words after `--`, which click would mix with the job file."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args:
            ctx.meta[_OWN_ARGUMENTS] = args[args.index("--") + 1 :]
        return super().parse_args(ctx, args)


@click.command(cls=_RunCommand, add_help_option=False)
@click.argument(
    "job_files", metavar="[JOB.py[:Class]] [-- JOB'S FLAGS]", nargs=-1, type=click.Path()
)
@click.option(
    "--map", "mapper", metavar="SPEC", shell_complete=completing("mapper"), help="Use this mapper."
)
@click.option(
    "--reduce",
    "reducer",
    metavar="SPEC",
    shell_complete=completing("reducer"),
    help="Use this reducer.",
)
@click.option(
    "-p", "--param", "given", metavar="NAME=VALUE", multiple=True, callback=key_values,
    help="Pass a parameter to the job's constructor. May repeat.",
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
      mr run mrjob_grep.py -i book.txt -- --expression whale
    """
    # The job file itself may follow the `--`.
    own_count = min(len(ctx.meta.get(_OWN_ARGUMENTS, ())), max(0, len(job_files) - 1))
    own_arguments = job_files[len(job_files) - own_count :]
    job_files = job_files[: len(job_files) - own_count]
    registry = ctx.ensure_object(Console).registry
    if help or own_arguments in (("-h",), ("--help",)):
        click.echo(_help(ctx, _JobFile(job_files[0], registry) if job_files else None))
        return
    # A job that cannot even be made has failed too.
    with recording(ctx.ensure_object(Console), flags.settings()) as record:
        if len(job_files) + bool(mapper or reducer) != 1 or (given and not job_files):
            several = " To read several paths, repeat -i or quote a glob." if job_files else ""
            own = " with its -p" if given else ""
            raise UsageError(f"give either one job file{own}, or --map and --reduce.{several}")
        if job_files:
            job = _JobFile(job_files[0], registry).job(given, own_arguments)
        else:
            job = Job(
                mapper=component(mapper, "mapper") if mapper else None,
                reducer=component(reducer, "reducer") if reducer else None,
            )
        record(execute(job, **settings, stats=None))


def _help(ctx: click.Context, job_file: "_JobFile | None") -> str:
    formatter = ctx.make_formatter()
    ctx.command.format_help(ctx, formatter)
    if job_file and job_file.loader:
        formatter.write(f"\n{job_file.loader.help(job_file.module, job_file.class_name)}")
    elif job_file:
        job = job_file.job_class()
        with formatter.section(f"Parameters of {job.__name__}"):
            formatter.write_text(inspect.cleandoc(job.__doc__ or ""))
            formatter.write_dl([each.row() for each in parameters_of(job)] or [("none", "")])
    return formatter.getvalue().rstrip()


class _JobFile:
    """Imports the file of an argument `JOB.py` or `JOB.py:Class`, and makes its job."""

    def __init__(self, argument: str, registry: Registry) -> None:
        from mrcore.shipping import jobfile

        self.path, self.class_name = argument, ""
        if ":" in argument and not os.path.exists(argument):
            self.path, _, self.class_name = argument.rpartition(":")
        if not os.path.isfile(self.path):
            raise MRError(f"there is no job file {self.path}")
        self.loader = _loader_of(self.path, registry)
        stem = os.path.splitext(os.path.basename(self.path))[0]
        name = "mr_job_" + re.sub(r"\W", "_", stem, flags=re.ASCII)
        self.module = jobfile.load(name, self.path, self.loader.prepare if self.loader else None)

    def job(self, parameters: dict[str, str], own_arguments: Sequence[str]) -> Job:
        """Make the job. One of ours takes `parameters`, and a loader's takes `own_arguments`."""
        if self.loader and parameters:
            raise UsageError(f"{self.path} takes its own flags after --, and no -p")
        if own_arguments and not self.loader:
            raise UsageError(f"{self.path} takes -p NAME=VALUE, and nothing after --")
        try:
            with printing_to_stderr():
                if self.loader:
                    return self.loader.job(self.module, self.class_name, own_arguments)
                job_class = self.job_class()
                return job_class(**arguments_for(job_class, parameters))
        except UsageError:
            raise
        except Exception as error:
            what = f"the job of {self.path}" if self.loader else self.job_class().__name__
            raise MRError(f"cannot create {what}:\n{user_traceback(error)}") from error

    def job_class(self) -> type[Job]:
        """Return the subclass of `Job` that was named, or else the only one that is defined."""
        jobs = {
            name: value
            for name, value in vars(self.module).items()
            if isinstance(value, type) and issubclass(value, Job) and value is not Job
        }
        if self.class_name:
            if self.class_name not in jobs:
                raise UsageError(unknown("job", self.class_name, jobs))
            return jobs[self.class_name]
        own = [name for name, job in jobs.items() if job.__module__ == self.module.__name__]
        if not own:
            raise UsageError(f"{self.path} defines no subclass of mrcore.Job")
        if len(own) > 1:
            raise UsageError(
                f"{self.path} defines {', '.join(own)}; choose one, as in {self.path}:{own[0]}"
            )
        return jobs[own[0]]


def _loader_of(path: str, registry: Registry) -> JobLoader | None:
    """Return the plugin's loader that takes a job file, if the file is not one of ours."""
    with open(path, "rb") as file:
        # Loading the plugins to ask them would slow every small job.
        if re.search(rb"(?m)^(from|import) +mrcore\b", file.read()):
            return None
    loaders = (entry.component() for entry in registry.entries("job_loader"))
    return next((loader for loader in loaders if loader.accepts(path)), None)
