"""Write the one row of an ungrouped question over no records. Its job writes none."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from mrcore.cli import say
from mrcore.seams import Manifest, Part, Store, part_name

_SIDE_DIRECTORIES = ("_rejected", "_stages")


def publish_zeros(store: Store, outdir: str, names: Sequence[str], zeros: Sequence[str]) -> None:
    """Replace the empty dataset by one with this record, and with all that the run kept aside."""
    root = store.qualify(outdir)
    aside = [file for name in _SIDE_DIRECTORIES for file in store.find(f"{root}/{name}") or ()]
    with store.transaction(outdir, lambda: None, say) as transaction:
        for file, stream in zip(aside, store.open_each(aside), strict=True):
            copy = Path(transaction.directory, store.qualify(file.path).removeprefix(f"{root}/"))
            copy.parent.mkdir(parents=True, exist_ok=True)
            with copy.open("wb") as kept:
                shutil.copyfileobj(stream, kept)
        size = Path(transaction.directory, part_name(0)).write_text("\t".join(zeros) + "\n")
        Manifest(tuple(names), parts=[Part(part_name(0), 1, size)]).seal(transaction.directory)
        transaction.commit()
