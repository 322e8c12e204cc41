"""Recognize a file that was written for mrjob, and find the job in it."""

import ast
import os
from collections.abc import Sequence
from types import ModuleType

from mr_mrjob import api
from mr_mrjob.api.job import MRJob
from mr_mrjob.translation import translate
from mrcore import Job, UsageError
from mrcore.seams import JobLoader

# mrjob's options for its runners, and ours that do the same.
_RUNNER_OPTIONS = {
    "-r": "--engine",
    "--runner": "--engine",
    "-o": "-o",
    "--output-dir": "-o",
    "--num-cores": "--workers",
    "--python-bin": "--python",
    "--py-files": "--include",
    "-q": "--quiet",
    "--quiet": "--quiet",
}


class MRJobLoader(JobLoader):
    """Unchanged `MRJob` classes, as mrjob 0.7.4 runs them."""

    name = "mrjob"

    def accepts(self, path: str) -> bool:
        """Whether the file imports mrjob, itself or through the modules that lie beside it."""
        directory = os.path.dirname(path)
        pending, seen = [path], set[str]()
        while pending:
            imported = _imported_modules(pending.pop()) - seen
            seen |= imported
            neighbours = (os.path.join(directory, *name.split(".")) + ".py" for name in imported)
            pending += filter(os.path.isfile, neighbours)
        return any(name.partition(".")[0] == "mrjob" for name in seen)

    @staticmethod
    def prepare() -> None:
        api.install()

    def job(self, module: ModuleType, class_name: str, arguments: Sequence[str]) -> Job:
        job_class = _job_class(module, class_name)
        try:
            job = job_class(list(arguments))
        except UsageError as error:
            unknown = str(error).partition("unrecognized arguments:")[2].replace("=", " ").split()
            for flag in unknown:
                if ours := _RUNNER_OPTIONS.get(flag):
                    raise UsageError(
                        f"{flag} is for mrjob's runners; put {ours} before --"
                    ) from None
            raise
        return translate(job, arguments)

    def help(self, module: ModuleType, class_name: str) -> str:
        job_class = _job_class(module, class_name)
        # Only the options are wanted, and parsing would miss any that are required.
        declaring = type(job_class.__name__, (job_class,), {"load_options": lambda *_: None})
        parser = declaring([]).arg_parser
        parser.usage = f"mr run {os.path.basename(module.__file__ or '')} -i INPUT -- [options]"
        parser.description = job_class.__doc__
        return str(parser.format_help())


def _syntax_tree(path: str) -> ast.AST:
    with open(path, "rb") as file:
        try:
            return ast.parse(file.read())
        except (SyntaxError, ValueError):
            return ast.parse("")  # Importing the file reports it.


def _imported_modules(path: str) -> set[str]:
    names: set[str] = set()
    for node in ast.walk(_syntax_tree(path)):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.add(node.module)
    return names


def _job_class(module: ModuleType, wanted: str) -> type[MRJob]:
    """Return the class that is named, or else the one that the file runs, or its only one."""
    path = module.__file__ or ""
    classes = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, MRJob) and value is not MRJob
    }
    if wanted:
        if wanted not in classes:
            raise UsageError(f"{path} has no job {wanted}, only {', '.join(classes) or 'none'}")
        return classes[wanted]
    launched = {
        ast.unparse(node.value).removesuffix("()")
        for node in ast.walk(_syntax_tree(path))
        if isinstance(node, ast.Attribute) and node.attr == "run"
    }
    names = [name for name in classes if name in launched] or [
        name for name, value in classes.items() if value.__module__ == module.__name__
    ]
    if not names:
        raise UsageError(f"{path} defines no subclass of MRJob")
    if len(names) > 1:
        raise UsageError(f"{path} defines {', '.join(names)}; choose one, as in {path}:{names[0]}")
    return classes[names[0]]
