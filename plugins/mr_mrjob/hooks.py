"""Announce the loader of mrjob's job files."""

from typing import Any

from mrcore import hookimpl


@hookimpl
def mr_job_loaders() -> list[type[Any]]:
    from mr_mrjob.loader import MRJobLoader

    return [MRJobLoader]
