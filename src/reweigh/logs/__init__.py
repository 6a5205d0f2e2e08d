"""What a table's columns mean as a log, and the checks that they must pass."""

from reweigh.logs.read import read_log

__all__ = ["read_log"]
