"""Which edits make a job's record stale."""

import json
import subprocess
import sys

import pytest

from reweigh.study import record

MAIN = """
import runpy, sys
import numpy
SCALE = 2

def helper():
    from . import lazy
    sys.path.append("elsewhere")
    import far
    return lazy.X * far.Y * runpy.run_path("script.py")["Z"]

def wanted():
    '''Doc.'''
    return SCALE * helper()

def through_another_module():
    return 4

def other():
    import plug.unused
"""
FILES = {
    "plug/__init__.py": "",
    "plug/main.py": MAIN,
    "plug/lazy.py": "import plug.main\nX = plug.main.through_another_module()\n",
    "plug/unused.py": "Y = 1\n",
    "elsewhere/far.py": "Y = 1\n",
    "script.py": "Z = 1\n",
    "reader.py": "def wanted():\n    open('notes.txt', 'w').write(open('weights.txt').read())\n    open('notes.txt')\n",
    "reflective.py": "def wanted():\n    return globals()['h' + 'idden']()\n\ndef hidden():\n    return 1\n",
    "weights.txt": "1",
    "assets/deep/table.npy": "1",
}
JOB = """
import json, sys
from reweigh.plugins import load
from reweigh.study.record import Recorder
recorder = Recorder(["assets"])
load(sys.argv[1])()
print(json.dumps(recorder.record(sys.argv[1])))
"""


@pytest.mark.parametrize(
    ("entry", "file", "old", "new", "stale"),
    [
        ("plug.main", "plug/main.py", "SCALE * ", "SCALE + ", "plug/main.py"),
        ("plug.main", "plug/main.py", "SCALE = 2", "SCALE = 3", "plug/main.py"),
        ("plug.main", "plug/main.py", "lazy.X", "-lazy.X", "plug/main.py"),
        ("plug.main", "plug/main.py", "return 4", "return 5", "plug/main.py"),
        ("plug.main", "plug/main.py", "def other():", "def runpy():", "plug/main.py"),
        ("plug.main", "plug/main.py", "def other():", "def other(", "plug/main.py"),
        ("plug.main", "plug/lazy.py", "X = ", "X = -", "plug/lazy.py"),
        ("plug.main", "plug/__init__.py", "", "Z = 1\n", "plug/__init__.py"),
        ("plug.main", "elsewhere/far.py", "1", "2", "elsewhere/far.py"),
        ("plug.main", "script.py", "1", "2", "script.py"),
        ("plug.main", "assets/deep/table.npy", "1", "2", "assets"),
        ("reader", "weights.txt", "1", "2", "weights.txt"),
        ("reflective", "reflective.py", "return 1", "return 2", "reflective.py"),
        ("reader", "notes.txt", "1", "2", None),
        ("plug.main", "plug/main.py", "SCALE = 2", "# why\n\n\nSCALE  =  (2)", None),
        ("plug.main", "plug/main.py", "Doc.", "Better doc.", None),
        ("plug.main", "plug/main.py", "def other", "def added():\n    return 1\n\ndef other", None),
        ("plug.main", "plug/main.py", "import plug.unused", "pass", None),
        ("plug.main", "plug/unused.py", "1", "2", None),
    ],
)
def test_edit(tmp_path, monkeypatch, entry, file, old, new, stale):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(text)
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", JOB, f"{entry}:wanted"]))
    assert ("library:numpy" in loaded) == (entry == "plug.main")

    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new, 1))
    record.fingerprint.cache_clear()
    assert record.changes(loaded) == ([stale] if stale else [])
