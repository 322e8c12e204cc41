"""The options of the Hadoop engine."""

from collections.abc import Sequence
from typing import Any

import attrs


def _about(metavar: str, help: str, engines: str = "Hadoop") -> dict[str, str]:
    return {"metavar": metavar, "help": f"{engines}: {help}"}


@attrs.define(slots=False)
class Options:
    streaming_jar: Any = attrs.field(default=None, metadata=_about("JAR", "the streaming jar."))
    python: Any = attrs.field(
        default=None,
        metadata=_about("PATH", "the nodes' Python.  [default: python3]", "Hadoop, Spark"),
    )
    include: Sequence[str] = attrs.field(
        default=(),
        metadata=_about("PACKAGE", "also ship this package. May repeat.", "Hadoop, Spark"),
    )
    archive: Any = attrs.field(
        default=None, metadata=_about("FILE", "ship a packed environment and use its Python.")
    )
