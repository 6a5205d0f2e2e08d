"""`reweigh.evaluate`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from inspect import signature
from numbers import Integral, Real
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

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
from reweigh.methods.progress import Progress
from reweigh.methods.recipe import Recipe
from reweigh.methods.sizing import batches_of
from reweigh.methods.streaming import evaluate_batches
from reweigh.questions import Questions
from reweigh.report.files import check_destinations, paths_in, weights_writer, write_report
from reweigh.report.progress import terminal_progress
from reweigh.report.views import Views
from reweigh.results import Result
from reweigh.splitting import Splitting
from reweigh.values.base import ValueModel

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

_FEWEST_BATCH_ROWS = 1000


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
    seed: int = Splitting.seed,
    folds: int = Splitting.folds,
    repeats: int = Splitting.repeats,
    confidence: float = 0.95,
    reference: str | None = None,
    minimize: bool = False,
    among: str | None = None,
    by: str | None = None,
    blank_reward: str | None = None,
    quantiles: float | Sequence[float] | None = None,
    cvar: float | None = None,
    detect: float | None = None,
    interval: bool = True,
    batch_rows: int | None = None,
    figures: bool = True,
    save_weights: str | PathLike[str] | None = None,
    report: str | PathLike[str] | None = None,
    progress: Progress | None = None,
    command: str | None = None,
) -> Result:
    """Estimate what one or more target policies would earn, from episodes that another policy logged.

    `log` is a path, a DataFrame or a Minari dataset. `behavior` may be a scikit-learn classifier, and
    `value_model` a regressor. Cross-fitting shuffles the episodes by `seed` (from 0) and splits them into `folds`
    (2 to 20). The estimator auto `repeats` that up to 100 times, and reports the median.

    `interval=False` skips the interval and the checks. `figures=False` makes a streamed log quicker, by leaving out
    what only `result.figures()` shows. `report` names an HTML file to write, which quotes this call, or the `command`
    that stands for it. docs/questions.md describes the options from `confidence` on. Raises `InputError` for bad
    input, and `NoEstimate` where the log cannot support an estimate.
    """
    arguments = dict(locals())
    if not (isinstance(gamma, Real) and 0 <= gamma <= 1):
        raise InputError(f"gamma must be a number from 0 to 1, not {gamma!r}.")
    checked_horizon(horizon, gamma)
    named = None if isinstance(behavior, str) and behavior == "auto" else behavior
    given = Method(estimator, named, history, degree, hidden_layers, stopping, value_model, clip, epochs)
    method, unused = given.completed(simulated=False)
    if unused:
        raise InputError(_not_applicable(unused[0], method))
    splitting = Splitting(seed, folds, repeats)
    if splitting.repeats > 1 and not method.parts()["estimator"].automatic:
        raise InputError("repeats applies only to the estimator auto. Leave it out, or use auto.")
    asked = Questions(confidence, reference, minimize, quantiles, cvar, detect)
    if not interval and (reference or by or detect or asked.of_distribution):
        raise InputError("reference, by, quantiles, cvar and detect give intervals. Leave out interval=False.")
    if isinstance(log, Log) and (target is not None or column or among or by or blank_reward):
        raise InputError(
            "This log was read with its targets and columns already. Give them to read_log, or pass its source."
        )
    if batch_rows is not None and not (isinstance(batch_rows, Integral) and batch_rows >= _FEWEST_BATCH_ROWS):
        raise InputError(f"batch_rows must be a whole number of at least {_FEWEST_BATCH_ROWS:,}, not {batch_rows!r}.")
    check_destinations(report, save_weights, paths_in(log, target))

    with terminal_progress() as shown:
        recipe = Recipe(method.plan(float(gamma), splitting), progress=progress or shown)
        name = estimator if isinstance(estimator, str) else getattr(estimator, "__name__", "custom")
        reading: dict[str, Any] = {
            "column": column,
            "target": target,
            "among": among,
            "by": by,
            "blank_reward": blank_reward,
        }
        with weights_writer(save_weights) as save:
            if (batches := batches_of(log, reading, recipe.plan, batch_rows, horizon, recipe.progress)) is not None:
                result, details = evaluate_batches(
                    batches, recipe, name, asked, horizon, save, figures=figures or report is not None
                )
            else:
                checked = within_horizon(log if isinstance(log, Log) else read_log(log, **reading), horizon, gamma)
                with sharing_fits(enabled=len(checked.targets) > 1 or checked.membership.groups is not None):
                    result, details = evaluate_log(checked, recipe, name, asked, interval=interval)
                save(details)
        if report is not None:
            paths = paths_in(log, target, report, save_weights)
            write_report(result, details, log, command or _call(arguments), report, paths)
    return replace(result, views=Views(details, whole=batches is None))


def _call(arguments: dict[str, object]) -> str:
    """Return the call as it was written, with each object's type in its place."""

    def written(value: object) -> str:
        if isinstance(value, dict):
            return f"{{{', '.join(f'{key!r}: {written(each)}' for key, each in value.items())}}}"
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(written, value))}]"
        plain = isinstance(value, str | Real | PathLike | None)
        return repr(fspath(value) if isinstance(value, PathLike) else value) if plain else f"<{type(value).__name__}>"

    usual = {name: written(each.default) for name, each in signature(evaluate).parameters.items()}
    given = (f"{name}={written(arguments[name])}" for name in usual if written(arguments[name]) != usual[name])
    return f"reweigh.evaluate({', '.join(given)})"


def _not_applicable(setting: str, method: Method) -> str:
    takers = [
        name for name, entry in registry.ESTIMATORS.items() if setting in entry.settings and name != method.estimator
    ]
    role, chosen = "estimator", method.estimator
    if not takers:
        takers = [name for name, entry in registry.BEHAVIORS.items() if setting in entry.settings]
        role, chosen = "behavior", method.behavior
    return f"{setting} does not apply to the {role} '{chosen}'. Leave it out, or choose from: {', '.join(takers)}."
