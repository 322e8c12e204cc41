"""Pack all that a job needs into a zip or a directory, and check that it loads on its own.

tasks.pickle   the `Tasks`    job/    files that are no importable module
lib/           packages       side/   side files

A node unpacks it, puts `lib` on `sys.path`, and calls `Tasks.from_bundle`.
"""

import contextlib
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import cache_from_source
from pathlib import Path
from typing import Protocol

from mrcore.errors import MRError
from mrcore.model import wire, zones
from mrcore.shipping.serializing import JobPickler
from mrcore.shipping.tasks import BUNDLED, Tasks, ship
from mrcore.storage.splits import Split
from mrcore.storage.writing import PartWriter
from mrcore.streaming.plan import Plan

_LOAD_JOB = """
import os, sys
sys.path.insert(0, os.path.join(sys.argv[1], "lib"))
from mrcore.errors import MRError
from mrcore.shipping.tasks import Tasks
try:
    tasks = Tasks.from_bundle(sys.argv[1])
    if tasks.writer:
        tasks.load_writer()
    for step in tasks.shipment.open():
        for bound in step.mappers:
            for derivation in bound.derivations.values():
                derivation.offer()
                for package in derivation.packages:
                    __import__(package)
except MRError as error:
    sys.exit(str(error))
"""
_NATIVE = (
    "{} has compiled code, which a bundle cannot hold. Pack an environment that has it"
    " (conda-pack, venv-pack) and pass that with --archive."
)


class Planned(Protocol):
    """What a bundle needs of a `Run`."""

    @property
    def plan(self) -> Plan: ...

    @property
    def tasks(self) -> Tasks: ...


class Bundle:
    """A job's pickled tasks with its code, packages and side files, to ship to a cluster."""

    def __init__(
        self,
        run: Planned,
        include: Sequence[str] = (),
        has_environment: bool = False,
        provided: Sequence[str] = (),
        by_value: type[pickle.Pickler] | None = None,
        splits: Sequence[Split] = (),
        writer: PartWriter | None = None,
    ) -> None:
        """Collect the files. With `has_environment`, nodes get compiled packages in another way.

        The `provided` packages are never shipped. Given cloudpickle's `Pickler` as `by_value`, the
        classes of a notebook or of the main script go in the pickle. The code that reads the
        `splits` is shipped too. So is the `writer` if that is possible, which `tasks.writer` tells.
        """
        from mrcore.shipping.packages import Packages

        shipment = run.tasks.shipment
        if by_value and (shipment.local_only_reason or "__main__" in shipment.files):
            shipment = ship(run.plan, by_value)
        if shipment.local_only_reason:
            raise MRError(
                f"the job cannot be shipped to the nodes: {shipment.local_only_reason}. Define its"
                " classes at the top level of a .py file that is safe to import, and make what"
                " cannot be pickled in begin()."
            )
        shipment = shipment.for_other_machines()
        self.has_environment = has_environment
        self.packages = Packages()
        self.packages.seen.update(provided)
        for name in include:
            self.packages.include(name)
        modules = {type(each).__module__ for split in splits for each in (split, split.store)}
        packages, side_files = list(_packages_of_fields(run.plan)), run.tasks.side_files
        pickled_writer = None
        if writer:
            pickler = JobPickler(writer, "the part writer")
            files, local_only_reason = pickler.locate()
            if not local_only_reason and files.keys() <= shipment.files.keys():
                pickled_writer = pickler.pickled
                modules.update(pickler.named)
                packages += writer.packages
                side_files = {**side_files, **writer.side_files}
                shipment = shipment._replace(zones=dict(zones.known))
        if not has_environment:
            for name in packages:
                self.packages.add(name, pure_part=True)
        for module in (shipment.modules | modules) - shipment.files.keys():
            self.packages.add(module.partition(".")[0])
        for path in shipment.files.values():
            for name in self.packages.add_script(path) & self.packages.native:
                self._refuse_native(name)

        # The origins of files other than packages, by their paths in the zip.
        self.files: dict[str, str] = {}
        self.tasks = run.tasks._replace(
            shipment=shipment._replace(files=self._add_files("job", shipment.files)),
            side_files=self._add_files("side", side_files),
            writer=pickled_writer,
        )

    def _add_files(self, folder: str, origins: dict[str, str]) -> dict[str, str]:
        """Add files under plain names, which unpack in any locale, and return their new paths."""
        places = {
            origin: f"{folder}/{n}/{re.sub(r'[^A-Za-z0-9_.-]', '_', os.path.basename(origin))}"
            for n, origin in enumerate(dict.fromkeys(origins.values()))
        }
        self.files |= {place: origin for origin, place in places.items()}
        return {name: places[origin] for name, origin in origins.items()}

    def _refuse_native(self, name: str) -> None:
        if not self.has_environment:
            raise MRError(f"the job cannot be shipped to the nodes: {_NATIVE.format(name)}")

    @property
    def _origins(self) -> dict[str, str]:
        library = {f"lib/{path}": origin for path, origin in self.packages.files.items()}
        return {**library, **self.files}

    def write(self, path: str, extra: Mapping[str, bytes] = {}) -> None:
        """Write the bundle as a zip."""
        with tempfile.TemporaryDirectory(prefix="mr-") as node:
            self._check_loading(node, extra)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zip:
            for place, data in self._contents(extra).items():
                zip.writestr(place, data)
            for place, origin in self._origins.items():
                zip.write(origin, place, compresslevel=1)

    def lay_out(self, directory: str, extra: Mapping[str, bytes] = {}) -> None:
        """Write it unpacked, with the bytecode that loading it needs."""
        self._check_loading(os.path.abspath(directory), extra)
        for place in set(self.tasks.side_files.values()):
            shutil.copyfile(self.files[place], _with_parents(directory, place))

    def _contents(self, extra: Mapping[str, bytes]) -> dict[str, bytes]:
        metadata = {f"lib/{place}": text.encode() for place, text in self.packages.metadata.items()}
        return {BUNDLED: pickle.dumps(self.tasks), **extra, **metadata}

    def _check_loading(self, node: str, extra: Mapping[str, bytes]) -> None:
        """Load the job in a directory, adding any package that it turns out to miss."""
        while problem := self._load_error(node, extra):
            missing = re.search(r"No module named '(\w+)", problem)
            if missing and missing[1] not in self.packages.seen and self.packages.add(missing[1]):
                continue
            if missing and missing[1] in self.packages.native:
                self._refuse_native(missing[1])
            raise MRError(
                f"the job does not load from its bundle:\n{self.with_own_paths(problem)}\nList"
                " data files in the job's `files` and open them in begin(); ship a package with"
                " --include."
            )

    def _load_error(self, node: str, extra: Mapping[str, bytes]) -> str | None:
        """Write the bundle out, load it in an isolated interpreter, and return any error."""
        for place, data in self._contents(extra).items():
            _with_parents(node, place).write_bytes(data)
        for place, origin in self._origins.items():
            if not place.startswith("side/") and not os.path.exists(os.path.join(node, place)):
                _copy_with_bytecode(origin, node, place)
        # This environment stands in for a packed one.
        isolation = ["-I"] if self.has_environment else ["-I", "-S"]
        done = subprocess.run(
            [sys.executable, *isolation, "-c", _LOAD_JOB, node],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=node,
        )
        if not done.returncode:
            return None
        return wire.decode(done.stderr).strip() or "it exits"

    def with_own_paths(self, text: str) -> str:
        """Make a traceback from a node name the user's files."""
        origins = self._origins
        return re.sub(
            r'(?<=File ")[^"]*/((?:job/\d+|lib)/[^"]*)|(?<=cannot load ).*/(job/\d+/[\w.-]+)',
            lambda match: origins.get(match[1] or match[2], match[0]),
            text,
        )


def _packages_of_fields(plan: Plan) -> Iterator[str]:
    for step in plan:
        for bound in step.mappers:
            for derivation in bound.derivations.values():
                yield from derivation.packages


def _copy_with_bytecode(origin: str, directory: str, place: str) -> None:
    """Copy a file with its time, so that a library's bytecode still holds and saves compiling."""
    copy, status = shutil.copyfile(origin, _with_parents(directory, place)), os.stat(origin)
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
    if place.startswith("lib/") and place.endswith(".py") and not sys.pycache_prefix:
        bytecode = _with_parents(directory, cache_from_source(place))
        with contextlib.suppress(OSError):
            shutil.copyfile(cache_from_source(origin), bytecode)


def _with_parents(directory: str, place: str) -> Path:
    """Return a path in the directory, after making its parents."""
    path = Path(directory, place)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
