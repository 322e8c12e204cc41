"""The contract by which a plugin lets `mr run` take job files of another kind."""

from collections.abc import Sequence
from types import ModuleType
from typing import ClassVar

from mrcore.run.job import Job


class JobLoader:
    """Makes a `Job` from a Python file that was written for another toolkit.

    `mr run` asks the loaders about each job file that does not import mrcore.
    """

    name: ClassVar[str]

    def accepts(self, path: str) -> bool:
        """Return whether the file is of this kind, without running it."""
        raise NotImplementedError

    @staticmethod
    def prepare() -> None:
        """Run before the file is imported, in the client and in each task's process."""

    def job(self, module: ModuleType, class_name: str, arguments: Sequence[str]) -> Job:
        """Return the job in the imported file.

        `class_name` is that of `JOB.py:Class`, or empty. `arguments` are the words after `--`.
        """
        raise NotImplementedError

    def help(self, module: ModuleType, class_name: str) -> str:
        """Return what `mr run JOB.py --help` says of the job's own arguments."""
        return ""
