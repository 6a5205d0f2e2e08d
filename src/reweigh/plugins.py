"""Loading an object by its import path, `module:name`."""

from importlib import import_module
from typing import Any

from reweigh.errors import InputError, suggestion


def load(path: str) -> Any:
    module_name, _, name = path.partition(":")
    try:
        module = import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(f"Cannot load '{path}': {error}. Install it, or put it in the working folder.") from error
    if not hasattr(module, name):
        public = [known for known in vars(module) if not known.startswith("_")]
        raise InputError(f"Cannot load '{path}': {module_name} has no '{name}'. {suggestion(name, public)}")
    return getattr(module, name)
