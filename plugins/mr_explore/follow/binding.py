"""Bind a job to logs as they appear, by planning it on their first lines."""

import contextlib
import io
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from mr_explore.follow.logs import Log
from mrcore import Job, MRError
from mrcore.cli import prepared
from mrcore.run.sources import Listed
from mrcore.seams import BoundMapper, Layout, Run, Split, Step, Store, StoredFile
from mrcore.storage.unpacking import ChunkReader
from mrcore.streaming.reader import RecordReader
from mrcore.streaming.tally import PARSED, UNPARSABLE

# A longer line is sampled before its end has come. It may be a whole document, which has none.
_LONGEST_AWAITED_LINE = 1 << 20


class Sample(NamedTuple):
    """The first whole lines of a log, and a way to read on."""

    log: Log
    first: bytes
    # The whole content. Most formats ask only for its start.
    read: Callable[[], Iterator[bytes]]

    @classmethod
    def of(cls, log: Log, is_final: bool) -> "Sample":
        """Sample a log. A last line with no line end counts only if no more will come."""

        def read() -> Iterator[bytes]:
            rest = b""
            for chunk in log.preview():
                data = rest + chunk if rest else chunk.lstrip(b"\0")
                lines, end, rest = data.rpartition(b"\n")
                if end:
                    # In UTF-16 a line end has two bytes.
                    yield lines + end + (b"\0" if rest == b"\0" else b"")
                    rest = b"" if rest == b"\0" else rest
                elif len(rest) > _LONGEST_AWAITED_LINE:
                    yield rest
                    rest = b""
            if rest and (is_final or log.has_ended):
                yield rest

        return cls(log, next(read(), b""), read)

    @property
    def lines(self) -> int:
        return self.first.count(b"\n")

    def frozen(self) -> "Sample":
        """Return just the first lines, which stay when the log is gone."""
        return self._replace(read=lambda: iter([self.first]))

    def split(self, name: str) -> Split:
        return Split(_SampleStore(self), StoredFile(name, 1, modified=self.log.modified))


class _SampleStore(Store):
    """Stands in for the store of one sample, whose file may by now have another name."""

    name = "file"

    def __init__(self, sample: Sample) -> None:
        self._sample = sample

    def qualify(self, path: str) -> str:
        return path

    def open(self, file: StoredFile, start: int = 0) -> contextlib.AbstractContextManager[Any]:
        # The file may have been truncated since it was sampled.
        chunks = self._sample.read()
        return contextlib.nullcontext(
            ChunkReader(chain([next(chunks, self._sample.first)], chunks))
        )


class Binder:
    """Keeps a plan whose first step has a source for each layout that the logs have had."""

    def __init__(self, make_job: Callable[[], Job], settings: Mapping[str, Any]) -> None:
        self._make_job = make_job
        self._settings = settings
        self.plan: tuple[Step, ...] = ()
        # The side files of the plan's tasks.
        self.side_files: dict[str, str] = {}
        # One for each source. A new log may lack fields that only these have.
        self._samples: list[Sample] = []
        self._source_by_name: dict[str, int] = {}
        self._last_said = ""
        # This checks the settings, without a look at the input.
        with prepared(make_job(), **settings) as (run, _):
            self.settings = run.settings
            self.registry = run.registry
            self.formats = run.formats

    def inherited(self, sample: Sample) -> int | None:
        """Return the source of the log that had this name before, if it reads the new one too."""
        source = self._source_by_name.get(sample.log.name)
        if source is not None and _reads(self.plan[0].mappers[source].layout, sample):
            return source
        return None

    def bind(self, samples: Sequence[Sample], allow_plain: bool) -> dict[Log, int | None]:
        """Detect the format of new logs, and return each one's source, or None if it is skipped.

        Unless `allow_plain`, a log for which no format was found is left out of the answer.
        """
        everything = [*self._samples, *samples]
        names = _unique([sample.log.name for sample in everything])
        splits = [sample.split(name) for sample, name in zip(everything, names, strict=True)]
        # What the planner says is of no interest if its plan is not used.
        said = io.StringIO()
        with contextlib.redirect_stderr(said), prepared(self._make_job(), **self._settings) as both:
            run, _ = both
            run.listed = [Listed(splits, run.formats[0])]
            mapper_of = {split.label: run.plan[0].mappers[split.source] for split in run.splits}
            self.side_files.update(run.tasks.side_files)
        sources: dict[Log, int | None] = {}
        for sample, name in zip(samples, names[len(self._samples) :], strict=True):
            bound = mapper_of.get(name)
            if bound is None:
                sources[sample.log] = None
            elif bound.layout.format or allow_plain:
                sources[sample.log] = self._add(run, bound, sample)
        if sources and said.getvalue() != self._last_said:
            self._last_said = said.getvalue()
            sys.stderr.write(self._last_said)
        return sources

    def any_that_reads(self, sample: Sample) -> int | None:
        """Return a source whose format reads a log, which may be too short to be detected."""
        for source, bound in enumerate(self.plan[0].mappers if self.plan else ()):
            if bound.layout.format and _reads(bound.layout, sample):
                return source
        return None

    def _add(self, run: Run, bound: BoundMapper, sample: Sample) -> int:
        """Return the number of a source like this one, which is added if there is none."""
        mappers = self.plan[0].mappers if self.plan else ()
        shapes = [_shape(each) for each in mappers]
        if _shape(bound) in shapes:
            source = shapes.index(_shape(bound))
        else:
            source = len(mappers)
            first, *later = self.plan or run.plan
            self.plan = (first._replace(mappers=(*mappers, bound)), *later)
            self._samples.append(sample.frozen())
        self._source_by_name[sample.log.name] = source
        return source


def _shape(bound: BoundMapper) -> object:
    return bound.layout, bound.keys, list(bound.derivations)


def _reads(layout: Layout, sample: Sample) -> bool:
    """Return whether a layout's format reads at least half of a sample's first lines."""
    if not layout.format:
        return True
    reader = RecordReader()
    try:
        for _ in reader.batches(sample.frozen().split(sample.log.name), layout):
            pass
    except MRError:
        return False
    return reader.tally.total(UNPARSABLE) <= reader.tally.total(PARSED)


def _unique(names: Sequence[str]) -> list[str]:
    """Number the names that repeat, as a log's does after each rotation."""
    unique: dict[str, None] = {}
    for position, name in enumerate(names):
        unique[f"{name} ({position + 1})" if name in unique else name] = None
    return list(unique)
