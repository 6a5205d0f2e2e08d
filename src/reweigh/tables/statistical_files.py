"""A file of Stata, SAS or SPSS as a `Sheet`. Only the columns in use are converted, and numbers stay numbers."""

from pathlib import Path
from typing import Any

import numpy as np
import pyreadstat

from reweigh.errors import InputError
from reweigh.tables.arrow import from_objects
from reweigh.tables.sheet import Cells, Origin, Sheet

_READERS = {
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".xpt": pyreadstat.read_xport,
    ".sas7bdat": pyreadstat.read_sas7bdat,
}


def open_statistical(path: Path, name: str) -> Sheet:
    """Return the file's columns with their value labels. A value that is declared missing is blank."""

    def contents(**options: Any) -> tuple[Any, Any]:
        try:
            frame, described = _READERS[path.suffix.lower()](str(path), **options)
        except MemoryError:
            raise
        except Exception as error:  # Each reader has its own ways of failing on a damaged file.
            raise InputError(f"{name}: it can't be read as a {path.suffix} file ({error}). Export it again.") from None
        return frame, described

    _, described = contents(metadataonly=True)
    headers, types = described.column_names, described.readstat_variable_types

    def read(positions: list[int]) -> list[Cells]:
        frame, _ = contents(usecols=[headers[at] for at in positions])
        columns = {header: from_objects(frame[header]) for header in frame}
        return [
            columns[header].cast("float32")
            if types[header] == "float" and frame[header].dtype == np.float64
            else columns[header]
            for header in (headers[at] for at in positions)
        ]

    numeric = {at: header for at, header in enumerate(headers) if types[header] != "string"}
    labels = {at: described.variable_value_labels.get(header, {}) for at, header in numeric.items()}
    return Sheet(Origin(name, lambda row: f"row {row + 1}"), headers, read, value_labels=labels)
