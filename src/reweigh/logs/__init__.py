"""Reading and checking a user's log. Importing this package loads neither NumPy nor PyArrow."""

from typing import TYPE_CHECKING, Any

from reweigh.logs.files import source_files

if TYPE_CHECKING:
    from reweigh.logs.read import read_log

__all__ = ["read_log", "source_files"]


def __getattr__(name: str) -> Any:
    if name != "read_log":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from reweigh.logs.read import read_log

    return read_log
