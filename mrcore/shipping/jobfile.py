"""Import users' files by path, in the client and again in each task."""

import ast
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import ModuleType

from mrcore.errors import MRError, UsageError, user_traceback
from mrcore.reporter import printing_to_stderr

# The name that the main script is imported under in a task, so that its guard stays shut.
MAIN_IN_TASKS = "__mr_main__"
_DEFINITIONS = (ast.ClassDef, ast.FunctionDef)
_loading: list[str] = []
_loaded: set[str] = set()
# What `load` has put on `sys.path`.
added_directories: set[str] = set()

# Runs before a file is imported, in every process. It must pickle.
Prepare = Callable[[], object]
_preparations: dict[str, Prepare] = {}


def load(name: str, path: str, prepare: Prepare | None = None) -> ModuleType:
    """Run a file as the module `name`, with its neighbours importable.

    `prepare` is called first, here and in each process that imports the file again.
    """
    _preparations.pop(name, None)
    if prepare:
        _preparations[name] = prepare
        prepare()
    directory = os.path.dirname(os.path.abspath(path))
    if directory not in sys.path:
        # After the standard library, which a job called `select.py` must not hide.
        installed = (i for i, entry in enumerate(sys.path) if entry.endswith("-packages"))
        sys.path.insert(next(installed, len(sys.path)), directory)
        added_directories.add(directory)
    loader = importlib.machinery.SourceFileLoader(name, os.path.abspath(path))
    spec = importlib.util.spec_from_file_location(name, loader.path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    _loading.append(path)
    _loaded.add(loader.path)
    try:
        with printing_to_stderr():
            # No cached bytecode: an edit within the same second would go unseen.
            exec(loader.source_to_code(loader.get_data(loader.path), loader.path), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise MRError(f"cannot load {path}:\n{user_traceback(error)}") from error
    finally:
        _loading.pop()
    return module


def running() -> list[str]:
    """Return the job files that this process has loaded, and its main script."""
    main = getattr(sys.modules["__main__"], "__file__", None)
    return sorted(_loaded) + ([main] if main and os.path.isfile(main) else [])


def preparations_for(modules: Iterable[str]) -> dict[str, Prepare]:
    """Return the `prepare` functions that any of these modules were loaded with."""
    return {name: _preparations[name] for name in modules if name in _preparations}


def restore(files: Mapping[str, str], preparations: Mapping[str, Prepare]) -> None:
    """Import the client's files in this process, under the module names that pickles use."""
    for name, path in files.items():
        _restore(name, path, preparations.get(name))


def _restore(name: str, path: str, prepare: Prepare | None) -> None:
    if getattr(sys.modules.get(name), "__file__", None) == path:
        return
    if name == "__main__":
        sys.modules[name] = load(MAIN_IN_TASKS, path)
        return
    load(name, path, prepare)
    top = name.partition(".")[0]
    if top not in sys.modules and not is_importable(top):
        sys.modules[top] = ModuleType(top)


def refuse_run_on_import() -> None:
    """Raise if a job file is being imported, since each task would then run its job again."""
    if _loading:
        raise UsageError(
            f'{_loading[-1]} runs a job when imported; put that under `if __name__ == "__main__":`'
        )


def is_importable(name: str) -> bool:
    """Tell whether a fresh interpreter with this `sys.path` would find the loaded module."""
    parent = name.rpartition(".")[0]
    if parent and not is_importable(parent):
        return False
    search = getattr(sys.modules.get(parent), "__path__", []) if parent else None
    loaded = getattr(sys.modules.get(name), "__file__", None)
    for finder in sys.meta_path:
        if spec := finder.find_spec(name, search):
            return not spec.has_location or spec.origin == loaded
    return False


def _parse_script(path: str) -> tuple[list[ast.stmt], list[ast.If]]:
    """Return a script's statements, and its main guards."""
    with open(path, "rb") as file:
        body = ast.parse(file.read()).body
    return body, [n for n in body if isinstance(n, ast.If) and "__main__" in ast.dump(n.test)]


def script_problem(path: str, needed: set[str]) -> str | None:
    """Return why a task cannot import the running script to find `needed`, if it cannot."""
    body, guards = _parse_script(path)
    if not guards:
        return f'{os.path.basename(path)} has no `if __name__ == "__main__":` around its run'
    defined = {node.name for node in body if isinstance(node, _DEFINITIONS)}
    if hidden := needed - defined:
        return f"{min(hidden)} is not at the top level of {os.path.basename(path)}"
    return None


def set_by_script() -> set[str]:
    """Return the global names that the running script binds under its guard, or in a function."""
    path = getattr(sys.modules["__main__"], "__file__", None) or ""
    if not path.endswith(".py") or not os.path.isfile(path):
        return set()
    body, guards = _parse_script(path)
    names: set[str] = set()
    for node in _walk(body):
        if isinstance(node, ast.Global):
            names.update(node.names)
    for node in _walk(statement for guard in guards for statement in guard.body):
        if isinstance(node, _DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            names.add(node.attr)
    return names


def _walk(statements: Iterable[ast.stmt]) -> Iterator[ast.AST]:
    for statement in statements:
        yield from ast.walk(statement)
