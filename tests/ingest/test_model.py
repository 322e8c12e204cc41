"""Seeded histories of a log and its dataset. No command may succeed with other than the truth."""

import bz2
import gzip
import lzma
import os
import random
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest

from ingest.tools import append, mr
from mrcore import MRError, open_dataset
from support import write

CODECS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
FORMAT = ("regex", "--pattern", r"(?P<time>\d{10}) (?P<text>.*)", "--multiline")
EPOCH = 1_700_000_000


class World:
    """Each log is a list of records, and each record a list of lines."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.options = rng.choice([[], [], ["--parts", "gzip"], ["--partition-by", "text"]])
        self.live, self.rotated, self.rotations, self.now = [], [], 0, EPOCH
        # What the dataset must hold, the records that it has had, and the ids of those pruned.
        self.expected, self.taken, self.pruned = None, [], set()
        self.reader = None
        write("var/log", b"")

    def truth(self):
        records = (record for log in (*self.rotated, self.live) for record in log)
        return Counter("\\n".join(record) for record in records if id(record) not in self.pruned)

    def text(self, log):
        return "".join(f"{line}\n" for record in log for line in record).encode()

    def save(self):
        write("var/log", self.text(self.live))

    def log(self):
        self.now += 1
        for _ in range(self.rng.choice([1, 3, 30])):
            self.now += self.rng.random() < 0.7
            self.live.append([f"{self.now} {self.rng.choice('abc')}"])
        self.save()

    def go_on_with_a_record(self):
        if self.live:
            self.live[-1].append(" at frame")
            self.save()

    def rotate(self):
        self.rotations += 1
        suffix = self.rng.choice(["", *CODECS])
        packed = CODECS.get(suffix, bytes)(self.text(self.live))
        write(f"var/log.{self.rotations}{suffix}", packed)
        self.rotated.append(self.live)
        self.live = []
        self.save()

    def append(self):
        append(*self.options, format=FORMAT)
        self.expected = self.truth()
        self.taken = [record for log in (*self.rotated, self.live) for record in log]

    def append_amid_a_line(self):
        write("var/log", self.text(self.live) + b"17000")
        self.append()
        self.save()

    def append_amid_copytruncate(self):
        if len({record[0] for record in self.live}) > 1:
            write("var/log.0", self.text(self.live))
            self.log()
            self.append()
            os.remove("var/log.0")

    def append_an_edited_log(self):
        self.append()
        if len({record[0] for record in self.live}) >= 8:
            start = self.rng.randrange(len(self.live) - 4)
            edited = self.live[:start] + self.live[start + self.rng.choice([1, 4]) :]
            write("var/log", self.text(edited))
            append(*self.options, format=FORMAT, status=None)
            self.save()

    def replace(self):
        mr("import", *FORMAT, "var", "-o", "logs", "--force", *self.options)
        self.pruned = set()
        self.expected = self.truth()
        self.taken = [record for log in (*self.rotated, self.live) for record in log]

    def prune(self):
        if self.expected:
            before = self.rng.randrange(EPOCH, self.now + 1)
            mr("prune", "logs", "--before", time.strftime("%F %T", time.gmtime(before)))
            self.pruned |= {id(r) for r in self.taken if int(r[0][:10]) < before}
            self.expected = Counter(
                {r: n for r, n in self.expected.items() if int(r[:10]) >= before}
            )

    def parts(self):
        return [part for part in sorted(Path("logs").rglob("part-*")) if part.stat().st_size]

    def compress_a_part(self):
        for part in [part for part in self.parts() if not part.suffix][:1]:
            suffix = self.rng.choice(list(CODECS))
            write(f"{part}{suffix}", CODECS[suffix](part.read_bytes()))
            part.unlink()

    def damage_a_part_for_a_while(self):
        if not self.expected:
            return
        shutil.copytree("logs", "backup")
        part = self.rng.choice(self.parts())
        if self.rng.random() < 0.5:
            part.unlink()
        else:
            write(part, part.read_bytes()[: part.stat().st_size // 2])
        append(*self.options, format=FORMAT, status=1)
        with pytest.raises(MRError):
            self.read(open_dataset("logs"))
        shutil.rmtree("logs")
        os.rename("backup", "logs")

    def read_slowly(self):
        """A reader gives what there was when it opened the dataset, or fails."""
        if self.reader:
            try:
                found = self.read(self.reader[0])
            except MRError:
                found = self.reader[1]
            assert found == self.reader[1]
        self.reader = self.expected and (open_dataset("logs"), self.expected)

    def read(self, dataset):
        return Counter(map(" ".join, dataset.rows()))


STEPS = {
    World.log: 6,
    World.append: 6,
    World.go_on_with_a_record: 3,
    World.rotate: 2,
    World.read_slowly: 2,
    World.append_an_edited_log: 1,
    World.append_amid_a_line: 1,
    World.append_amid_copytruncate: 1,
    World.compress_a_part: 1,
    World.damage_a_part_for_a_while: 1,
    World.replace: 1,
    World.prune: 1,
}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_a_history(seed):
    world = World(seed)
    for step in [*world.rng.choices(list(STEPS), STEPS.values(), k=40), World.append]:
        step(world)
        if world.expected is not None:
            assert world.read(open_dataset("logs")) == world.expected, step.__name__
