"""Import users' files by path, in the client and again in each task."""

import ast
import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType

from mrcore.errors import MRError, UsageError, user_traceback
from mrcore.reporter import printing_to_stderr

_DEFINITIONS = (ast.ClassDef, ast.FunctionDef)
_loading: list[str] = []
_loaded: set[str] = set()
# What `load` has put on `sys.path`.
added_directories: set[str] = set()


def load(name: str, path: str) -> ModuleType:
    """Run a file as the module `name`, with its neighbours importable."""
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
    """The job files that this process has loaded, and its main script."""
    main = getattr(sys.modules["__main__"], "__file__", None)
    return sorted(_loaded) + ([main] if main and os.path.isfile(main) else [])


def restore(name: str, path: str) -> None:
    """Make a module of the client's present in a task, under the name that pickles use."""
    if getattr(sys.modules.get(name), "__file__", None) == path:
        return
    if name == "__main__":
        sys.modules[name] = load("__mr_main__", path)
        return
    load(name, path)
    top = name.partition(".")[0]
    if top not in sys.modules and not is_importable(top):
        sys.modules[top] = ModuleType(top)


def refuse_run_on_import() -> None:
    if _loading:
        raise UsageError(
            f'{_loading[-1]} runs a job when imported; put that under `if __name__ == "__main__":`'
        )


def is_importable(name: str) -> bool:
    """Whether a fresh interpreter with this `sys.path` would find the module that is loaded."""
    parent = name.rpartition(".")[0]
    if parent and not is_importable(parent):
        return False
    search = getattr(sys.modules.get(parent), "__path__", []) if parent else None
    loaded = getattr(sys.modules.get(name), "__file__", None)
    for finder in sys.meta_path:
        if spec := finder.find_spec(name, search):
            return not spec.has_location or spec.origin == loaded
    return False


def _script(path: str) -> tuple[list[ast.stmt], list[ast.If]]:
    """A script's statements, and its main guards."""
    with open(path, "rb") as file:
        body = ast.parse(file.read()).body
    return body, [n for n in body if isinstance(n, ast.If) and "__main__" in ast.dump(n.test)]


def script_flaw(path: str, needed: set[str]) -> str | None:
    """Why a task cannot import the running script to find `needed`, if it cannot."""
    body, guards = _script(path)
    if not guards:
        return f'{os.path.basename(path)} has no `if __name__ == "__main__":` around its run'
    defined = {node.name for node in body if isinstance(node, _DEFINITIONS)}
    if hidden := needed - defined:
        return f"{min(hidden)} is not at the top level of {os.path.basename(path)}"
    return None


def set_by_script() -> set[str]:
    """The global names that the running script binds under its guard, or in a function."""
    path = getattr(sys.modules["__main__"], "__file__", None) or ""
    body, guards = _script(path) if path.endswith(".py") and os.path.isfile(path) else ([], [])
    names = {n for s in body for g in ast.walk(s) if isinstance(g, ast.Global) for n in g.names}
    for node in (node for guard in guards for each in guard.body for node in ast.walk(each)):
        if isinstance(node, _DEFINITIONS) or isinstance(getattr(node, "ctx", None), ast.Store):
            names.update(vars(node)[key] for key in vars(node).keys() & {"name", "id", "attr"})
    return names
