"""Fields that come from one stored column by way of others, and are looked up by that column."""

import random

import pytest

from mr_predefined import PickMap
from mrcore import Derived, Job, Noted
from mrcore.streaming import memos
from support import log_line, write


def _length(path):
    if path == "/fails":
        raise ValueError("no length")
    return Noted(0, "a note") if path == "/noted" else len(path)


def _with_tab(route):
    return None if route == "/none" else route.replace("+", "\t")


def _joined(*texts):
    return "|".join(texts)


FIELDS = [
    Derived("length", ("path",), _length),
    Derived("tabbed", ("route",), _with_tab),
    Derived("joined", ("length", "tabbed", "request", "asset"), _joined),
]


def _job(paths, fields):
    write("a.log", "".join(map(log_line, paths)))
    return Job(mapper=PickMap(*fields), derived=FIELDS, indir="a.log", format="apache-combined")


@pytest.fixture
def taken(monkeypatch):
    """For each batch that a chain was given, whether it took it."""
    outcomes, apply = [], memos.Chain.apply

    def watched(chain, texts):
        values = apply(chain, texts)
        outcomes.append(values is not None)
        return values

    monkeypatch.setattr(memos.Chain, "apply", watched)
    return outcomes


@pytest.mark.parametrize("odd", ["/fails", "/noted", "/a\tb", "/\ufdd0"])
@pytest.mark.parametrize("where", [[], ["length>4"]])
def test_a_chain_leaves_odd_batches_to_the_memos(agree, taken, odd, where):
    chance = random.Random(0)
    usual = ["/a+b", "/none", "/7/x.css", "/orders/12?q=1", "/orders/13", "*"]
    paths = [odd if chance.random() < 0.01 else chance.choice(usual) for _ in range(900)]
    agree(_job(paths, ["joined", "route"]), shortcut=False, max_bad=100, where=where)
    assert True in taken
    assert False in taken


def test_a_chain_gives_up_on_texts_that_seldom_repeat(agree, taken, monkeypatch):
    monkeypatch.setattr(memos, "_FEW_ENTRIES", 50)
    agree(_job([f"/a?{number}" for number in range(900)], ["joined"]), shortcut=False)
    assert taken[0]
    assert False in taken
