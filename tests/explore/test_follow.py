"""`--follow` as a user meets it. No test waits for a time, only for something to be so."""

import contextlib
import fcntl
import gzip
import os
import pty
import re
import select
import signal
import socket
import struct
import subprocess
import termios
import threading
import time
from types import SimpleNamespace

import pytest

import web_servers
from mr_explore.follow import loop, summarizing
from mr_predefined import Count
from mrcore import Aggregator
from support import EXAMPLES, MR, mr

NOON = 1709553600


def line(path="/", second=0, status=200):
    clock = time.strftime("%d/%b/%Y:%H:%M:%S", time.gmtime(NOON + second))
    return f'10.0.0.1 - - [{clock} +0000] "GET {path} HTTP/1.1" {status} 1 "-" "curl"\n'


def append(path, *lines):
    with open(path, "a") as file:
        file.writelines(lines)


def wait_until(condition, shown=lambda: ""):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline, shown()
        time.sleep(0.02)


@pytest.fixture
def scripted(ask, monkeypatch, tmp_path):
    """Run a command on a.log with a clock of its own, and end it as Ctrl-C would.

    A step is a number of seconds after noon, and the lines that are written then.
    """

    def run(steps, *arguments, status=0):
        clock = SimpleNamespace(time=lambda: NOON + steps[0][0], monotonic=time.monotonic)
        monkeypatch.setattr(summarizing, "time", clock)

        def stepped(follower, consumer):
            for second, *lines in steps:
                if not consumer.is_done:
                    clock.time = lambda second=second: NOON + second
                    append(tmp_path / "a.log", *lines)
                    consumer.take(follower.poll(second), second)
                    follower.check(second)
                    print(f"@{second}", flush=True)
            consumer.take(follower.poll(second, is_last=True), second)
            follower.watcher.close()

        monkeypatch.setattr(loop, "run", stepped)
        done = ask(arguments[0], "-f", tmp_path / "a.log", *arguments[1:], status=status)
        printed = re.sub(r"2024-03-04T|\+00:00", "", done.stdout).replace("\t", " ")
        return printed.splitlines(), done.stderr

    return run


@pytest.mark.parametrize(
    "words",
    [
        "--by status",
        "--by route --top 3 hits=Count() p=Quantile('duration',0.9) ips=Distinct('ip')",
        "--every 5m --by status --top 1 --per period --as csv",
        "--every 5m --fill --as table --since 2024-03-05T12:00 --until 2024-03-06",
        "--by k --let k=status//100 mean=Mean('duration') n=Count() x=n*2 --having n>9 --sort n",
        "--by a --extract path~^/(?P<a>[a-z]+) f=First('ip') l=Last('ip') s=Sample('ip',3)",
        "--where status=999",
    ],
)
def test_the_answer_is_that_of_a_batch_run(ask, scripted, words):
    lines = (EXAMPLES / "ingress.log").read_text().splitlines(keepends=True)
    steps = [(0, *lines[start : start + 150]) for start in range(0, len(lines), 150)]
    batch = ask("summarize", EXAMPLES / "ingress.log", *words.split()).stdout
    printed, _ = scripted(steps, "summarize", *words.split())
    assert batch
    assert [text for text in printed if text != "@0"] == batch.replace("\t", " ").replace(
        "+00:00", ""
    ).splitlines()


def test_a_period_is_printed_when_the_clock_has_left_it(scripted):
    steps = [(1, line(second=1), line(second=1)), (59,), (61, line(second=59)), (62,), (63,)]
    steps += [(70, line(second=5), line(second=6), line(second=70))]
    printed, messages = scripted(steps, "summarize", "--every", "1m", "--as", "csv")
    assert printed == [
        "@1",
        "@59",
        "@61",
        "@62",
        "period,count",
        "12:00,3",
        "@63",
        "@70",
        "12:01,1",
    ]
    assert "2 records came too late" in messages


def test_an_old_log_is_cut_by_its_own_times(scripted):
    steps = [(9000, line(), line()), (9100,), (9101, line(), line(second=60)), (9110,)]
    printed, messages = scripted(steps, "summarize", "--every", "1m")
    assert printed == ["@9000", "@9100", "@9101", "12:00 3", "@9110", "12:01 1"]
    assert "late" not in messages


def test_a_record_from_the_future_closes_nothing(scripted):
    steps = [(1, line(), line(second=600)), (30,), (40, line(second=40))]
    printed, _ = scripted(steps, "summarize", "--every", "1m")
    assert printed == ["@1", "@30", "@40", "12:00 2", "12:10 1"]


def test_an_outage_is_filled_in_and_sets_off_an_alert(scripted):
    steps = [(1, line(), line()), (65,), (125,), (185,)]
    words = "summarize", "--every", "1m", "--fill", "--fail-if", "count<1"
    printed, messages = scripted(steps, *words, status=3)
    assert printed == ["@1", "12:00 2", "@65", "12:01 0", "@125"]
    assert "1 row meets count<1" in messages


def test_rows_are_sorted_within_their_period(scripted):
    steps = [(900, line("/a"), line("/a"), line("/b"), line("/c", 60)), (910,)]
    printed, _ = scripted(steps, "summarize", "--every", "1m", "--by", "path", "--sort", "count")
    assert printed == ["@900", "12:00 /b 1", "12:00 /a 2", "@910", "12:01 /c 1"]


def test_a_likely_mistake_is_reported_before_the_end_and_once(scripted):
    steps = [(second, line()) for second in range(0, 60, 10)]
    _, messages = scripted(steps, "show", "--where", "method=get")
    assert messages.count("no record met method=get") == 2


def test_a_lone_header_is_not_taken_for_a_record(scripted):
    printed, messages = scripted([(0, "name,n\n"), (1, "a,1\n")], "summarize")
    assert printed[-1] == "1"
    assert "warning" not in messages


def test_an_aggregator_that_cannot_merge_is_refused(ask, monkeypatch):
    monkeypatch.setattr(Count, "merge", Aggregator.merge)
    assert "no merge()" in ask("summarize", "-f", "a.log", status=2).stderr


def test_a_record_of_several_lines_is_shown_as_its_true_text(scripted):
    steps = [(0, "E a\\n\n", "\tb\n"), (1,)]
    format = "regex(pattern='^(?P<level>E) (?P<message>.*)', multiline=True)"
    printed, _ = scripted(steps, "show", "--format", format, "--as", "jsonl")
    assert printed == ["@0", r'{"level": "E", "message": "a\\n\n\tb"}', "@1"]


def test_no_record_at_all_can_fail(scripted):
    printed, _ = scripted([(1,)], "summarize", "--fail-if-empty", status=3)
    assert printed == ["@1", "0"]


def test_each_path_must_have_a_record(scripted, tmp_path):
    question = ["--fail-if-empty", "--where", "status=200", "--skip-unknown"]
    append(tmp_path / "b.log", line(status=404), line(status=404))
    append(tmp_path / "a.log.1", line(), line())
    append(tmp_path / "notes.txt", "Nothing to see\nhere\n")
    _, said = scripted([(1,)], "summarize", tmp_path / "a.log.1", *question, status=3)
    assert f"no record of {tmp_path / 'a.log'} met" in said
    for other in ("b.log", "absent.log", "b.*"):
        _, said = scripted([(1, line())], "summarize", tmp_path / other, *question, status=3)
        assert f"no record of {tmp_path / other} met" in said
    for other in ("*.log", "a.log.1", "notes.txt"):
        scripted([(1,), (2,)], "summarize", tmp_path / other, *question)


def test_show_prints_each_record_at_once_under_one_header(scripted):
    steps = [(0,), (1, line("/a")), (2, line("/b")[:30]), (3, line("/b")[30:], "junk\n")]
    steps += [(4, line("/c"), line("/d")), (5, line("/e"))]
    printed, messages = scripted(steps, "show", "--fields", "path,status", "--limit", "3")
    assert printed[:5] == ["@0", "path  status", "/a       200", "@1", "@2"]
    assert printed[5:] == ["/b       200", "@3", "/c       200", "@4"]
    assert "a.log, line 3" in messages


@pytest.mark.parametrize(
    "words",
    [
        "--as csv --format auto",
        "--as tsv",
        "--grep orders/56 --as raw",
        "--let ms=duration*1000 --extract path~(?P<n>[0-9]+) --where ms>900 --as jsonl",
    ],
)
def test_show_gives_what_a_batch_run_does(ask, scripted, tmp_path, words):
    lines = (EXAMPLES / "ingress.log").read_text().splitlines(keepends=True)
    printed, _ = scripted([(0, *lines[:99]), (0, *lines[99:])], "show", *words.split())
    batch = ask("show", tmp_path / "a.log", *words.split()).stdout.replace("+00:00", "")
    assert batch
    assert [text for text in printed if text != "@0"] == batch.replace("\t", " ").splitlines()


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("summarize -f LOG --engine hadoop", "files of this machine"),
        ("summarize -f s3://bucket/log", "files of this machine"),
        ("summarize -f LOG -o out", "writes no dataset"),
        ("summarize -f LOG --limit 5", "--tail N"),
        ("summarize -f LOG --every 1m --top 3", "--per period"),
        ("summarize -f LOG --every 1m --chart", "scaled"),
        ("summarize -f LOG --every 1m --as parquet", "written whole"),
        ("summarize -f LOG --by stauts", "status"),
        ("summarize -f DATASET", "is a dataset"),
        ("summarize LOG --tail 5", "add -f"),
        ("show -f LOG --sort status", "all the records"),
        ("show -f LOG --chart", "all the records"),
        ("show -f LOG --as jsonl --typed", "all of its rows"),
    ],
)
def test_what_cannot_be_followed_is_refused(ask, logs, words, reason):
    paths = {"LOG": EXAMPLES / "sample.log", "DATASET": logs}
    assert reason in ask(*(paths.get(word, word) for word in words.split()), status=2).stderr


@contextlib.contextmanager
def running(directory, *arguments, **streams):
    """Start `mr`, with its stdout in a file unless that is given."""
    with open(directory / "stdout", "wb") as stdout, open(directory / "stderr", "wb") as stderr:
        streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr, **streams}
        process = subprocess.Popen([*MR, *map(str, arguments)], **streams)
    process.printed = (directory / "stdout").read_text
    process.messages = (directory / "stderr").read_text
    with process:
        try:
            yield process
        finally:
            process.kill()


def test_show_streams_from_an_open_pipe(tmp_path):
    words = "show", "-", "--fields", "path", "--as", "tsv"
    with running(tmp_path, *words, stdin=subprocess.PIPE, bufsize=0) as process:
        for sent, printed in [("/a", "/a\n"), ("/b", "/a\n/b\n")]:
            process.stdin.write(line(sent).encode())
            wait_until(lambda printed=printed: process.printed() == printed, process.messages)
        process.stdin.close()
        assert process.wait(180) == 0


def test_show_still_reads_a_compressed_pipe():
    packed = gzip.compress(line("/a").encode()).decode(errors="surrogateescape")
    assert mr("show", "-", "--fields", "path", "--as", "tsv", input=packed).stdout == "/a\n"


def test_sigterm_prints_the_open_period_of_a_pipe(tmp_path):
    words = "summarize", "-f", "-", "--every", "1m"
    with running(tmp_path, *words, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write((line() + line(second=60) * 2).encode())
        wait_until(process.printed, process.messages)
        assert process.printed() == "2024-03-04T12:00+00:00\t1\n"
        process.terminate()
        assert process.wait(180) == 0
        assert process.printed().endswith("\t1\n2024-03-04T12:01+00:00\t2\n")


class Terminal:
    """A pseudo-terminal, and all that was written to it."""

    def __init__(self):
        self.master, self.slave = pty.openpty()
        self.data = b""

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def text(self):
        while select.select([self.master], [], [], 0)[0]:
            self.data += os.read(self.master, 65536)
        return self.data.decode(errors="replace")

    def screen(self):
        """Return the lines of the latest whole drawing."""
        drawings = re.findall(r"(?s)\x1b\[H(.*?)\x1b\[J", self.text()) or [""]
        return re.sub(r"\x1b\[(2K|[01]m)|\r", "", drawings[-1]).split("\n")


def test_a_terminal_is_redrawn_resized_and_left_as_it_was(tmp_path):
    terminal, log = Terminal(), tmp_path / "a.log"
    terminal.resize(24, 100)
    modes = termios.tcgetattr(terminal.slave)
    append(log, line("/a"), line("/a"))
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal.slave)

    def shows(pattern):
        wait_until(lambda: re.search(pattern, "\n".join(terminal.screen())), terminal.text)
        return terminal.screen()

    with running(tmp_path, "summarize", "-f", log, "--by", "path", "--chart", **streams) as process:
        assert len(shows(r"/a +2  █")[1]) == 100
        append(log, line("/\x1b[2J"), *(line(f"/b{n}") for n in range(9)), line("/a"))
        assert r"/\x1b[2J" in "".join(shows(r"/a +3  █"))
        terminal.resize(8, 50)
        screen = shows("4 of 11 rows")
        assert len(screen) <= 8
        assert max(map(len, screen)) == 50
        process.send_signal(signal.SIGINT)
        wait_until(lambda: terminal.text() and process.poll() is not None, terminal.text)

    assert process.returncode == 0
    during, _, after = terminal.text().partition("\x1b[?7h\x1b[?25h\x1b[?1049l")
    assert during.startswith("\x1b[?1049h")
    assert "\x1b[2J" not in during + after
    assert "/b8" in after
    assert "13 records in" in after
    assert termios.tcgetattr(terminal.slave) == modes
    os.close(terminal.master)
    os.close(terminal.slave)


@pytest.mark.servers
def test_nginx_under_load_with_logrotate(ask, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    site = web_servers.Site(tmp_path, port, f"127.0.0.1:{port}", f"127.0.0.1:{port}")
    command = web_servers.nginx(site, "access_log logs/access.log;")
    conf = tmp_path / "conf"
    conf.write_text(conf.read_text().replace("proxy_pass http://retried;", "return 200;"))
    log = tmp_path / "logs/access.log"
    log.parent.mkdir(mode=0o755)
    answered = []
    stop, pause = threading.Event(), threading.Lock()

    def load():
        while not stop.is_set():
            with pause, contextlib.suppress(ConnectionRefusedError):
                web_servers._send(
                    site, web_servers.request(f"/{len(answered) % 7}?{len(answered)}")
                )
                answered.append(1)
            time.sleep(0.001)

    def more_requests():
        goal = len(answered) + 100
        wait_until(lambda: len(answered) >= goal)

    def rotate(directives):
        rules = tmp_path / "rules"
        rules.write_text(f"{log} {{\n rotate 20\n compress\n {directives}\n}}\n")
        rules.chmod(0o644)
        logrotate = web_servers.program("logrotate")
        subprocess.run([logrotate, "-f", "-s", tmp_path / "state", rules], check=True)

    def logged():
        return sum(
            (gzip.decompress if file.suffix == ".gz" else bytes)(file.read_bytes()).count(b"\n")
            for file in log.parent.iterdir()
        )

    question = f"{log}*", "--by", "path", "hits=Count()", 'each=Distinct("query")'
    loader = threading.Thread(target=load)
    with (
        running(tmp_path, "summarize", "-f", *question) as follower,
        subprocess.Popen(command, cwd=tmp_path) as nginx,
    ):
        try:
            wait_until(lambda: "Ctrl-C" in follower.messages() and log.exists(), follower.messages)
            loader.start()
            more_requests()
            wait_until(lambda: "format: " in follower.messages(), follower.messages)
            for _ in range(3):
                rotate(f"create\n delaycompress\n postrotate\n kill -USR1 {nginx.pid}\n endscript")
                wait_until(lambda: log.stat().st_size)
                more_requests()
                # A line that comes between the copy and the truncation is in no file afterwards.
                with pause:
                    wait_until(lambda: logged() == len(answered))
                    rotate("copytruncate\n delaycompress")
                more_requests()
        finally:
            stop.set()
            if loader.is_alive():
                loader.join()
            nginx.send_signal(signal.SIGQUIT)
        nginx.wait(180)
        follower.send_signal(signal.SIGINT)
        assert follower.wait(180) == 0, follower.messages()

    assert len(list(log.parent.glob("*.gz"))) == 5
    assert follower.printed() == ask("summarize", *question).stdout
    assert sum(int(row.split("\t")[1]) for row in follower.printed().splitlines()) == len(answered)
