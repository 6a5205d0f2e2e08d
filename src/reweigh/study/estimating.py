"""One method's estimates on one seed's episodes."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from reweigh.episodes import Log
from reweigh.errors import NoEstimate
from reweigh.estimators.sample import Sample
from reweigh.propensities import Propensities, from_model
from reweigh.recipe import Recipe
from reweigh.resampling import Prefixes
from reweigh.study.fits import restored_logprob

Row = dict[str, Any]
BLANK: Row = dict.fromkeys(("value", "lower", "upper", "ess"), float("nan")) | {"chosen": "", "note": ""}


def estimate(settings: Row, recipe: Recipe, batch: Prefixes, size: int, fit: Any, domain: Any) -> Iterator[Row]:
    """Yield a row for each target. `fit` is the stored fit's rows, or the reason why there is none."""
    log = batch.first(size)
    log = replace(log, behavior_logprob=None) if settings["columns"]["hide_logged"] else log
    common = BLANK | {"episodes": log.episodes}
    try:
        propensities = recipe.propensities(log) if fit is None else _restored(recipe, log, fit)
        if not size:
            yield from (common | row for row in _whole_log(log, recipe, settings["name"], propensities))
            return
    except NoEstimate as reason:
        yield from (common | {"target": target.name, "note": str(reason)} for target in log.targets)
        return
    for target in log.targets:
        sample = replace(recipe.sample(log, target, propensities), domain=domain)
        if log.copies is not None and recipe.value_model:
            # Merged episodes have no order, so the paper's halves are given as counts.
            sample = replace(sample, value_model=partial(recipe.value_model, first_half=batch.first(size // 2).copies))
        yield common | {"target": target.name} | _outcome(recipe, sample, settings["interval"])


def _restored(recipe: Recipe, log: Log, fit: Any) -> Propensities:
    if isinstance(fit, str):
        raise NoEstimate(fit)
    name, model = str(recipe.behavior_name), recipe.make()
    logprob = restored_logprob(name, model, log, fit)
    # A model stored row by row has no parameters to differentiate, so its interval comes from refitting.
    known = model if name == "counts" or hasattr(model, "restore") else None
    return from_model(name, recipe.settings["history"], recipe.make, log, known, logprob)


def _outcome(recipe: Recipe, sample: Sample, interval: bool) -> Row:
    try:
        if interval:
            estimate, uncertain, *_ = recipe.assess(sample)
            row = dict(zip(("lower", "upper"), uncertain.interval(), strict=True))
        else:
            estimate, row = recipe.estimate(sample), {}
    except NoEstimate as reason:
        return {"note": str(reason)}
    ess = sample.weights.final_totals.ess[0] if sample.propensities else sample.log.episodes
    return row | {"value": estimate.value, "ess": ess, "chosen": estimate.chosen}


def _whole_log(log: Log, recipe: Recipe, method: str, propensities: Propensities | None) -> list[Row]:
    """A user's log gets all that `reweigh evaluate` gives."""
    from reweigh.evaluation import evaluate_log

    result = evaluate_log(log, recipe, method, propensities, profile=True)
    kept = ("target", "value", "lower", "upper", "ess", "chosen")
    rows = [{name: value for name in kept if (value := getattr(target, name)) is not None} for target in result.targets]
    rows[0]["result"] = asdict(result)
    return rows + [{"target": name, "note": reason} for name, reason in result.declined.items()]
