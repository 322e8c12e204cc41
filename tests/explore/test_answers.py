"""Computed columns, --having, --sort, --fill, and the options for alerts."""

import json
from pathlib import Path

import pytest

from mr_explore import summarize
from mr_predefined import Count
from mrcore import open_dataset
from support import EXAMPLES, snapshot, write

INGRESS = EXAMPLES / "ingress.log"


def test_columns_are_computed_filtered_and_sorted(table, sql, logs):
    rows = table(
        "summarize", logs, "--by", "ip", "hits=Count()", 'kb=Sum("result_size")//1024',
        "per=round(kb/hits, 1)", "--having", "hits>=10 and kb>hits", "--sort", "per", "--reverse",
    )  # fmt: skip
    expected = sql("""
        select ip, count(*) hits, sum(size) // 1024 kb, round(kb / hits, 1) per from sample_log
        group by ip having hits >= 10 and kb > hits order by per desc, ip
    """)
    assert len(expected) > 5
    assert [[ip, int(hits), int(kb), float(per)] for ip, hits, kb, per in rows] == expected


def test_having_comes_before_top_which_ranks_by_the_first_column(table, logs):
    asked = ["summarize", logs, "--by", "status", "half=Count()/2", "--top", 2]
    assert table(*asked, "--having", "half<100") == [["304", "57.5"], ["302", "6.5"]]


@pytest.mark.parametrize(
    ("condition", "keys"),
    [
        ("total=mean", "1.0 total"),
        ("total!=mean", "1 none"),
        ("total==mean and total>2", "total"),
        ("total/2=mean", "1"),
        ("mean=1.50 or mean=1e0", "1 1.0"),
        ("mean!=1.0", "1 none total"),
        ("k=1.0", "1.0"),
        ("k=total", "total"),
    ],
)
def test_computed_columns_are_equal_by_value(ask, table, condition, keys):
    source = write("in.csv", "k,n\n1,1\n1,2\n1.0,1\ntotal,5\nnone,\n")
    asked = [
        "summarize",
        source,
        "--format",
        "csv",
        "--by",
        "k",
        'total=Sum("n")',
        'mean=Mean("n")',
    ]
    assert sorted(row[0] for row in table(*asked, "--having", condition)) == keys.split()
    ask(*asked, "--fail-if", condition, status=3)


def test_a_question_with_no_keys_has_its_row_unless_having_removes_it(table, logs):
    asked = ["summarize", logs, "n=Count()", "more=n+1", 'mean=Sum("result_size")/n']
    assert table(*asked, "--where", "status=1") == [["0", "1", ""]]
    assert table(*asked, "--where", "status=1", "--having", "n>0") == []
    assert table(*asked, "--having", "n=0") == []


@pytest.mark.parametrize("stored", [[], ["--parts", "parquet"]])
def test_a_dataset_gets_the_same_rows_as_stdout(ask, table, stored):
    asked = ["summarize", INGRESS, "--every", "5m", "--fill", "--sort", "count"]
    rows = table(*asked)
    assert rows[:2] == [["2024-03-05T19:30+00:00", "0"], ["2024-03-05T19:35+00:00", "0"]]
    ask(*asked, "-o", "out", *stored, "--fail-if", "count=0", status=3)
    assert list(open_dataset("out").rows()) == rows


def test_fill_reaches_the_ends_of_the_range_and_comes_before_having(table):
    source = write("in.csv", "ts,n\n2024-03-02T10:00:00Z,1\n2024-03-04T12:00:00Z,2\n")
    asked = ["summarize", source, "--fill", "--by", "day", "--since", "2024-03-01"]
    counts = [count for _, count in table(*asked, "--until", "2024-03-06")]
    assert counts == ["0", "1", "0", "1", "0"]
    assert table(*asked, "--having", "count=0") == [["2024-03-01", "0"], ["2024-03-03", "0"]]
    assert len(table("summarize", source, "--fill", "--by", "hour")) == 24
    assert len(table("summarize", source, "--fill", "--every", "1m")) == 50 * 60 + 1


def test_an_alert_prints_the_answer_and_names_the_rows_on_stderr(ask, logs):
    asked = ["summarize", logs, "--quiet", "--by", "day", 'rate=Share("status>=500")']
    good = ask(*asked, "--fail-if", "rate>0.5")
    assert (good.stdout.count("\n"), good.stderr) == (3, "")
    bad = ask(
        *asked,
        "--fail-if",
        "rate>0.5",
        "--fail-if",
        "day=2024-03-02",
        "--stats",
        "s.json",
        status=3,
    )
    assert bad.stdout == good.stdout
    assert "1 row meets" in bad.stderr
    assert "day=2024-03-02 rate=" in bad.stderr
    assert json.loads(Path("s.json").read_text())["ok"] is False
    assert ask(*asked, "--having", "rate>0.5", "--fail-if", "rate>0.5").output == ""


def test_an_alert_sees_the_row_of_no_records_and_warns_if_it_cannot_go_off(ask, logs):
    asked = ["summarize", logs, "--quiet", "--where", "status=503"]
    assert ask(*asked, "--fail-if", "count<1", status=3).stdout == "0\n"
    assert "Did you mean 'count>=5'" in ask(*asked, "--fail-if", "count=>5").stderr


@pytest.mark.parametrize("emptying", [["--where", "status=503"], ["--since", "2030-01-01"]])
def test_fail_if_empty_keeps_the_earlier_output(ask, logs, emptying):
    job = ["run", "--map", "CopyMap", "--reduce", "UniqueCountReduce", "--workers", 1, "-o", "out"]
    ask(*job, "-i", logs, "--fail-if-empty")
    before = snapshot("out")
    assert (
        "out is unchanged" in ask(*job, "-i", logs, "--fail-if-empty", *emptying, status=3).stderr
    )
    ask(*job, "-i", write("empty", ""), "--fail-if-empty", status=3)
    assert snapshot("out") == before


def test_fail_if_empty_looks_at_each_side_of_a_join(ask):
    job = ["run", "--map", "CopyMap(2)", "--reduce", "JoinReduce", "--debug", "--fail-if-empty"]
    left = write("left", "a\t1\n")
    ask(*job, "-i", left, "-i", write("right", "b\t2\n"))
    assert "input 2" in ask(*job, "-i", left, "-i", write("none", ""), status=3).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--having", "cuont>1"], "--having: unknown column 'cuont'. Did you mean 'count'?"),
        (["--fail-if", "count>1 or hits>1"], "--fail-if: unknown column 'hits'"),
        (["--sort", "hits"], "--sort: unknown column 'hits'"),
        (["--reverse"], "--reverse needs --sort"),
        (["--by", "status", "--fill"], "--fill needs --every"),
        (["--every", "1h", "--fill", "--top", 3], "--top leaves out"),
        (["n=Count()", "x=n/result_size"], 'as in Sum("result_size")'),
        (["Count()/2"], "needs a name"),
        (["x=Count()/Cuont()"], "Did you mean 'Count'?"),
        (["--let", "kb"], "--let takes NAME=EXPR"),
        (["--let", "kb=size/1024", "--by", "kb"], "unknown field 'size'"),
        (["--where", "time>2024-03-02"], "Write instant>2024-03-02"),
    ],
)
def test_what_is_refused(ask, logs, words, message):
    assert message in ask("summarize", logs, *words, status=2).stderr


def test_summarize_in_python_gives_the_commands_rows(table):
    result = summarize(
        INGRESS, every="5m", where="method=GET or status>=500", hits=Count,
        computed={"twice": "hits*2"}, fill=True, having="hits<25", sort="hits", workers=1,
    )  # fmt: skip
    assert list(map(list, result.records)) == table(
        "summarize", INGRESS, "--every", "5m", "--where", "method=GET or status>=500",
        "hits=Count", "twice=hits*2", "--fill", "--having", "hits<25", "--sort", "hits",
    )  # fmt: skip
    assert result.records_out == len(result.records) > 2
    assert summarize(INGRESS, where="status=1", workers=1).records == [("0",)]


def test_a_result_displays_as_a_table_of_text():
    source = write("in.csv", "<b>,n\n" + "".join(f"<script>{n},1\n" for n in range(101)))
    page = summarize(source, by="<b>", format="csv", workers=1)._repr_html_()
    assert "<th>&lt;b&gt;</th><th>count</th>" in page
    assert "<script" not in page
    assert (page.count("<td>&lt;script&gt;"), "first 100 of 101" in page) == (100, True)


def test_to_pandas_takes_fields(logs):
    pytest.importorskip("pandas")
    dataset = open_dataset(logs, where="status=500", let="kb=result_size//100")
    frame = dataset.to_pandas(fields=["status_class", "kb"])
    assert frame.values.tolist() == [["5xx", 5]] * 4
    assert summarize(logs, workers=1).to_pandas("count").values.tolist() == [[1000]]
