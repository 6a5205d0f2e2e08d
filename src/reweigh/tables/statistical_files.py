"""Files of Stata, SAS and SPSS as DataFrames. Value labels become the cells' text."""

from pathlib import Path

import pandas as pd

from reweigh.errors import InputError


def read_statistical(path: Path, name: str) -> pd.DataFrame:
    try:
        if path.suffix.lower() == ".dta":
            return pd.read_stata(path)
        if path.suffix.lower().endswith("sav"):
            return pd.read_spss(path)
        import pyreadstat

        # The reader in pandas turns a transport file's 0 into 5e-79.
        read = pyreadstat.read_xport if path.suffix.lower() == ".xpt" else pyreadstat.read_sas7bdat
        return pd.DataFrame(read(path)[0])
    except ImportError:
        raise InputError(
            f"{name}: reading it needs pyreadstat. Install it with: pip install 'reweigh[readstat]'"
        ) from None
    except MemoryError:
        raise
    except Exception as error:  # Each reader has its own ways of failing on a damaged file.
        raise InputError(f"{name}: it can't be read as a {path.suffix} file ({error}). Export it again.") from None
