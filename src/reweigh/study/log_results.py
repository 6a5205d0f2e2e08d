"""The estimate stage on a user's log, which gets all that `reweigh evaluate` gives."""

from dataclasses import asdict
from typing import Any

from reweigh.episodes import Log
from reweigh.evaluation import evaluate_log
from reweigh.propensities import Propensities
from reweigh.recipe import Recipe


def log_rows(log: Log, recipe: Recipe, method: str, propensities: Propensities | None) -> list[dict[str, Any]]:
    result = evaluate_log(log, recipe, method, propensities, profile=True)
    kept = ("target", "value", "lower", "upper", "ess", "chosen")
    rows = [{name: value for name in kept if (value := getattr(target, name)) is not None} for target in result.targets]
    rows[0]["result"] = asdict(result)
    return rows + [{"target": name, "note": reason} for name, reason in result.declined.items()]
