"""Announce the engine."""

from mrcore import hookimpl


@hookimpl
def mr_engines() -> list[type]:
    from mr_local.engine import LocalEngine

    return [LocalEngine]
