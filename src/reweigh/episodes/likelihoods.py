"""A policy's probability or density of each logged action."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reweigh.episodes.arrays import Floats, Rows, read_only
from reweigh.episodes.layout import Block


@dataclass(frozen=True, eq=False)
class Likelihoods:
    """They are held as they were given, as logarithms or `plain`, so that a long column is never copied."""

    values: Floats
    plain: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", read_only(self.values))

    @staticmethod
    def certain(rows: int) -> "Likelihoods":
        return Likelihoods(np.broadcast_to(0.0, rows))

    @cached_property
    def logs(self) -> Floats:
        return read_only(self.logs_of(slice(None)))

    @cached_property
    def has_blanks(self) -> bool:
        """Whether some steps' probabilities were not recorded. Those are NaN."""
        return bool(np.isnan(self.values.max()))

    def logs_of(self, rows: Rows) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.values[rows]) if self.plain else self.values[rows]

    def log_ratio(self, other: "Likelihoods", rows: Rows) -> Floats:
        """Return log(self / other) for these rows, with one logarithm in place of two where it can."""
        if not (self.plain and other.plain):
            return np.asarray(self.logs_of(rows) - other.logs_of(rows))
        with np.errstate(divide="ignore", over="ignore"):
            return np.asarray(np.log(self.values[rows] / other.values[rows]))

    def block_logs(self, block: Block) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(block.windows(self.values)) if self.plain else block.windows(self.values)

    def block_ratios(self, other: "Likelihoods", block: Block) -> Floats:
        """Return self / other in a new matrix, padded with 1."""
        if self.plain and other.plain:
            return block.padded(block.windows(self.values) / block.windows(other.values), 1.0)
        logs = block.padded(self.block_logs(block) - other.block_logs(block), 0.0)
        return np.exp(logs, out=logs)

    def take(self, rows: Rows) -> "Likelihoods":
        return Likelihoods(self.values[rows], self.plain)
