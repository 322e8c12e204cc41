"""Conditions and --let: against DuckDB, against the released parser, and misused."""

import json
import operator
import pickle
import random
import re
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

from mr_predefined import AggregateReduce, Count, FilterMap, PickMap, Share
from mrcore import Condition, Job, Names, UsageError, number, open_dataset
from mrcore.model.conditions import conditions_of, resolve
from mrcore.model.expressions.parser import parse_value
from mrcore.model.numbers import quantity
from support import SAMPLE_LOG, rows_of, write

NAMES = ("a", "b", "word")
WORDS = ("GET", "get", "POST", "a b", "(x)")


@pytest.fixture(scope="module")
def records():
    """Rows of text, and a function that gives an SQL expression's value for each."""
    rng = random.Random(1)
    numbers = ["0", "1", "2", "7", "-3", "2.5", "-0.25", "100", "", "-"]
    rows = [(rng.choice(numbers), rng.choice(numbers), rng.choice([*WORDS, ""])) for _ in range(60)]
    database = duckdb.connect(config={"threads": 1})
    database.execute("create table texts (n int, ta text, tb text, tword text)")
    database.executemany(
        "insert into texts values (?, ?, ?, ?)", [(n, *r) for n, r in enumerate(rows)]
    )
    database.execute("""
        create table t as select *, try_cast(nullif(ta, '-') as double) a,
            try_cast(nullif(tb, '-') as double) b, nullif(tword, '') word from texts
    """)
    return rows, lambda sql: [
        v for (v,) in database.execute(f"from t select {sql} order by n").fetchall()
    ]


def random_number(rng, depth):
    """Return an expression for a number, in our language and in SQL. Doubles hold it exactly."""
    if not depth or rng.random() < 0.2:
        text = rng.choice(["a", "b", "a", "b", "2", "0", "0.5", "10"])
        return text, f"{text}::double"
    (x, sx), (y, sy) = random_number(rng, depth - 1), random_number(rng, depth - 1)
    test, sql_test = random_test(rng, depth - 1)
    return rng.choice([
        (f"({x} + {y})", f"({sx} + {sy})"),
        (f"({x}-{y})", f"({sx} - {sy})"),
        (f"({x} - {y} * 2 - 1)", f"({sx} - {sy} * 2 - 1)"),
        (f"({x}*{y})", f"({sx} * {sy})"),
        (f"({x} / 4)", f"({sx} / 4)"),
        (f"({x} // {y})", f"floor({sx} / nullif({sy}, 0))"),
        (f"({x} % {y})", f"({sx} - {sy} * floor({sx} / nullif({sy}, 0)))"),
        (f"bin({x}, 5)", f"(5 * floor({sx} / 5))"),
        (f"abs(-{x})", f"abs({sx})"),
        (f"round({x})", f"round({sx})"),
        ("len(word)", "length(word)::double"),
        (f"({x} if {test} else {y})", f"[{sy}, {sx}][1 + {sql_test}::int]"),
    ])  # fmt: skip


def random_test(rng, depth):
    (x, sx), (y, sy) = random_number(rng, depth), random_number(rng, depth)
    sign, word = rng.choice(["<", "<=", ">", ">=", "==", "!="]), rng.choice(WORDS)
    ours, sql = rng.choice([
        (f"{x} {sign} {y}", f"{sx} {sign} {sy}"),
        (f'lower(word) == "{word}"', f"lower(word) = '{word}'"),
        (f'word not in ("{word}", "GET")', f"word not in ('{word}', 'GET')"),
        (f"{x} is missing", f"{sx} is null"),
    ])  # fmt: skip
    if depth and rng.random() < 0.5:
        other, sql_other = random_test(rng, depth - 1)
        joint = rng.choice(["and", "or", "and not", "or not"])
        return f"({ours} {joint} {other})", f"({sql} {joint} {sql_other})"
    return ours, f"({sql})"


@pytest.mark.parametrize("seed", range(4))
def test_random_values_equal_duckdbs(records, seed):
    (rows, sql), rng = records, random.Random(seed)
    for _ in range(50):
        ours, theirs = rng.choice([random_number, random_test])(rng, 2)
        expression = pickle.loads(pickle.dumps(parse_value(ours)))
        for row, expected in zip(rows, sql(theirs), strict=True):
            text = expression(*[row[NAMES.index(field)] for field in expression.fields])
            if expected is None or isinstance(expected, bool):
                assert text == {None: "", True: "true", False: "false"}[expected], (ours, row)
            else:
                assert float(text) == expected, (ours, row)


def random_condition(rng, depth):
    """Return a condition in our language and in SQL. Both rely on the operators' precedence."""
    if depth and rng.random() < 0.8:
        (x, sx), (y, sy) = random_condition(rng, depth - 1), random_condition(rng, depth - 1)
        return rng.choice([
            (f"{x} {rng.choice(['and', 'AND', '&&'])} {y}", f"{sx} and {sy}"),
            (f"{x} {rng.choice(['or', 'OR', '||'])} {y}", f"{sx} or {sy}"),
            (f"not {x}", f"not {sx}"),
            (f"({x})", f"({sx})"),
        ])  # fmt: skip
    field, word, n = rng.choice("ab"), rng.choice(WORDS), rng.choice([0, 1, 2, -3])
    sign, space = rng.choice(["<", "<=", ">", ">="]), rng.choice(["", " "])
    ours, sql = rng.choice([
        (f"{field}{space}{sign}{space}{n}", f"{field} {sign} {n}"),
        (f"{field}{space}={space}{n}", f"t{field} = '{n}'"),
        (f"{field}!={n}", f"t{field} != '{n}'"),
        (f"{field} in 1,{space}{n}", f"t{field} in ('1', '{n}')"),
        (f"{field} not in (7,{space}{n})", f"t{field} not in ('7', '{n}')"),
        (f"{field} between {n} and 7", f"{field} between {n} and 7"),
        (f"{field} is not missing", f"{field} is not null"),
        (f"a*2 {sign} b+1", f"a * 2 {sign} b + 1"),
        (f'word="{word}"', f"tword = '{word}'"),
        (f"word <> '{word}'", f"tword <> '{word}'"),
        ("word~^(G|P).*T$", "regexp_matches(tword, '^(G|P).*T$')"),
        ("word like '%E_'", "tword like '%E_'"),
    ])  # fmt: skip
    return ours, f"coalesce({sql}, false)"


def meeting(text, names, rows):
    """Return the rows that meet a condition, read as for an input with these fields."""
    parts = pickle.loads(pickle.dumps(resolve(conditions_of(text), Names(names))))
    tests = [(part.test(), [names.index(field) for field in part.fields]) for part in parts]
    return [row for row in rows if all(test(*[row[i] for i in at]) for test, at in tests)]


@pytest.mark.parametrize("seed", range(4))
def test_random_conditions_equal_duckdbs(records, seed):
    (rows, sql), rng = records, random.Random(seed)
    source = write("in.csv", "a,b,word\n" + "".join(",".join(row) + "\n" for row in rows))
    for turn in range(60):
        ours, theirs = random_condition(rng, 3)
        expected = [row for row, holds in zip(rows, sql(theirs), strict=True) if holds]
        assert meeting(ours, NAMES, rows) == expected, ours
        if turn % 10 == 0:
            dataset = open_dataset(source, format="csv", where=ours)
            assert list(map(tuple, dataset.rows())) == expected, ours


RELEASED = r"(?s)([^=~<>]+?)(?: *(!?[=~](?![=~])|[<>]=?) *| +((?:not +)?in) +)(.*)"
ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def released_answer(text, value):
    """Return what release 9884281 made of a condition and a value, apart from networks."""
    match = re.fullmatch(RELEASED, text)
    sign, operand = match[2] or match[3], match[4]
    if sign in ORDERINGS:
        bound = number(operand.strip())
        try:
            return ORDERINGS[sign](number(value), bound)
        except ValueError:
            return False
    if sign.endswith("in"):
        holds = value in {item.strip() for item in operand.split(",")}
    else:
        holds = bool(re.search(operand, value)) if sign.endswith("~") else value == operand
    return holds != sign.startswith(("!", "not"))


@pytest.mark.parametrize("seed", range(3))
def test_a_released_condition_keeps_its_answer(seed):
    rng = random.Random(seed)
    fields = ["path", "cs-uri-stem", "cs(User-Agent)", "Order Date", "not paid", "a/b", "x.y", "@t"]
    pieces = [
        "a", "b", "5", "1.5", " and ", " or ", " not ", " in ", " ", ",", "|", "(a|b)", "[0-9]",
        "/", "it's", "=c", "&", "q=1", "é", "-", ".*", " is missing", "<", "AND", "\\d",
    ]  # fmt: skip
    compared = 0
    for _ in range(1000):
        field, sign = (
            rng.choice(fields),
            rng.choice(["=", "!=", "~", "!~", " in ", " not in ", ">="]),
        )
        operand = "".join(rng.choices(pieces, k=rng.randrange(5)))
        # Corrected: a number or a list that a connective follows, and a list in brackets.
        if re.match(r" *[0-9.]+ *(and|or|AND)\b", operand) or (
            "in" in sign and re.match(r" *[(\[]|.*\b(and|or|AND)\b", operand)
        ):
            continue
        text, values = field + sign + operand, [operand, operand.strip(), *pieces, ""]
        try:
            expected = [(value,) for value in values if released_answer(text, value)]
        except (TypeError, ValueError, re.error):
            continue
        if re.fullmatch(RELEASED, text)[1] == field:
            compared += 1
            assert meeting(text, (field,), [(value,) for value in values]) == expected, text
    assert compared > 500


@pytest.mark.parametrize(
    ("text", "met", "unmet"),
    [
        ("v in (200, 304)", ["200", "304"], ["2", "(200, 304)"]),
        ("v in ['a,b', 'c']", ["a,b", "c"], ["a", "b", ""]),
        ('v="GET"', ["GET", '"GET"'], ["get"]),
        ('v!="GET"', ["POST"], ["GET", '"GET"']),
        ('v~"^/api"', ["/api/x"], ["/"]),
        ('v~"error"', ['{"error": 1}'], ["error"]),
        ("v==200", ["200"], ["200.0"]),
        ("$v == 200 || $v =~ ^3", ["200", "304"], ["404"]),
        ("v is missing", ["", "-"], ["0"]),
        ("v IS NOT NULL", ["0"], ["", "-"]),
        ("v!= and v!=-", ["0"], ["", "-"]),
        ("v>=2024-03-02", ["2024-03-02", "2024-03-02T00:00+09:00", "2024-04"], ["2024-03-01", "5"]),
        ("v<2024-03-01T14:00", ["2024-03-01T13:59:59.999999-05:00"], ["2024-03-01T14:00Z", ""]),
        ("v<2024-03-01 14:00Z", ["2024-03-01T14:59+01:00"], ["2024-03-01T13:00-01:00"]),
        ("v>500ms", ["0.6", "1.5s", "1m30s"], ["500µs", "500ms", "0.5", "5 parsecs"]),
        ("v in 10.0.0.0/8 and not v in (10.1.0.0/16)", ["10.2.0.1"], ["10.1.0.1", "11.0.0.1"]),
        ("v=a and b=c", ["a and b=c"], ["a"]),
    ],
)
def test_what_meets_a_corrected_condition(text, met, unmet):
    assert meeting(text, ("v",), [(value,) for value in met + unmet]) == [(v,) for v in met]


def test_odd_names_combine():
    names = ("sc-status", "cs(User-Agent)", "Order Date", "a", "b")
    rows = [
        ("200", "bot", "x", "5", "1"),
        ("500", "bot", "y", "1", "5"),
        ("500", "me", "x", "", ""),
    ]
    assert meeting("sc-status>=500 and cs(User-Agent)~bot", names, rows) == rows[1:2]
    assert meeting("Order Date=x and sc-status=200", names, rows) == rows[:1]
    assert meeting('a-b>0 or field("Order Date")=y', names, rows) == rows[:2]
    assert meeting('a>field("b")', names, rows) == rows[:1]


def test_a_combination_has_the_shape_of_a_condition():
    field, _, _ = condition = Condition.parse("status=500 or status=502")
    assert (field, list(map(condition.test(), ["500", "501"]))) == ("status", [True, False])
    assert Condition.parse("path=a and b") == ("path", "=", "a and b")


@pytest.mark.parametrize(
    ("marked", "reason"),
    [
        ("status=200 && ▸x", "FIELD=VALUE"),
        ("status = 500 or ▸502", "FIELD in A,B"),
        ('method="GET" or ▸"POST"', "FIELD in A,B"),
        ("status between▸", "expected"),
        ("status=500 and▸", "expected"),
        ("status=500 and ▸metod=GET", "Did you mean 'method'"),
        ("method=GET and ▸staus=500", "Did you mean 'status'"),
        ("status!=200 and ▸zzz!=1", "unknown field 'zzz'"),
        ("status=200 ▸method=GET", '"and", "or"'),
        ("method=GET and (status=500▸", '")"'),
        ("ua=Mozilla ▸5 and status=200", "Quote a value"),
        ("status in (200, 304▸", '")"'),
        ("status==▸=200", "expected a value"),
        ("200<=status▸<300", '"and", "or"'),
        ("method!=GET ▸& status=200", '"and", "or"'),
        ("not ▸bot", "FIELD=VALUE"),
        ("result_size>▸5kb", "duration"),
        ("day>▸2024-02-30", "out of range|must be in range"),
        ("status=200 and path~▸(", "not a regular expression"),
        ('▸__import__("os")==1', "not one of the functions"),
    ],
)
def test_what_is_not_understood_is_pointed_at(marked, reason):
    text = marked.replace("▸", "")
    with pytest.raises(UsageError) as raised:
        meeting(text, ("status", "method", "ua", "path", "bot", "day", "result_size"), [])
    first, shown, caret = str(raised.value).split("\n")
    assert any(each in first for each in reason.split("|"))
    assert (shown, caret) == (f"  {text}", " " * (2 + marked.index("▸")) + "^")


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("(" * 5000 + "a" + ")" * 5000, "nested over 32"),
        ("not " * 5000 + "a", "nested over 32"),
        ("abs(" * 33 + "a" + ")" * 33, "nested over 32"),
        ("+".join("a" * 5000), "over 1,000 parts"),
    ],
    ids=range(4),
)
def test_limits(text, limit):
    with pytest.raises(UsageError, match=limit):
        parse_value(text)


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("v + 0.2", "0.1", "0.3"),
        ("1 / v", "3", "0.333333333333333"),
        ("1 / v * 3", "3", "1"),
        ("1 / v", "0", ""),
        ("v * v", "123456789012345678", "15241578753238836527968299765279684"),
        ("round(v, 2)", "2.675", "2.68"),
        ("round(v, -2)", "1250", "1300"),
        ("bin(v, 100ms)", "1m0.25s", "60.2"),
        ("v == '-'", "-", "true"),
        ("v > 1", "-", ""),
        ("upper(v)", "é", "É"),
        ('param(v, "q")', "a=1&q=caf%C3%A9+au+lait&q=2", "café au lait"),
        ('param(v, "q")', "https://example.com/?q=a?b#top", "a?b"),
        ('param(v, "q")', "faq=1", ""),
        ("abs(" * 32 + "v" + ")" * 32, "-1", "1"),
        ("+".join("v" * 900), "1", "900"),
    ],
    ids=lambda each: each[:20],
)
def test_value(text, value, expected):
    assert pickle.loads(pickle.dumps(parse_value(text)))(value) == expected


def test_durations_are_seconds_but_not_for_number(table):
    texts = ["500µs", "500us", "20ms", "1.5s", "1m30s", "1h", "7ns", "2"]
    seconds = ["0.0005", "0.0005", "0.02", "1.5", "90", "3600", "7e-9", "2"]
    assert list(map(quantity, texts)) == list(map(Decimal, seconds))
    with pytest.raises(ValueError, match="not a number"):
        number("20ms")
    source = write("in.csv", "n,took\n1,1m30s\n2,20ms\n3,2\n4,-\n")
    asked = ['Sum("took")', 'Max("took")', 'Quantile("took", 0.5)', 'Share("took>1s")']
    assert table("summarize", source, *asked) == [["92.02", "90", "2", "0.5"]]
    by_time = table("show", source, "--sort", "took", "--fields", "n", "--as", "tsv")
    assert by_time == [["2"], ["3"], ["1"], ["4"]]


def test_a_combination_stands_wherever_a_condition_can(logs, sql, table):
    text = "status>=400 or (path~^/docs and not result_size<20000)"
    [[count]] = sql("""
        select count(*) from sample_log
        where status >= 400 or (path like '/docs%' and coalesce(size, 1e9) >= 20000)
    """)
    assert 0 < count < 1000
    assert len(list(open_dataset(logs, where=text))) == count
    assert Job(mapper=FilterMap("ip", where=text), indir=logs).run(workers=2).records_out == count
    reducer = AggregateReduce(0, n=Count(where=text), share=Share(text))
    job = Job(mapper=PickMap("result_size", "path", "status"), reducer=reducer, indir=logs)
    expected = [(str(count), str(count / 1000))]
    assert rows_of(job.run(debug=True)) == expected
    asked = [f"n=Count(where={text!r})", f"share=Share({text!r})"]
    assert table("summarize", SAMPLE_LOG, *asked) == [list(expected[0])]
    job = Job(mapper=PickMap("bad"), indir=logs)
    assert job.run(let="bad=status>=400", where="bad=true", workers=2).records_out == 12


@pytest.mark.parametrize(
    ("condition", "warning"),
    [
        ("hour in 8,9,10", "no record has the value '8' or '9'. Values of hour: '08', '09'."),
        ("status in 200,4o4", "no record has the value '4o4'"),
        ("method!=get", "no record has the value 'get'. Values of method: 'GET'."),
        ("hour not in (8, 10)", "no record has the value '8'"),
        ("status not in 200 304", "Did you mean 'status not in 200,304'?"),
        ("method!=GET or POST", "Did you mean 'method not in GET,POST'?"),
        ("method=GET or POST", "Did you mean 'method in GET,POST'?"),
        ("status=>500", "Did you mean 'status>=500'?"),
        ('ua!~"bot"', "Did you mean 'ua!~bot'?"),
        ("status=5xx or method=GET", "Did you mean 'status_class=5xx'?"),
        ("method*2>1", "values of method that are not numbers"),
        ("status!=404;", "Values of status: '404'."),
        ("method!=GET status=200", "Values of method: 'GET'."),
        ("method=GET status=200", "no record met"),
        ("status in 200,503", None),
        ("status!=503 and method not in PUT,DELETE", None),
        ("status=503 or method=BREW", None),
    ],
)
def test_quiet_warns_only_of_a_likely_mistake(ask, logs, condition, warning):
    said = ask("summarize", logs, "--quiet", "--where", condition).stderr
    assert warning in said if warning else said == ""


@pytest.mark.parametrize(
    ("partition_by", "condition", "records_read"),
    [
        ("status", "status>=400 and method=GET", 12),
        ("status", "(status=404 or status=500) and (method=GET or result_size>5)", 12),
        ("status", "status=404 or method=POST", 1000),
        ("day", "day>=2024-03-03 and status=200", None),
        ("weekday", "day>2024-03-02 or day=2024-02-01", None),
    ],
)
def test_parts_of_a_combination_prune(ask, sql, partition_by, condition, records_read):
    ask("import", "apache-combined", SAMPLE_LOG, "-o", "d", "--partition-by", partition_by)
    pruned = ask("summarize", "d", "--where", condition, "--stats", "stats.json").stdout
    assert pruned == ask("summarize", SAMPLE_LOG, "--where", condition).stdout
    [[last_day]] = sql("select count(*) from sample_log where utc >= '2024-03-03'")
    assert json.loads(Path("stats.json").read_text())["records_in"] == (records_read or last_day)
