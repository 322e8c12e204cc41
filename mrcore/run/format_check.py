"""Refuse raw input that is not in its format: at once where that is plain, or else at the end."""

from collections.abc import Iterator, Sequence
from itertools import islice

import attrs

from mrcore.errors import MRError, WrongFormat
from mrcore.storage.splits import Split
from mrcore.streaming.parsing import Text
from mrcore.streaming.plan import Layout, Step
from mrcore.streaming.reader import RecordReader
from mrcore.streaming.tally import PARSED, UNPARSABLE, Tally
from mrcore.wording import has_option

# Smaller input is read to its end, which is soon.
_SMALLEST_SAMPLED = 1 << 20
_PLACES = 16
_BLOCKS_AT_A_PLACE = 4
# Of a file that can only be read from its start.
_BLOCKS_AT_A_START = 400


def refuse_wrong_format(step: Step, tally: Tally, earlier_lines: int = 0) -> None:
    """Raise if over half of a source's lines were unparsable, which only --max-bad allows."""
    for number, bound in enumerate(step.mappers):
        failed, parsed = tally.counts[UNPARSABLE, number], tally.counts[PARSED, number]
        if failed > parsed + earlier_lines and bound.layout.format:
            total = failed + parsed + earlier_lines
            raise _refusal(f"{failed:,} of {total:,} lines are not", bound.layout, tally, number)


def check_sample(step: Step, splits: Sequence[Split]) -> None:
    """Refuse a large source before the job if no line parses in samples from all over it."""
    for number, bound in enumerate(step.mappers):
        layout = bound.layout
        own = [split for split in splits if split.source == number]
        is_cheap = all(split.store.seekable for split in own)
        if not layout.format or not is_cheap or _likely_size(own) < _SMALLEST_SAMPLED:
            continue
        reader = RecordReader(limit=1)
        try:
            parsers = (reader.parser(text, layout, number) for text in _samples(own, layout))
            any_parses = any(next(parser.batches(), None) for parser in parsers)
        except MRError:
            continue  # The task will meet it, and tell its place.
        failed = reader.tally.counts[UNPARSABLE, number]
        if failed and not any_parses:
            sampled = f"a sample of {failed:,} lines from all over the input has none that is"
            raise _refusal(sampled, layout, reader.tally, number)


def _likely_size(splits: Sequence[Split]) -> int:
    """Return the size of the files, with small ones counted as if they were compressed."""
    return sum(split.size * (10 if split.size < _SMALLEST_SAMPLED // 2 else 1) for split in splits)


def _samples(splits: Sequence[Split], layout: Layout) -> Iterator[Text]:
    """Yield a few blocks from each file's start, and from further places if it can be split."""
    for split in splits:
        splittable = layout.splittable and not split.is_packed()
        blocks = _BLOCKS_AT_A_PLACE if splittable else _BLOCKS_AT_A_START
        for place in range(_PLACES if splittable else 1):
            piece = attrs.evolve(split, start=split.size * place // _PLACES) if place else split
            for text in piece.peek(layout):
                yield text._replace(blocks=islice(text.blocks, blocks))


def _refusal(lead: str, layout: Layout, tally: Tally, source: int) -> WrongFormat:
    assert layout.format is not None
    samples = [s for s in tally.samples if (s.kind, s.source) == (UNPARSABLE, source)]
    message = f"{lead} {layout.format.name}. The first is\n{samples[0].describe()}"
    if has_option("--max-bad"):
        message += "\nIf the format is right, and such lines are to be left out, use --max-bad N."
    return WrongFormat(message, [sample.text for sample in samples])
