"""The formats of the tables that other tools write. pyarrow is loaded only once one is met."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

from mrcore import UsageError
from mrcore.seams import Batch, Layout, Span, Split, Task
from mrcore.storage.external import ExternalFormat


class _ArrowTable(ExternalFormat):
    """A format that pyarrow reads."""

    requires = ("pyarrow",)

    def describe(self, splits: Sequence[Split]) -> list[Split]:
        from mr_parts.external_reading import describe

        return describe(splits, self.name)

    def read(
        self, split: Split, layout: Layout, wanted: Sequence[int], task: Task
    ) -> Iterator[Batch]:
        from mr_parts.external_reading import read

        return read(split, wanted, task)

    def write(self, spans: Iterable[Span], manifest: Any, stream: BinaryIO) -> list[int]:
        raise UsageError(f"{self.name} is only read; to write a table, use --parts parquet")


class ExternalParquet(_ArrowTable):
    """Reads Parquet files that other tools wrote."""

    name = "external-parquet"
    suffix = ".parquet"
    magic = b"PAR1"


class ExternalOrc(_ArrowTable):
    """Reads ORC files."""

    name = "external-orc"
    suffix = ".orc"
    magic = b"ORC"
