from fractions import Fraction

import pytest

from wuglab.common import registry
from wuglab.common.errors import InputError
from wuglab.common.registry import Provider, Registry


@pytest.fixture
def declare_plugins(tmp_path, monkeypatch):
    """Write the metadata of an installed distribution whose entry points are in the group `fractions`."""
    (tmp_path / "fraction_plugins.py").write_text("from fractions import Fraction\nHALF = Fraction(1, 2)\nTEXT = 'x'\n")
    monkeypatch.syspath_prepend(tmp_path)

    def declare(distribution, entry_points):
        directory = tmp_path / f"{distribution}-1.5.dist-info"
        directory.mkdir()
        (directory / "METADATA").write_text(f"Name: {distribution}\nVersion: 1.5\n")
        (directory / "entry_points.txt").write_text(f"[fractions]\n{entry_points}")
        registry._scan_entry_points.cache_clear()
        return Registry("fractions", Fraction)

    yield declare
    registry._scan_entry_points.cache_clear()


def test_broken_plugin_is_listed_and_fails_only_when_looked_up(declare_plugins):
    plugins = declare_plugins("first", "half = fraction_plugins:HALF\nbroken = no_such_module:X\n")
    assert list(plugins) == ["broken", "half"]
    assert plugins["half"] == Fraction(1, 2)
    assert plugins.get("third") is None
    assert plugins.get_provider("broken") == Provider("first", "1.5")
    with pytest.raises(InputError, match=r'"broken".*ModuleNotFoundError.*uninstall first'):
        plugins["broken"]


def test_plugin_of_the_wrong_type_is_refused(declare_plugins):
    with pytest.raises(InputError, match="not an instance of Fraction"):
        declare_plugins("first", "text = fraction_plugins:TEXT\n")["text"]


def test_name_declared_twice_is_refused(declare_plugins):
    declare_plugins("first", "half = fraction_plugins:HALF\n")
    with pytest.raises(InputError, match="declared by first and second"):
        declare_plugins("second", "half = fraction_plugins:HALF\n")["half"]
