"""Work out which compiled packages the nodes must have, since no bundle can hold those."""

from collections.abc import Iterable, Sequence
from importlib import import_module

from mrcore.errors import MRError, printable
from mrcore.reporter import Reporter
from mrcore.storage.splits import Split
from mrcore.storage.writing import PartWriter
from mrcore.streaming.plan import Step


class Requirements:
    """The modules that tasks import to read the input, and to write the parts."""

    def __init__(self, step: Step, splits: Sequence[Split], writer: PartWriter | None) -> None:
        # Each with what it is needed for.
        self.to_run: dict[str, str] = {}
        self.to_write = list(writer.requires) if writer else []
        for split in splits:
            encoding = step.mappers[split.source].layout.parts
            modules = list(encoding.requires) if encoding else []
            if split.file.path.endswith(".zst"):
                modules.append("xopen")
            for module in modules:
                self.to_run.setdefault(module, f"to read {printable(split.label)}")

    @property
    def modules(self) -> list[str]:
        return sorted({*self.to_run, *self.to_write})

    def judge(self, missing: Sequence[str], node: str, advice: str, reporter: Reporter) -> bool:
        """Raise if a node lacks what the job cannot do without. Return whether it can write."""
        for module, purpose in self.to_run.items():
            if module in missing:
                raise MRError(f"{node} needs {module} {purpose}. {advice}")
        if missing:
            reporter.warn(
                f"{node} lacks {missing[0]}, so all the output must pass through this machine to"
                f" be encoded. {advice}"
            )
        return not missing


def missing_modules(modules: Iterable[str]) -> list[str]:
    """Return those of the modules that this Python cannot import."""
    missing = []
    for module in modules:
        try:
            import_module(module)
        except ImportError:
            missing.append(module)
    return missing
