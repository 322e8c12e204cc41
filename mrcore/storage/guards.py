"""What an output directory may replace, on any file system."""

from collections.abc import Callable, Iterable, Sequence

from mrcore.errors import MRError, printable
from mrcore.storage import dataset
from mrcore.storage.dataset import DatasetSchema


def refuse_overlap(shown: str, resolved: str, protected: Iterable[tuple[str, str]]) -> None:
    """`protected` has pairs of a description and a resolved path. No --force overrides this."""
    for what, path in protected:
        if (path + "/").startswith(resolved.rstrip("/") + "/"):
            verb = "is" if path.rstrip("/") == resolved.rstrip("/") else "holds"
            raise MRError(
                f"the output directory {shown} {verb} {what} ({printable(path)}),"
                " which replacing it would destroy. Choose another."
            )


def refuse_precious(
    shown: str, entries: Sequence[str], read_schema: Callable[[], DatasetSchema | None]
) -> None:
    """Without --force, only the output of an earlier job is replaced."""
    ours = dataset.is_ours if dataset.SCHEMA in entries else ".DS_Store".__eq__
    if foreign := sorted(name for name in entries if not ours(name)):
        raise MRError(
            f"{shown} holds files that no job wrote ({printable(', '.join(foreign[:3]))}"
            f"{', ...' if foreign[3:] else ''}). Choose another directory, or use --force to"
            " delete them."
        )
    if dataset.SCHEMA in entries and (schema := read_schema()) and schema.importer:
        raise MRError(
            f"{shown} is an imported dataset, and its logs may be gone. Choose another directory,"
            " add to it with `mr import --append`, or use --force to replace it."
        )
