"""A target policy given as a function or a fitted model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from reweigh.episodes.arrays import Bools, Floats, Ints, cross
from reweigh.episodes.columns import Column
from reweigh.episodes.policies import Normal
from reweigh.errors import InputError
from reweigh.logs import labels, probabilities
from reweigh.logs.blanks import Observed, frame_of
from reweigh.logs.headers import listed
from reweigh.logs.policies import Choices, Policy, fixed_actions
from reweigh.tables import limits
from reweigh.tables.arrow import from_objects
from reweigh.tables.sheet import Field, squashed


def from_model(model: Any, name: str, state: Sequence[Observed], action: Sequence[Field]) -> Policy:
    source = f"target '{name}'"
    asked, index = _distinct_states([column for each in state for column in each.columns()], len(action[0]))
    frame = frame_of(state, asked)

    def error(at: int, problem: str) -> InputError:
        origin = action[0].origin
        return InputError(f"{source}, for the state at {origin.locate(int(asked[at]))} of {origin.name}: {problem}")

    def refuse(wrong: Bools, problem: str) -> None:
        if wrong.any():
            raise error(int(wrong.any(axis=1).argmax()), problem)

    predicts = hasattr(model, "predict") and not hasattr(model, "predict_proba") and not callable(model)
    if predicts or (hasattr(model, "fit") and (hasattr(model, "predict_proba") or not callable(model))):
        answer = _ask(model, "predict" if predicts else "predict_proba", source, frame)
        names = getattr(model, "classes_", None)
        # Stable-Baselines3 returns its memory beside the actions.
        answer = answer[0] if predicts and isinstance(answer, tuple) else answer
    else:
        answer = model(frame)
        names = answer.columns if isinstance(answer, pd.DataFrame) else None
    if not isinstance(answer, tuple) and (predicts or _are_actions(answer, len(frame), len(action))):
        if np.shape(answer)[:1] != (len(frame),):
            raise InputError(
                f"{source}: it returned shape {np.shape(answer)} for {len(frame)} states. Return an action for each."
            )
        parts = np.asarray(answer).reshape(len(frame), -1).T
        return Policy(source, fixed_actions(source, [from_objects(part.tolist()) for part in parts], action, index))
    if isinstance(answer, tuple) and len(answer) == 2:
        mean, std = (_broadcast(_numbers(part, source), (len(frame), len(action)), source) for part in answer)
        refuse(~np.isfinite(mean), "the mean is not finite. Return a number for every state.")
        refuse(
            ~(np.isfinite(std) & (std > 0)),
            "the standard deviation is not a finite number above 0. Correct it.",
        )
        return Policy(source, Normal(mean[index], std[index]))
    probs = _numbers(answer, source)
    if probs.ndim != 2 or len(probs) != len(frame) or not probs.size:
        raise InputError(
            f"{source}: it returned shape {probs.shape} for {len(frame)} states. Return one row of action "
            "probabilities for each state, one action for each, or a tuple (mean, std) for continuous actions."
        )
    limits.TARGET_CELLS.check(probs.size, source)
    refuse(
        ~((probs >= 0) & (probs <= 1 + probabilities.NOISE)),
        "a probability is outside [0, 1]. Return probabilities, not scores or logarithms.",
    )
    probs = probabilities.normalised(probs, probs.shape[1], lambda at, sums: error(at, f"the probabilities {sums}"))
    # A DataFrame made from a bare array has not named its columns.
    unnamed = names is None or (isinstance(names, pd.RangeIndex) and names.start == 0)
    return Policy(
        source, Choices(probs, index, None if unnamed or names is None else labels.from_names(names.tolist()))
    )


def _distinct_states(state: Sequence[Column], rows: int) -> tuple[Ints, Ints]:
    """The rows to ask about, and each row's answer among them. Measurements are too costly to group."""
    if not state:
        return np.zeros(1, np.int64), np.zeros(rows, np.int64)
    if any(column.values.dtype.kind == "f" for column in state):
        return np.arange(rows), np.arange(rows)
    groups = cross(map(labels.grouped, state))
    return groups.first(), groups.codes


def _are_actions(answer: Any, states: int, dimensions: int) -> bool:
    """A matrix with a column for each of the action's holds actions, unless its rows are probabilities."""
    values = np.asarray(answer, object) if isinstance(answer, list) else answer
    if np.shape(values) != (states, dimensions):
        return np.shape(values) == (states,)
    numbers = pd.DataFrame(values).apply(pd.to_numeric, errors="coerce").to_numpy()
    return not ((numbers >= 0).all() and np.allclose(numbers.sum(axis=1), 1, atol=0.05))


def _ask(model: Any, method: str, source: str, frame: pd.DataFrame) -> Any:
    if method == "predict_proba" and not (hasattr(model, method) and hasattr(model, "classes_")):
        raise InputError(f"{source}: it lacks predict_proba or classes_. Pass a classifier that has been fitted.")
    ours = {squashed(name): name for name in frame.columns} | {name: name for name in frame.columns}
    fitted_on = list(getattr(model, "feature_names_in_", ()))
    chosen = [ours.get(name, ours.get(squashed(name))) for name in fitted_on]
    width = getattr(model, "n_features_in_", frame.shape[1])
    if None in chosen or (not fitted_on and width != frame.shape[1]):
        raise InputError(
            f"{source}: it was fitted on {listed(fitted_on) or f'{width} features'}, but the log's state is "
            f"{listed(frame.columns) or 'empty'}. Choose its features with column={{'state': [...]}}."
        )
    return getattr(model, method)(frame[chosen].set_axis(fitted_on, axis=1) if fitted_on else frame.to_numpy())


def _numbers(answer: Any, source: str) -> Floats:
    try:
        return np.asarray(answer, float)
    except (TypeError, ValueError):
        raise InputError(f"{source}: it returned something other than numbers. Return probabilities.") from None


def _broadcast(values: Floats, shape: tuple[int, int], source: str) -> Floats:
    by_state = values.shape == shape[:1] and values.shape != shape[1:]
    try:
        return np.broadcast_to(values[:, None] if by_state else values, shape)
    except ValueError:
        raise InputError(
            f"{source}: it returned a mean or std of shape {values.shape}. Return shape {shape}: "
            "a row for each state and a column for each action column."
        ) from None
