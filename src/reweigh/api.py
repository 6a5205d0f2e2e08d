"""`reweigh.evaluate`."""

from collections.abc import Callable
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING

from reweigh.behavior.base import BehaviorModel
from reweigh.episodes.horizon import checked_horizon, within_horizon
from reweigh.episodes.log import Log
from reweigh.errors import InputError
from reweigh.estimators.base import Estimator
from reweigh.learners.sharing import sharing_fits
from reweigh.logs import read_log
from reweigh.logs.forms import Source, Targets
from reweigh.logs.headers import ColumnMap
from reweigh.methods import registry
from reweigh.methods.evaluation import evaluate_log
from reweigh.methods.method import Method
from reweigh.methods.progress import Progress, quietly
from reweigh.methods.recipe import Recipe
from reweigh.results import Result
from reweigh.values.base import ValueModel

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


def evaluate(
    log: "Log | Source",
    estimator: str | Estimator = "auto",
    behavior: "str | Callable[..., BehaviorModel] | BaseEstimator" = "auto",
    gamma: float = 1.0,
    *,
    horizon: float | None = None,
    history: int | None = None,
    degree: int | None = None,
    target: Targets = None,
    column: ColumnMap | None = None,
    value_model: "str | ValueModel | BaseEstimator | None" = None,
    clip: float | None = None,
    hidden_layers: int | None = None,
    stopping: str | None = None,
    epochs: int | None = None,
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
    checked_horizon(horizon, gamma)
    named = None if isinstance(behavior, str) and behavior == "auto" else behavior
    given = Method(estimator, named, history, degree, hidden_layers, stopping, value_model, clip, epochs)
    method, unused = given.completed(simulated=False)
    if unused:
        raise InputError(_not_applicable(unused[0], method))
    if report is not None:
        from reweigh.report.log_page import check_destination

        check_destination(report)

    recipe = Recipe(method.plan(float(gamma)), progress=progress)
    if isinstance(log, Log) and (target is not None or column):
        raise InputError(
            "This log was read with its targets and columns already. Give them to read_log, or pass its source."
        )
    checked = log if isinstance(log, Log) else read_log(log, column=column, target=target)
    checked = within_horizon(checked, horizon, gamma)
    name = estimator if isinstance(estimator, str) else getattr(estimator, "__name__", "custom")
    with sharing_fits(enabled=len(checked.targets) > 1):
        result = evaluate_log(checked, recipe, name, interval=interval, profile=report is not None)
    if report is not None:
        from reweigh.report.log_page import write_log_page

        write_log_page(result, log, report)
    return result


def _not_applicable(setting: str, method: Method) -> str:
    takers = [
        name for name, entry in registry.ESTIMATORS.items() if setting in entry.settings and name != method.estimator
    ]
    role, chosen = "estimator", method.estimator
    if not takers:
        takers = [name for name, entry in registry.BEHAVIORS.items() if setting in entry.settings]
        role, chosen = "behavior", method.behavior
    return f"{setting} does not apply to the {role} '{chosen}'. Leave it out, or choose from: {', '.join(takers)}."
