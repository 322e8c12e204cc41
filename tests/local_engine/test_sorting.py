import random
import resource
from itertools import pairwise
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mr_local import sorting
from support import mr, write

LINES = st.lists(
    st.tuples(*[st.sampled_from([b"", b"a", b"a\x01", b"b", b"\xff", b"c" * 300])] * 3).map(
        b"\t".join
    ),
    min_size=1,
    max_size=200,
)


@mock.patch.object(sorting, "_SEARCH_BUFFER", 64)
@settings(max_examples=60)
@given(LINES, st.sampled_from([100, 3000, 10**6]), st.integers(1, 5), st.integers(1, 3))
def test_ranges_of_merged_runs_are_the_sorted_lines_with_no_group_cut(lines, memory, ranges, keys):
    spiller = sorting.Spiller("run", 1, keys, memory)
    for line in lines:
        spiller.write(line + b"\n")
    spiller.spill()
    (runs,) = spiller.runs.values()
    pieces = [
        b"".join(sorting.merge([sorting.narrowed(r, low, high) for r in runs], memory, "merged"))
        for low, high in pairwise([None, *sorting.key_ranges(runs, keys, ranges), None])
    ]
    assert b"".join(pieces).split(b"\n")[:-1] == sorted(lines)
    groups = [{tuple(line.split(b"\t")[:keys]) for line in piece.splitlines()} for piece in pieces]
    assert sum(map(len, groups)) == len(set().union(*groups))


def test_more_files_and_runs_than_may_be_open(spills):
    rng = random.Random(1)
    numbers = [[f"{rng.random():.12f}" for _ in range(20)] for _ in range(600)]
    for index, some in enumerate(numbers):
        write(f"in/{index}", [(number,) for number in some])
    done = mr(
        *("run", "--reduce", "CopyReduce", "-i", "in", "--memory", "8K", "--workers", 2),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)),
    )
    assert done.stdout.split() == sorted(number for some in numbers for number in some)


@pytest.mark.parametrize("seed", range(5))
def test_blocks_of_runs_merge_in_whatever_order_they_arrive(seed, monkeypatch):
    monkeypatch.setattr(sorting, "_LARGEST_CHUNK", 64)
    dice = random.Random(seed)
    lines = [bytes(dice.choices(b"\0\ta\xff", k=dice.randrange(5))) for _ in range(600)]
    spiller = sorting.Spiller("spill", 1, 1, 10_000)
    for line in lines:
        spiller.write(line + b"\n")
    spiller.spill()
    blocks = [block for run in spiller.runs[0] for block in sorting.blocks_of(run)]
    assert len(sorting.save_runs(blocks, "in order")) == len(spiller.runs[0]) < len(blocks)
    dice.shuffle(blocks)
    merged = sorting.merge(sorting.save_runs(blocks, "shuffled"), 1 << 20, "merged")
    assert b"".join(merged).split(b"\n")[:-1] == sorted(lines)
