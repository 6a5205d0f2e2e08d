"""Which edits change the digest of a result's code."""

import importlib

import pytest

from reweigh.errors import InputError
from reweigh.study import sources

FILES = {
    "plug/__init__.py": "",
    "plug/main.py": (
        "import numpy\nSCALE = 2\n\ndef helper():\n    from . import lazy\n    return lazy.X\n\n"
        "def wanted(x):\n    '''Doc.'''\n    return SCALE * helper()\n\ndef other():\n    import plug.unused\n"
    ),
    "plug/lazy.py": "X = 1\n",
    "plug/unused.py": "Y = 1\n",
}


@pytest.fixture
def digest(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "plug").mkdir()

    def after(file="", old="", new="", entry="plug.main:wanted"):
        for name, text in FILES.items():
            (tmp_path / name).write_text(text.replace(old, new, 1) if name == file else text)
        importlib.invalidate_caches()
        for cached in (sources.code, sources._spec, sources._statements, sources._release):
            cached.cache_clear()
        return sources.code(entry).digest

    return after


@pytest.mark.parametrize(
    ("file", "old", "new", "matters"),
    [
        ("plug/main.py", "SCALE * ", "SCALE + ", True),
        ("plug/main.py", "SCALE = 2", "SCALE = 3", True),
        ("plug/main.py", "lazy.X", "-lazy.X", True),
        ("plug/lazy.py", "1", "2", True),
        ("plug/__init__.py", "", "Z = 1\n", True),
        ("plug/main.py", "SCALE = 2", "# why\n\n\nSCALE  =  (2)", False),
        ("plug/main.py", "Doc.", "Better doc.", False),
        ("plug/main.py", "def other", "def added():\n    return 1\n\ndef other", False),
        ("plug/unused.py", "1", "2", False),
    ],
)
def test_edit(digest, file, old, new, matters):
    assert (digest() != digest(file, old, new)) == matters


def test_a_misspelt_name(digest):
    with pytest.raises(InputError, match="Did you mean 'wanted'"):
        digest(entry="plug.main:wantd")


def test_estimates_do_not_depend_on_plots_or_on_other_estimators():
    files = " ".join(sources.code("reweigh.study.estimating:estimate").files)
    assert "weights.py" in files
    assert not any(part in files for part in ("/report/", "catalog.py", "/auto/", "importance.py", "/logs/"))
