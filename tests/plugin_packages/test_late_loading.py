"""What is found without loading plugins is what their hooks would give."""

import pytest

from mrcore.registry.loading import Registry
from support import write

PLUGIN = """
    from mrcore import hookimpl
    from mrcore.seams import Shortcut

    class Acme(Shortcut):
        name = "acme"

    @hookimpl
    def mr_shortcuts():
        return [Acme]
"""


@pytest.mark.parametrize("kind", ["shortcut", "pruner"])
def test_the_listed_components_are_those_of_the_hooks(kind):
    registry = Registry(print)
    listed = registry.components(kind)
    assert "_manager" not in vars(registry)
    assert listed == [entry.component for entry in registry.entries(kind)]


@pytest.mark.parametrize("name", ["gzip", "zstd", "parquet"])
def test_the_listed_part_formats_are_those_of_the_hooks(name):
    registry = Registry(print)
    listed = registry.find(name, "part_format").component
    assert "_manager" not in vars(registry)
    assert [listed] == [entry.component for entry in registry.named("part_format", name)]


def test_the_shortcut_of_another_distribution_is_found(monkeypatch, tmp_path):
    write(tmp_path / "acme_shortcut.py", PLUGIN)
    write(tmp_path / "acme-1.dist-info/METADATA", "Name: acme\nVersion: 1\n")
    write(tmp_path / "acme-1.dist-info/entry_points.txt", "[mrtoolkit]\nacme = acme_shortcut\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert [kind.name for kind in Registry(print).components("shortcut")] == ["acme", "arrow"]


def test_a_command_is_loaded_only_if_it_is_named():
    registry = Registry(print)
    assert [entry.component.name for entry in registry.named("command", "prune")] == ["prune"]
    assert "command" not in registry._entries
