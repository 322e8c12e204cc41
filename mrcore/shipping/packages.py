"""Work out which Python packages a job needs on the nodes, and which files they are."""

import ast
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from importlib import metadata

from packaging.requirements import Requirement

from mrcore.errors import UsageError
from mrcore.registry.hookspecs import GROUP
from mrcore.registry.loading import CORE, normalized

_TASK_PACKAGES = ("mrcore", "attr", "attrs", "pluggy")
_NATIVE_SUFFIXES = (".so", ".pyd", ".dylib")


class Packages:
    """A growing set of top-level packages, with all that they declare or import."""

    def __init__(self) -> None:
        # The origin of each file, by its path below the bundle's library.
        self.files: dict[str, str] = {}
        self.metadata: dict[str, str] = {}
        self.native: set[str] = set()
        self.seen: set[str] = set()
        self._tops: dict[str, set[str]] = {}
        self._distributions: dict[str, metadata.Distribution] = {}
        for distribution in metadata.distributions():
            name = normalized(distribution.metadata["Name"] or "")
            if name not in self._distributions:
                self._distributions[name] = distribution
                self._tops[name] = _top_level_names(distribution, name)
        for package in _TASK_PACKAGES:
            self.add(package)

    def include(self, name: str) -> None:
        """Add a module or a distribution that the user names."""
        tops = self._tops.get(normalized(name)) or {name.partition(".")[0]}
        if not {top for top in tops if self.add(top)}:
            raise UsageError(f"--include {name}: no such package is installed")

    def add_script(self, path: str) -> set[str]:
        """Add what a user's file imports, and return the names that it cannot do without."""
        needed = set()
        for name, optional in _imports(path):
            if self.add(name) and not optional:
                needed.add(name)
        return needed

    def add(self, name: str, pure_part: bool = False) -> bool:
        """Add a top-level module, and tell whether there is one outside the standard library.

        With `pure_part`, compiled files are left out: the package may do without them.
        """
        if name in self.seen:
            return True
        if name in sys.stdlib_module_names or name == "__main__":
            return False
        files = dict(_files_of(name))
        if not files:
            return False
        self.seen.add(name)
        if pure_part:
            files = {path: files[path] for path in files if not path.endswith(_NATIVE_SUFFIXES)}
        if any(path.endswith(_NATIVE_SUFFIXES) for path in files):
            self.native.add(name)
            return True
        self.files |= files
        owners = [owner for owner, tops in self._tops.items() if name in tops]
        for owner in owners:
            self._add_distribution(owner)
        if name != "mrcore" and CORE.distribution not in owners:
            # Code outside site-packages is a user's own, and may not declare all that it needs.
            for origin in files.values():
                if origin.endswith(".py") and "-packages" + os.sep not in origin:
                    self.add_script(origin)
        return True

    def _add_distribution(self, name: str) -> None:
        """Add a distribution's metadata, and the packages that it requires."""
        distribution = self._distributions[name]
        folder = f"{name.replace('-', '_')}-{distribution.version}.dist-info"
        for file in ("METADATA", "entry_points.txt"):
            if text := distribution.read_text(file):
                self.metadata[f"{folder}/{file}"] = text
        if name == CORE.distribution:
            return  # Its other requirements are the client's.
        for text in distribution.requires or ():
            requirement = Requirement(text)
            if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
                for top in self._tops.get(normalized(requirement.name), ()):
                    self.add(top)


def _top_level_names(distribution: metadata.Distribution, name: str) -> set[str]:
    """Return the top-level modules that a distribution installs."""
    recorded = (line.partition(",")[0] for line in (distribution.read_text("RECORD") or "").split())
    sources = (path for path in recorded if path.endswith((".py", *_NATIVE_SUFFIXES)))
    tops = {path.partition("/")[0].partition(".")[0] for path in sources}
    # An editable install records no sources.
    tops.update((distribution.read_text("top_level.txt") or "").split())
    tops.update(p.module.partition(".")[0] for p in distribution.entry_points if p.group == GROUP)
    own = {top for top in tops if top.isidentifier() and not top.startswith("__editable__")}
    return own or {name.replace("-", "_")}


def _files_of(name: str) -> Iterator[tuple[str, str]]:
    """Yield each file of a module or package: its path in a library, and its path here."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return
    # A name in `sys.modules` may be only an alias of another module.
    if spec is None or spec.name != name:
        return
    if spec.submodule_search_locations is None:
        if spec.has_location and spec.origin:
            yield os.path.basename(spec.origin), spec.origin
        return
    for root in spec.submodule_search_locations:
        for directory, subdirectories, names in os.walk(root):
            subdirectories[:] = [d for d in subdirectories if d != "__pycache__" and d[0] != "."]
            for file in names:
                # Any directory passes for a namespace package, be it full of logs.
                if file[0] != "." and (spec.origin or file.endswith((".py", *_NATIVE_SUFFIXES))):
                    origin = os.path.join(directory, file)
                    yield os.path.join(name, os.path.relpath(origin, root)), origin


def _imports(path: str) -> Iterator[tuple[str, bool]]:
    """Yield each top-level name that a file imports, and whether that is under `try` or `if`."""

    def walk(nodes: Iterable[ast.AST], optional: bool) -> Iterator[tuple[str, bool]]:
        for node in nodes:
            if isinstance(node, ast.Import):
                yield from ((alias.name.partition(".")[0], optional) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0], optional
            else:
                conditional = optional or isinstance(node, ast.Try | ast.If)
                yield from walk(ast.iter_child_nodes(node), conditional)

    with open(path, "rb") as file:
        try:
            return walk(ast.parse(file.read()).body, False)
        except SyntaxError:
            return iter(())  # It cannot be imported, here or there.
