"""Leave out the parts, and the spans of parts, in which no record can meet the conditions."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise

import attrs

from mrcore.model.derived import TIME
from mrcore.storage import hive
from mrcore.storage.splits import Split
from mrcore.streaming.plan import Argument, BoundMapper, Key, Step


def prune_splits(step: Step, splits: Sequence[Split], warn: Callable[[str], None]) -> list[Split]:
    """Encoded parts come back cut at their spans, so that several tasks can share one."""
    filters = [_Filter(bound) for bound in step.mappers]
    pieces = [piece for split in splits for piece in filters[split.source].pieces(split)]
    if splits and not pieces:
        tested = (check.condition for each in filters for check, _ in each.checks)
        asked = dict.fromkeys("the time range" if c.field == TIME else str(c) for c in tested)
        parts = [split.part for split in splits if split.part]
        times = [second for part in parts for second in part.times or ()]
        keys = [repr(part.key) for part in parts if part.key is not None]
        ends = [time.strftime("%FT%TZ", time.gmtime(end(times))) for end in (min, max) if times]
        warn(
            f"no record met {' and '.join(asked)}."
            + (f" The input goes from {' to '.join(ends)}." if ends else "")
            + (f" It is partitioned by values such as {', '.join(keys[:5])}." if keys else "")
        )
    return pieces


def options_of(bound: BoundMapper, key: Key | Argument) -> list[str]:
    """The values of the options, such as --tz, that a field depends on."""
    if isinstance(key, Argument):
        return [key.text]
    needs = bound.derivations[key].needs if key in bound.derivations else ()
    return [text for need in needs for text in options_of(bound, need)]


class _Filter:
    def __init__(self, bound: BoundMapper) -> None:
        self.bound = bound
        self.checks = [(check, check.condition.test()) for check in bound.checks if check.filters]
        limits = [check.condition for check, _ in self.checks if check.key == TIME]
        self.since = max(
            (float(c.operand) for c in limits if c.operator == ">="), default=-math.inf
        )
        self.until = min((float(c.operand) for c in limits if c.operator == "<"), default=math.inf)

    def pieces(self, split: Split) -> Iterator[Split]:
        part = split.part
        if not self._has_key(split) or (part and not self._overlaps(part.times)):
            return
        if not (part and part.spans and split.store.seekable):
            yield split
            return
        ends = [end for _, end in pairwise([*(span[0] for span in part.spans), split.file.size])]
        spans = enumerate(zip(part.spans, ends, strict=True))
        # Neighbours of a plain part stay together, as an engine can cut it anywhere.
        for (wanted, _), found in groupby(
            spans, lambda each: (self._overlaps(each[1][0][2:]), split.is_plain or each[0])
        ):
            if group := [entry for _, entry in found] * wanted:
                start, end, records = group[0][0][0], group[-1][1], sum(s[1] for s, _ in group)
                bare = part._replace(spans=None)
                yield attrs.evolve(split, start=start, end=end, records=records, part=bare)

    def _overlaps(self, times: Sequence[int] | None) -> bool:
        return not times or (times[1] >= self.since and times[0] < self.until)

    def _has_key(self, split: Split) -> bool:
        partition = split.manifest and split.manifest.partition
        for check, test in self.checks:
            derivation = self.bound.derivations.get(str(check.key))
            if derivation and getattr(derivation.offer, "func", None) is hive.key_fields:
                known = hive.keys_of(split.file.path).get(check.condition.field)
            elif partition and split.part and check.condition.field == partition["field"]:
                # A day in one zone says little of the day in another.
                if options_of(self.bound, check.key) != partition["options"]:
                    continue
                known = split.part.key
            else:
                continue
            if known is not None and not test(known):
                return False
        return True
