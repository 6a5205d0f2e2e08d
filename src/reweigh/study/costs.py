"""Memory and time to ask of a cluster for each job. The figures are measured, and then doubled or more."""

import math
from pathlib import Path

from reweigh.study.config import DomainPlan
from reweigh.study.grid import Line

# Microseconds for each row of one sample, and seconds for each sample, whatever its size.
_SLOW = {
    "auto": (15, 2.0),
    "features": (15, 0.5),
    "trees": (60, 2.0),
    "mlp": (60, 2.0),
    "logistic": (10, 0.1),
}
_PLAIN = (0.3, 0.005)
_TARGETS = {"robots": 4}


def resources(megabytes: float, seconds: float) -> dict[str, int]:
    return {"mem_mb": 100 * math.ceil(megabytes / 100), "runtime": 3 + math.ceil(4 * seconds / 60)}


def _rows(domain: DomainPlan, episodes: int) -> float:
    if domain.episodes:
        return episodes * domain.kind.steps
    # A row takes at least a few bytes of a compressed file.
    source = Path(domain.settings["log"])
    return source.stat().st_size / 8 if source.is_file() else 1e7


def _megabytes(domain: DomainPlan, bytes_a_row: float) -> float:
    tables = 400 if domain.name == "icu_sepsis" else 0
    return 500 + tables + _rows(domain, domain.episodes) * bytes_a_row * (1 if domain.kind.discrete else 4) / 1e6


def simulating(domain: DomainPlan, episodes: int) -> dict[str, int]:
    return resources(_megabytes(domain, 300), _rows(domain, episodes) * domain.kind.microseconds / 1e6)


def computing(domain: DomainPlan, seeds: int, work: list[tuple[Line, int]]) -> dict[str, int]:
    """For fitting or estimating these lines at these sizes."""
    seconds, slow = 0.0, False
    for line, episodes in work:
        method = line.method
        parts = {method.estimator, method.behavior, method.value_model}
        by_row, fixed = max((_SLOW.get("auto" if ":" in str(part) else part, _PLAIN) for part in parts), default=_PLAIN)
        resamples = 20 if line.interval and method.behavior not in (None, "auto", "logged", "counts", "gaussian") else 1
        seconds += (by_row * _rows(domain, episodes) / 1e6 + fixed) * resamples
        slow |= (by_row, fixed) != _PLAIN
    return resources(_megabytes(domain, 500) + 700 * slow, seconds * seeds * _TARGETS.get(domain.kind.extra, 1))
