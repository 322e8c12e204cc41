"""A follower is stepped by hand through random writes and rotations. Each line must count once."""

import gzip
import os
import random
import shutil
from collections import Counter

import click
import pytest

from mr_explore.follow.follower import Follower
from mr_explore.follow.rotation import LINGER_SECONDS
from mr_predefined import PickMap
from mrcore import Job, MRError
from mrcore.cli.app import cli
from mrcore.cli.terminal import Console
from mrcore.model import true_text, wire
from mrcore.streaming.map_task import run_map

SEEDS = 6
HOLD = 3
WEB = '10.0.0.1 - - [04/Mar/2024:00:00:00 +0000] "GET /{} HTTP/1.1" 200 1 "-" "curl"\n'
PATTERN = r"^(?P<level>[A-Z]+) (?P<message>.*)"
# By name: the format, the field, a file's header, and the lines and the value of record N.
FORMATS = {
    "web": (None, "path", "", lambda n: ([WEB.format(n)], f"/{n}")),
    "csv": (None, "name", "id,name\n", lambda n: ([f'{n},"a\n', f'{n}"\n'], f"a\\n{n}")),
    "multiline": (
        f"regex(pattern={PATTERN!r}, multiline=True)",
        "message",
        "",
        lambda n: ([f"INFO {n}\n", " at x\n"], f"{n}\\n at x"),
    ),
}


class Stepped:
    """A follower with a clock of its own, and the values that it has given."""

    def __init__(self, paths, field, tail=None, **settings):
        settings |= {"indir": list(map(str, paths)), "detect": "always"}
        self.follower = Follower(lambda: Job(mapper=PickMap(field)), settings, tail, HOLD)
        self.values = []
        self.now = 0

    def poll(self, seconds=0, is_last=False):
        self.now += seconds
        blocks = []
        if new := self.follower.poll(self.now, is_last):
            run_map(self.follower.step, new, blocks.append, self.follower.task)
        self.values += map(true_text.escaped, wire.split_lines(b"".join(blocks)))
        return self.values

    def finish(self):
        self.poll()
        self.poll(is_last=True)
        assert not self.follower.task.tally.samples
        return self.values


@pytest.fixture
def follow():
    started = []

    def start(*arguments, **settings):
        started.append(Stepped(*arguments, **settings))
        return started[-1]

    with click.Context(cli, obj=Console()):
        yield start
    for each in started:
        each.follower.watcher.close()


def append(path, text):
    with open(path, "ab") as file:
        file.write(text.encode())


class Server:
    """Writes a log and rotates it, and lets the follower look between any two steps."""

    def __init__(self, log, kind, chance):
        self.log = log
        self.chance = chance
        _, _, self.header, self.record = FORMATS[kind]
        self.expected = []
        self.reader = None

    def maybe_poll(self):
        if self.reader and self.chance.random() < 0.4:
            self.reader.poll()

    def write(self, path=None, count=None):
        path = path or self.log
        if not (path.exists() and path.stat().st_size):
            append(path, self.header)
            self.maybe_poll()
        text = ""
        for _ in range(count or self.chance.choice([1, 1, 2, 5, 300])):
            lines, value = self.record(len(self.expected))
            self.expected.append(value)
            text += "".join(lines)
        cut = self.chance.choice([self.chance.randrange(len(text)), text.index("\n") + 1])
        append(path, text[:cut])
        self.maybe_poll()
        append(path, text[cut:])

    def rotated(self, number, suffix=""):
        return self.log.with_name(f"{self.log.name}.{number}{suffix}")

    def shift(self):
        self.log.touch()
        for number in range(30, 0, -1):
            for suffix in ("", ".gz"):
                if self.rotated(number, suffix).exists():
                    self.rotated(number, suffix).rename(self.rotated(number + 1, suffix))
                    if number < 3:
                        self.maybe_poll()

    def copy_in_steps(self, data, target):
        cut = self.chance.choice([0, 20, self.chance.randrange(len(data) + 1)])
        target.write_bytes(data[:cut])
        self.maybe_poll()
        with open(target, "ab") as file:
            file.write(data[cut:])
        self.maybe_poll()

    def rename(self):
        self.shift()
        self.log.rename(self.rotated(1))
        self.maybe_poll()
        self.log.touch()
        if self.chance.random() < 0.5:
            self.maybe_poll()
            self.write(self.rotated(1))

    def copytruncate(self):
        self.shift()
        self.copy_in_steps(self.log.read_bytes(), self.rotated(1))
        if self.log.stat().st_size and self.chance.random() < 0.3:
            # The copy lacks these lines, so only a follower that looks now can have them.
            self.reader.poll()
            self.write()
            self.reader.poll()
        self.log.write_bytes(b"")

    def compress(self):
        for number in (1, 2):
            if self.rotated(number).exists():
                packed = gzip.compress(self.rotated(number).read_bytes(), mtime=0)
                self.copy_in_steps(packed, self.rotated(number, ".gz"))
                self.rotated(number).unlink()

    def idle(self):
        self.reader.poll()
        self.reader.poll(self.chance.choice([HOLD, LINGER_SECONDS + 1]))


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("glob", ["", "*"])
def test_each_record_is_read_once(follow, tmp_path, kind, glob):
    format, field, *_ = FORMATS[kind]
    for seed in range(SEEDS):
        chance = random.Random(f"{kind}{glob}{seed}")
        (tmp_path / str(seed)).mkdir()
        server = Server(tmp_path / str(seed) / "app.log", kind, chance)
        if seed % 2:
            server.write(count=3)
        server.reader = follow([f"{server.log}{glob}"], field, format=format)
        server.reader.poll()
        server.write(count=3)
        server.reader.poll()
        steps = [server.write] * 3 + [server.rename, server.copytruncate, server.compress]
        for _ in range(25):
            chance.choice([*steps, server.idle])()
            server.maybe_poll()
        assert Counter(server.reader.finish()) == Counter(server.expected), f"seed {seed}"


@pytest.mark.parametrize("glob", ["", "*"])
def test_lines_that_are_all_alike_count_once(follow, tmp_path, glob):
    """As in a load test. Only a look between any two steps can tell such files apart."""
    for seed in range(SEEDS):
        chance = random.Random(seed)
        (tmp_path / str(seed)).mkdir()
        server = Server(tmp_path / str(seed) / "app.log", "web", chance)
        server.record = lambda number: ([WEB.format(0)], "/0")
        server.reader = follow([f"{server.log}{glob}"], "path")
        server.maybe_poll = server.reader.poll
        steps = [server.write] * 3 + [server.rename, server.copytruncate, server.compress]
        for _ in range(25):
            server.reader.poll()
            chance.choice([*steps, server.idle])()
        server.idle()
        assert len(server.reader.finish()) == len(server.expected), f"seed {seed}"


@pytest.mark.slow
@pytest.mark.parametrize("glob", ["", "*"])
@pytest.mark.parametrize("style", ["rename", "copytruncate"])
def test_quick_rotations_of_files_that_start_alike(follow, tmp_path, style, glob):
    """Each file starts with the same 5 KB, and several may come between two polls."""
    for seed in range(SEEDS):
        chance = random.Random(seed)
        (tmp_path / str(seed)).mkdir()
        server = Server(tmp_path / str(seed) / "app.log", "web", chance)
        reader = follow([f"{server.log}{glob}"], "path")
        reader.poll()
        for file in range(12):
            append(server.log, web(*["start"] * 70))
            for _ in range(chance.choice([1, 2])):
                server.write()
                if chance.random() < 0.3:
                    reader.poll()
            server.shift()
            if style == "rename":
                server.log.rename(server.rotated(1))
            else:
                shutil.copy(server.log, server.rotated(1))
            os.utime(server.rotated(1), (file, file))
            server.log.write_bytes(b"")
            if chance.random() < 0.5:
                server.compress()
        expected = Counter([*server.expected, *["/start"] * 70 * 12])
        assert Counter(reader.finish()) == expected, f"seed {seed}"


def web(*numbers):
    return "".join(map(WEB.format, numbers))


def test_rotated_files_are_read_oldest_first_only_if_they_are_named(follow, tmp_path):
    (tmp_path / "a.log.2.gz").write_bytes(gzip.compress(web(1).encode()))
    for age, (name, number) in enumerate([("a.log", 3), ("a.log.1", 2), ("a.log.2.gz", 0)]):
        if number:
            append(tmp_path / name, web(number))
        os.utime(tmp_path / name, (1000 - age, 1000 - age))
    assert follow([tmp_path / "a.log*"], "path").finish() == ["/1", "/2", "/3"]

    reader = follow([tmp_path / "a.log"], "path")
    reader.poll()
    (tmp_path / "a.log.3.gz").write_bytes(gzip.compress(web(2).encode()))
    (tmp_path / "a.log.1").unlink()
    reader.poll()
    reader.poll(LINGER_SECONDS + 1)
    assert reader.finish() == ["/3"]


def test_equal_lines_in_a_new_file_are_new_lines(follow, tmp_path):
    append(tmp_path / "a.log", web(1, 1))
    reader = follow([tmp_path / "*"], "path")
    reader.poll()
    (tmp_path / "a.log").rename(tmp_path / "a.log.1")
    append(tmp_path / "a.log", web(1, 1))
    append(tmp_path / "b.log", web(1))
    assert reader.finish() == ["/1"] * 5


def test_a_write_to_a_file_that_was_compressed_and_deleted_counts(follow, tmp_path):
    log = tmp_path / "a.log"
    with open(log, "ab", buffering=0) as server:
        server.write(web(1, 2).encode())
        reader = follow([f"{log}*"], "path")
        reader.poll()
        (tmp_path / "a.log.1.gz").write_bytes(gzip.compress(log.read_bytes()))
        log.unlink()
        reader.poll()
        server.write(web(3).encode())
    reader.poll()
    reader.poll(LINGER_SECONDS + 1)
    assert reader.finish() == ["/1", "/2", "/3"]


def test_a_writer_that_does_not_append_leaves_a_hole(follow, tmp_path):
    log = tmp_path / "a.log"
    with open(log, "wb", buffering=0) as server:
        server.write(web(1, 2).encode())
        reader = follow([log], "path")
        reader.poll()
        os.truncate(log, 0)
        server.write(web(3).encode())
    assert reader.finish() == ["/1", "/2", "/3"]


def test_a_file_that_is_replaced_by_a_longer_copy_goes_on(follow, tmp_path):
    append(tmp_path / "a.log", web(*range(100)))
    reader = follow([tmp_path / "a.log"], "path")
    reader.poll()
    shutil.copy(tmp_path / "a.log", tmp_path / ".new")
    append(tmp_path / ".new", web(100))
    (tmp_path / ".new").rename(tmp_path / "a.log")
    assert reader.finish() == [f"/{n}" for n in range(101)]


def test_a_new_file_has_a_format_of_its_own(follow, tmp_path):
    reader = follow([tmp_path / "*.log"], "status")
    assert reader.poll() == []
    append(tmp_path / "a.log", web(1))
    assert reader.poll() == ["200"]
    append(tmp_path / "b.log", '{"status": 404, "a": 1}\n')
    assert reader.poll() == ["200", "404"]
    append(tmp_path / "c.log", "no format\n" * 300)
    with pytest.raises(MRError, match=r"c\.log"):
        reader.poll()


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("packed", [False, True])
def test_tail_starts_at_the_last_whole_records(follow, tmp_path, kind, packed):
    format, field, header, record = FORMATS[kind]
    data = (header + "".join(line for n in range(5) for line in record(n)[0])).encode()
    (tmp_path / "log").write_bytes(gzip.compress(data) if packed else data)
    for records in (0, 2, 9):
        reader = follow([tmp_path / "log"], field, records * len(record(0)[0]), format=format)
        assert reader.finish() == [record(n)[1] for n in range(5)][max(0, 5 - records) :]


def test_tail_within_a_record_drops_the_rest_of_it(follow, tmp_path):
    format, field, _, record = FORMATS["multiline"]
    append(tmp_path / "log", "".join(record(1)[0] + record(2)[0]))
    assert follow([tmp_path / "log"], field, 3, format=format).finish() == [record(2)[1]]


def test_the_last_record_waits_for_further_lines_but_not_for_long(follow, tmp_path):
    format, field, *_ = FORMATS["multiline"]
    append(tmp_path / "log", "INFO 1\nINFO 2\n at")
    reader = follow([tmp_path / "log"], field, format=format)
    assert reader.poll() == reader.poll(HOLD) == ["1"]
    append(tmp_path / "log", " x\n")
    assert reader.poll() == ["1"]
    assert reader.poll(HOLD) == ["1", "2\\n at x"]


def test_nothing_is_kept_of_files_that_are_gone(follow, tmp_path):
    format, field, _, record = FORMATS["multiline"]
    reader = follow([tmp_path / "log*"], field, format=format)
    held = []
    for number in range(12):
        append(tmp_path / "log", "".join(record(number)[0]))
        reader.poll()
        (tmp_path / "log").rename(tmp_path / "log.1")
        reader.poll(LINGER_SECONDS + 1)
        held.append((len(os.listdir("/dev/fd")), len(reader.follower.watcher.logs)))
    assert held[-1] == held[4]
    assert len(reader.follower.step.mappers) == 1
    assert len(reader.finish()) == 12
