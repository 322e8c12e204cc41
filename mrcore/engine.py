"""What the runner hands an engine, and what every engine owes in return."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from mrcore.errors import WrongFormat
from mrcore.reporter import Reporter
from mrcore.settings import Settings
from mrcore.stages import jobfile
from mrcore.stages.plan import Plan
from mrcore.storage.inputs import InputFile
from mrcore.streaming.reading import PARSED
from mrcore.streaming.tally import UNPARSABLE, Tally
from mrcore.wire import Write


class Run(NamedTuple):
    plan: Plan
    # Each input file, with the number of the first stage's source that reads it.
    files: list[tuple[int, InputFile]]
    # Local paths by the name that `side_file` takes.
    side_files: dict[str, str]
    job_file: str | None
    outdir: str | None
    # Takes the output when there is no `outdir`.
    write: Write
    settings: Settings
    reporter: Reporter
    # The inputs as the user named them.
    requested: Sequence[str] = ()

    @property
    def protected(self) -> list[tuple[str, str]]:
        """The local files, inputs aside, that the output must not replace."""
        job = [("the job file", path) for path in (self.job_file, *jobfile.running()) if path]
        return job + [("a side file", path) for path in self.side_files.values()]

    @property
    def local_inputs(self) -> list[tuple[str, str]]:
        paths = [*filter(os.path.isdir, self.requested)]
        paths += [file.path for _, file in self.files if not file.pipe]
        return [("an input", path) for path in paths]


def refuse_wrong_format(
    plan: Plan, tally: Tally, max_bad: int | None, earlier_lines: int = 0
) -> None:
    """With no --max-bad, an input may have up to half of its lines unparsable.

    An append reads only the end of its input; `earlier_lines` came before.
    """
    for number, source in enumerate(plan[0].sources):
        failed = tally.counts[UNPARSABLE, number]
        parsed = tally.counts[PARSED, number] + earlier_lines
        if max_bad is None and failed > parsed and source.layout.format:
            samples = [sample for sample in tally.samples if sample.kind == UNPARSABLE]
            raise WrongFormat(
                f"{failed:,} of {failed + parsed:,} lines are not"
                f" {source.layout.format.importer.name}. The first is\n{samples[0].describe()}",
                [sample.text for sample in samples],
            )
