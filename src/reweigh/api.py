"""`reweigh.evaluate`."""

from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Real
from os import PathLike
from typing import Any

from reweigh import catalog
from reweigh.episodes import Log
from reweigh.errors import InputError
from reweigh.evaluation import evaluate_log
from reweigh.intervals import Progress, quietly
from reweigh.logs import read_log
from reweigh.method import Method
from reweigh.recipe import Recipe
from reweigh.results import Result


def evaluate(
    log: Any,
    estimator: Any = "auto",
    behavior: Any = "auto",
    gamma: float = 1.0,
    *,
    history: int | None = None,
    degree: int | None = None,
    target: Any = None,
    column: Mapping[str, str | Sequence[str]] | None = None,
    value_model: Any = None,
    clip: float | None = None,
    hidden_layers: int | None = None,
    stopping: str | None = None,
    interval: bool = True,
    report: str | PathLike[str] | None = None,
    progress: Progress = quietly,
) -> Result:
    """Estimate what one or more target policies would earn, from episodes that another policy logged.

    `log` is a path, a DataFrame or a Minari dataset. `behavior` may be a scikit-learn classifier, and
    `value_model` a regressor. `interval=False` skips the interval and the checks. `report` names an HTML file
    to write. Raises `InputError` for bad input, and `NoEstimate` where the log cannot support an estimate.
    """
    if not (isinstance(gamma, Real) and 0 <= gamma <= 1):
        raise InputError(f"gamma must be a number from 0 to 1, not {gamma!r}.")
    if estimator in catalog.STUDY_ESTIMATORS:
        raise InputError(f"The estimator '{estimator}' needs a simulator, so only the study has it. Use auto.")
    behavior = None if isinstance(behavior, str) and behavior == "auto" else behavior
    method, unused = Method(
        estimator, behavior, history, degree, hidden_layers, stopping, value_model, clip
    ).completed()
    if unused:
        raise InputError(_not_applicable(unused[0], method))
    if report is not None:
        from reweigh.report.log_page import check_destination

        check_destination(report)

    checked = log if isinstance(log, Log) else read_log(log, column=column, target=target)
    method.check_actions(checked.discrete)
    recipe = Recipe(_with_objects(method.plan(), checked), float(gamma))
    (propensities,) = [recipe.propensities(checked) for _ in progress(range(1), "Modelling the logger")]
    name = estimator if isinstance(estimator, str) else getattr(estimator, "__name__", "custom")
    result = evaluate_log(
        checked, recipe, name, propensities, interval=interval, profile=report is not None, progress=progress
    )
    if report is not None:
        from reweigh.report.log_page import write_log_page

        write_log_page(result, log, report)
    return result


def _not_applicable(setting: str, method: Method) -> str:
    takers = [name for name, entry in catalog.ESTIMATORS.items() if setting in entry.settings]
    role, chosen = "estimator", method.estimator
    if not takers:
        takers = [name for name, entry in catalog.BEHAVIORS.items() if setting in entry.settings]
        role, chosen = "behavior", method.behavior
    return f"{setting} does not apply to the {role} '{chosen}'. Leave it out, or choose from: {', '.join(takers)}."


def _with_objects(plan: dict[str, Any], log: Log) -> dict[str, Any]:
    """Adapt scikit-learn objects to the interfaces of our own models."""
    behavior, value_model = plan.get("behavior"), plan.get("value_model")
    if hasattr(behavior, "get_params"):
        from reweigh.behavior.classifiers import Classifier

        if not (log.discrete and hasattr(behavior, "predict_proba")):
            raise InputError(
                "A scikit-learn behavior model must be a classifier with predict_proba, for discrete actions."
            )
        plan = plan | {"behavior": partial(Classifier, behavior)}
    if hasattr(value_model, "get_params"):
        from reweigh.values.regressors import regressor_values

        plan = plan | {"value_model": partial(regressor_values, regressor=value_model)}
    return plan
