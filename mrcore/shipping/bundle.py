"""Pack all that a job needs into a zip or a directory, and prove that it loads on its own.

tasks.pickle   the `Tasks`    job/    files that are no importable module
lib/           packages       side/   side files

A node unpacks it, puts `lib` on `sys.path`, and calls `Tasks.from_bundle`.
"""

import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from mrcore.errors import MRError
from mrcore.model import wire
from mrcore.run.planner import Run
from mrcore.shipping.serializing import ship
from mrcore.shipping.tasks import BUNDLED

_TRIAL = """
import os, sys
sys.path.insert(0, os.path.join(sys.argv[1], "lib"))
from mrcore.errors import MRError
from mrcore.shipping.tasks import Tasks
try:
    for step in Tasks.from_bundle(sys.argv[1]).shipment.open():
        for derivation in (each for bound in step.mappers for each in bound.derivations.values()):
            derivation.offer(), *map(__import__, derivation.packages)
except MRError as error:
    sys.exit(str(error))
"""
_NATIVE = (
    "{} has compiled code, which cannot travel in a bundle. Pack an environment that has it"
    " (conda-pack, venv-pack) and pass that with --archive."
)


class Bundle:
    def __init__(
        self,
        run: Run,
        include: Sequence[str] = (),
        has_environment: bool = False,
        provided: Sequence[str] = (),
        by_value: type[pickle.Pickler] | None = None,
    ) -> None:
        """With `has_environment`, the nodes get compiled packages in another way.

        The `provided` packages never travel. Given cloudpickle's `Pickler` as `by_value`, the
        classes of a notebook or of the main script travel in the pickle.
        """
        from mrcore.shipping.packages import Packages

        shipment = run.tasks.shipment
        if by_value and (shipment.local_only_reason or "__main__" in shipment.files):
            shipment = ship(run.plan, by_value)
        if shipment.local_only_reason:
            raise MRError(
                f"the job cannot travel to the nodes: {shipment.local_only_reason}. Define its"
                " classes at the top level of a .py file that is safe to import, and make what"
                " cannot be pickled in begin()."
            )
        shipment = shipment.for_other_machines()
        self.has_environment = has_environment
        self.packages = Packages()
        self.packages.seen.update(provided)
        for name in include:
            self.packages.include(name)
        mappers = (bound for step in run.plan for bound in step.mappers)
        for derivation in (each for bound in mappers for each in bound.derivations.values()):
            for name in derivation.packages if not has_environment else ():
                self.packages.add(name, pure_part=True)
        for module in shipment.modules - shipment.files.keys():
            self.packages.add(module.partition(".")[0])
        for path in shipment.files.values():
            for name in self.packages.add_script(path) & self.packages.native:
                self._refuse_native(name)

        # The origins of files other than packages, by their paths in the zip.
        self.files: dict[str, str] = {}
        self.tasks = run.tasks._replace(
            shipment=shipment._replace(files=self._placed("job", shipment.files)),
            side_files=self._placed("side", run.tasks.side_files),
        )

    def _placed(self, folder: str, origins: dict[str, str]) -> dict[str, str]:
        """Give files plain names, which a node can unpack whatever its locale."""
        places = {
            origin: f"{folder}/{n}/{re.sub(r'[^A-Za-z0-9_.-]', '_', os.path.basename(origin))}"
            for n, origin in enumerate(dict.fromkeys(origins.values()))
        }
        self.files |= {place: origin for origin, place in places.items()}
        return {name: places[origin] for name, origin in origins.items()}

    def _refuse_native(self, name: str) -> None:
        if not self.has_environment:
            raise MRError(f"the job cannot travel to the nodes: {_NATIVE.format(name)}")

    @property
    def _origins(self) -> dict[str, str]:
        library = {f"lib/{path}": origin for path, origin in self.packages.files.items()}
        return {**library, **self.files}

    def write(self, path: str, extra: Mapping[str, bytes] = {}) -> None:
        """Write the bundle as a zip."""
        with tempfile.TemporaryDirectory(prefix="mr-") as node:
            self._prove(node, extra)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zip:
            for place, data in self._contents(extra).items():
                zip.writestr(place, data)
            for place, origin in self._origins.items():
                zip.write(origin, place, compresslevel=1)

    def lay_out(self, directory: str, extra: Mapping[str, bytes] = {}) -> None:
        """Write it unpacked, with the bytecode that loading it needs, where nodes can read it."""
        self._prove(os.path.abspath(directory), extra)
        for place in set(self.tasks.side_files.values()):
            shutil.copyfile(self.files[place], _made_way(directory, place))

    def _contents(self, extra: Mapping[str, bytes]) -> dict[str, bytes]:
        metadata = {f"lib/{place}": text.encode() for place, text in self.packages.metadata.items()}
        return {BUNDLED: pickle.dumps(self.tasks), **extra, **metadata}

    def _prove(self, node: str, extra: Mapping[str, bytes]) -> None:
        """Load the job in a directory, adding any package that it turns out to miss."""
        while problem := self._trial(node, extra):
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

    def _trial(self, node: str, extra: Mapping[str, bytes]) -> str | None:
        for place, data in self._contents(extra).items():
            _made_way(node, place).write_bytes(data)
        for place, origin in self._origins.items():
            if not place.startswith("side/"):
                shutil.copyfile(origin, _made_way(node, place))
        # This environment stands in for a packed one.
        isolation = ["-I"] if self.has_environment else ["-I", "-S"]
        done = subprocess.run(
            [sys.executable, *isolation, "-c", _TRIAL, node],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=node,
        )
        return wire.decode(done.stderr).strip() or "it exits" if done.returncode else None

    def with_own_paths(self, text: str) -> str:
        """Make a traceback from a node name the user's files."""
        origins = self._origins
        return re.sub(
            r'(?<=File ")[^"]*/((?:job/\d+|lib)/[^"]*)|(?<=cannot load ).*/(job/\d+/[\w.-]+)',
            lambda match: origins.get(match[1] or match[2], match[0]),
            text,
        )


def _made_way(directory: str, place: str) -> Path:
    (path := Path(directory, place)).parent.mkdir(parents=True, exist_ok=True)
    return path
