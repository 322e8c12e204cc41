"""Announce the part formats, the Parquet exporter, the part writer and the pruner."""

from mrcore import hookimpl


@hookimpl
def mr_part_formats() -> list[type]:
    from mr_parts.compressed import Gzip, Zstd
    from mr_parts.external import ExternalOrc, ExternalParquet
    from mr_parts.parquet import Parquet

    return [Gzip, Zstd, Parquet, ExternalParquet, ExternalOrc]


@hookimpl
def mr_exporters() -> list[type]:
    from mr_parts.parquet import ParquetExporter

    return [ParquetExporter]


@hookimpl
def mr_part_writers() -> list[type]:
    from mr_parts.writer import Writer

    return [Writer]


@hookimpl
def mr_pruners() -> list[type]:
    from mr_parts.pruning import PartPruner

    return [PartPruner]
