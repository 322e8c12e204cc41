"""What each predefined reducer should give, worked out in the plainest way, and data to try it on.

Rows have four fields: a key, two numbers, and text.
"""

from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import groupby

import mr_predefined as p
from mrcore import encode

KEYS = [
    "",
    "-",
    "a",
    "a b",
    "a\x01",
    "a\x0b",
    "ab",
    "b",
    "é",
    "日本",
    "\udcff",
    "\udcc3",
    "\U0001f600",
]
NUMBERS = [
    "",
    "-",
    "0",
    "-0",
    "1",
    "01",
    "+1",
    "1.0",
    "2",
    "10",
    "-3",
    "0.1",
    "0.2",
    "1e2",
    "2.5E-3",
]
NUMBERS += ["9" * 40, "1e-40", ".5", "5."]
TEXTS = ["", "-", "x", "y", "\\t", "ü", "\udce9", "\x00", "\u2028"]


def random_rows(rng, count):
    return [tuple(map(rng.choice, (KEYS, NUMBERS, NUMBERS, TEXTS))) for _ in range(count)]


def value(text):
    return None if text in ("", "-") else Fraction(Decimal(text))


def as_text(fraction):
    with localcontext() as context:
        context.prec = 500
        text = format(Decimal(fraction.numerator) / fraction.denominator, "f")
    return text.rstrip("0").rstrip(".") if "." in text else text


def total(rows, field):
    return as_text(sum((value(row[field]) or 0 for row in rows), Fraction()))


def in_order(rows):
    return sorted(rows, key=lambda row: encode("\t".join(row)))


def groups(rows, width=1):
    return [list(group) for _, group in groupby(in_order(rows), lambda row: row[:width])]


def best(rows, count, sign):
    ranked = [row for row in in_order(rows) if value(row[1]) is not None]
    return sorted(ranked, key=lambda row: sign * value(row[1]))[:count]


def top_sums(rows, count):
    sums = [(group[0][0], total(group, 1)) for group in groups(rows)]
    return sorted(sums, key=lambda row: (-value(row[1]), encode(row[0])))[:count]


def each_group(make, width=1):
    return lambda rows: [make(group) for group in groups(rows, width)]


def best_of_groups(count, sign):
    return lambda rows: [row for group in groups(rows) for row in best(group, count, sign)]


# By name: the fields to copy, the reducer, and its model.
CASES = {
    "copy": (4, p.CopyReduce(4), in_order),
    "copy-some": (4, p.CopyReduce(2, 2), lambda rows: [row[2:] for row in in_order(rows)]),
    "copy-key": (1, p.CopyReduce(), in_order),
    "unique": (4, p.UniqueReduce(), each_group(lambda g: g[-1])),
    "unique-key": (1, p.UniqueReduce(), each_group(lambda g: g[-1])),
    "first": (4, p.UniqueFirstReduce(2, 2), each_group(lambda g: g[0][2:])),
    "sum": (4, p.SumReduce(2, 1), lambda r: [(total(r, 1), total(r, 2))] if r else []),
    "unique-sum": (
        4,
        p.UniqueSumReduce(1, 2),
        each_group(lambda g: (g[0][0], total(g, 1), *g[-1][2:])),
    ),
    "count": (1, p.UniqueCountReduce(), each_group(lambda g: (g[0][0], str(len(g))))),
    "count-extra": (
        4,
        p.UniqueCountReduce(3),
        each_group(lambda g: (g[0][0], str(len(g)), *g[-1][1:])),
    ),
    "indexed-sum": (
        3,
        p.UniqueIndexedSumReduce(),
        each_group(lambda g: (*g[0][:2], total(g, 2)), 2),
    ),
    "indexed-count": (
        2,
        p.UniqueIndexedCountReduce(),
        each_group(lambda g: (*g[0], str(len(g))), 2),
    ),
    "max": (4, p.MaxReduce(2), best_of_groups(2, -1)),
    "min": (4, p.MinReduce(3), best_of_groups(3, 1)),
    "max-overall": (4, p.MaxReduce(4, overall=True), lambda rows: best(rows, 4, -1)),
    "min-overall": (2, p.MinReduce(2, overall=True), lambda rows: best(rows, 2, 1)),
    "max-sum": (2, p.MaxUniqueSumReduce(4), lambda rows: top_sums(rows, 4)),
}


def expected(name, rows):
    width, _, model = CASES[name]
    return model([row[:width] for row in rows])
