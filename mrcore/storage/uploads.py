"""Upload parts straight to their place, under names that no other commit or task attempt has.

`part-00003.parquet` becomes `part-00003-COMMIT-ATTEMPT.parquet`. No reader of ours opens it until a
manifest lists it, so a task may run again, or twice at once.
"""

import os
import re
import tempfile
import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from mrcore.storage.manifest import COMMITTED, SCHEMA, Manifest, Part

_TAG = re.compile(r"-([0-9a-f]{20})-[0-9a-f]{8}(?=\.[^/]*$|$)")


class Destination(NamedTuple):
    """Says where the parts of one commit go. It pickles, for tasks on other machines."""

    # A `Store`, whose module imports this one.
    store: Any
    directory: str
    commit_id: str

    def upload(self, directory: str, parts: Sequence[Part]) -> list[Part]:
        """Move parts here from a local directory, and return them under their new names."""
        names = self.upload_files(directory, [part.name for part in parts])
        return [part._replace(name=name) for part, name in zip(parts, names, strict=True)]

    def upload_files(self, directory: str, names: Sequence[str]) -> list[str]:
        """Move files here from a local directory, and return their new names."""
        tag = f"-{self.commit_id}-{os.urandom(4).hex()}"
        tagged = [_with_tag(name, tag) for name in names]
        if names:
            with tempfile.TemporaryDirectory(prefix=".mr-upload-", dir=directory) as outgoing:
                for name, new_name in zip(names, tagged, strict=True):
                    target = os.path.join(outgoing, new_name)
                    os.makedirs(os.path.dirname(target), exist_ok=True)
                    os.rename(os.path.join(directory, name), target)
                self.store.put(outgoing, self.directory)
        return tagged

    def has(self, name: str) -> bool:
        """Return whether a file was uploaded for this commit."""
        return commit_id_of(name) == self.commit_id

    def delete_unlisted(self, directory: str) -> None:
        """Delete what other attempts uploaded, by the manifest in a local directory."""
        try:
            with open(os.path.join(directory, SCHEMA), "rb") as file:
                text = file.read()
        except FileNotFoundError:
            return
        if self.commit_id.encode() in text:
            listed = {part.name for part in Manifest.from_json(text, directory).parts or ()}
            unlisted = self.store.files_below(self.directory).keys() - listed
            self.store.delete([f"{self.directory}/{name}" for name in unlisted if self.has(name)])


def _with_tag(name: str, tag: str) -> str:
    if name.startswith(COMMITTED):
        name = name.partition("/")[2]
    folder, base = os.path.split(without_tag(name))
    stem, dot, suffix = base.partition(".")
    return os.path.join(folder, stem + tag + dot + suffix)


def without_tag(name: str) -> str:
    """Return the name that a file had before it was uploaded."""
    return _TAG.sub("", name)


def commit_id_of(path: str) -> str | None:
    """Return the id of the commit that a file was uploaded for, or None for any other file."""
    match = _TAG.search(path)
    return match[1] if match else None


def new_commit_id() -> str:
    """Return a unique id, which also tells the machine and the process of its writer."""
    return f"{_machine()}{os.getpid():06x}{os.urandom(3).hex()}"


def writer_is_running(commit_id: str) -> bool | None:
    """Return whether the process of a commit still runs, or None if it is another machine's."""
    if commit_id[:8] != _machine():
        return None
    try:
        os.kill(int(commit_id[8:14], 16), 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


@cache
def _machine() -> str:
    """Return a checksum that two processes share only if they can see each other's ids."""
    try:
        # Containers may share a host name, and so may the copies of a virtual machine.
        with open("/proc/sys/kernel/random/boot_id") as file:
            identity = file.read() + os.readlink("/proc/self/ns/pid")
    except OSError:
        import uuid

        identity = str(uuid.getnode())
    return f"{zlib.crc32((os.uname().nodename + identity).encode()):08x}"
