"""Which files on disk a source stands for."""

import gzip
import os
from pathlib import Path
from typing import TextIO

from reweigh.errors import InputError, suggestion

MINARI_PREFIX = "minari:"
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")


def source_files(source: str | os.PathLike[str]) -> list[Path]:
    """The files whose content defines a path or a `minari:<id>` source, in a fixed order."""
    path = locate(source)
    if not path.is_dir():
        return [path]
    if data := minari_data(path):
        return sorted(file for file in data.rglob("*") if file.is_file())
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in PARQUET_SUFFIXES
        and file.is_file()
        # Spark and Dask keep their bookkeeping under such names.
        and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
    )
    if not files:
        raise InputError(f"{path}: the folder holds no parquet files and no Minari dataset. Name a file.")
    return files


def locate(source: str | os.PathLike[str], *, must_exist: bool = True) -> Path:
    """The file or folder that a source names."""
    text = os.fspath(source)
    if not text:
        raise InputError("A path is empty. Name a file or a folder.")
    if text.startswith(MINARI_PREFIX):
        name = text.removeprefix(MINARI_PREFIX)
        root = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()
        if minari_data(root / name) is None:
            raise InputError(
                f"{text}: there is no such dataset in {root}. `minari list local` shows the ones you have, "
                f"and `minari download {name}` fetches a published one."
            )
        return root / name
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises on "~$book.xlsx")
    try:
        if must_exist:
            path.stat()
    except (OSError, ValueError) as error:
        nearest = suggestion(path.name, (file.name for file in path.parent.glob("*")))
        cure = nearest if nearest.startswith("Did") else "Check the path."
        raise InputError(f"{text}: {getattr(error, 'strerror', error)}. {cure}") from None
    return path


def minari_data(folder: Path) -> Path | None:
    """The `data` folder of a Minari dataset, given that folder or its parent."""
    return next((data for data in (folder / "data", folder) if _holds_minari(data)), None)


def _holds_minari(data: Path) -> bool:
    metadata = data / "metadata.json"
    return metadata.is_file() and b"total_episodes" in metadata.read_bytes()


def compression(path: Path) -> str | None:
    return "gzip" if path.suffix.lower() == ".gz" else None


def open_text(path: Path) -> TextIO:
    return gzip.open(path, "rt", encoding="utf-8-sig") if compression(path) else path.open(encoding="utf-8-sig")
