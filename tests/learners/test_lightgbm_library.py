"""LightGBM without OpenMP is met with the cure."""

import sys

import pytest

from reweigh.errors import InputError
from reweigh.learners.lightgbm_library import load_lightgbm


def test_a_missing_openmp_library(tmp_path, monkeypatch):
    (tmp_path / "lightgbm.py").write_text("raise OSError('libgomp.so.1: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    with pytest.raises(InputError, match=r"libgomp\.so\.1.*brew install libomp.*apt-get install libgomp1"):
        load_lightgbm()
