"""A target policy given as a function or a fitted model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from reweigh.episodes.arrays import Bools, Floats, Ints, cross
from reweigh.episodes.columns import Column
from reweigh.episodes.policies import Normal
from reweigh.episodes.sampler import Sampler
from reweigh.errors import InputError, NoEstimate
from reweigh.logs import labels, probabilities
from reweigh.logs.blanks import Observed, frame_of
from reweigh.logs.headers import listed
from reweigh.logs.policies import Choices, Policy, action_names, fixed_actions
from reweigh.tables import limits
from reweigh.tables.arrow import from_objects
from reweigh.tables.sheet import Field, squashed


def from_model(model: Any, name: str, state: Sequence[Observed], action: Sequence[Field]) -> Policy:
    policy = _in_logged_states(model, f"target '{name}'", state, action)
    names = [[column.name for column in each.columns()] for each in state]
    return replace(policy, act=partial(_act, model, policy.source, names, len(action)))


def _act(
    model: Any,
    source: str,
    names: list[list[str]],
    dimensions: int,
    state: Sequence[Column],
    action: Sequence[Column],
    rng: np.random.Generator,
) -> Floats:
    """`names` has, for each column that the model reads, its name and that of the column which marks its blanks."""
    named, rows = {column.name: column for column in state}, np.arange(len(state[0].values))
    frame = frame_of([Observed(named[own], *(named[each].values > 0 for each in blank)) for own, *blank in names], rows)
    answer, actions, are_actions = _answer(model, source, frame, dimensions)
    if (known := action[0].labels) is None:
        shape = len(rows), dimensions
        mean, std = (
            _broadcast(_numbers(part, source), shape, source) for part in ((answer, 0) if are_actions else answer)
        )
        drawn = mean + std * rng.standard_normal(shape)
    else:
        if are_actions:
            texts = (
                answer[:, 0] if dimensions == 1 else ["|".join(map(labels.spelling, row)) for row in answer.tolist()]
            )
            distinct, chosen = np.unique(texts, return_inverse=True)
            actions = labels.from_names(distinct.tolist())
        else:
            probs = _numbers(answer, source)
            actions = action_names(Policy(source, Choices(probs, rows, actions)), action[0])
            chosen = np.asarray(Sampler(probs).draw(rows, rng))
        codes = labels.find(actions, known)[chosen]
        drawn = np.where(codes < 0, np.nan, codes)[:, None]
    if not np.isfinite(drawn).all():
        raise NoEstimate(f"In states that it would reach, the {source} gives no action, or one that the log lacks.")
    return np.asarray(drawn)


def _answer(model: Any, source: str, frame: pd.DataFrame, dimensions: int) -> tuple[Any, labels.Labels | None, bool]:
    """Return actions, probabilities or (mean, std); the actions that it names; and whether it is the first."""
    predicts = hasattr(model, "predict") and not hasattr(model, "predict_proba")
    if predicts or (hasattr(model, "fit") and (hasattr(model, "predict_proba") or not callable(model))):
        answer = _ask(model, "predict" if predicts else "predict_proba", source, frame)
        names = getattr(model, "classes_", None)
        # Stable-Baselines3 returns its memory beside the actions.
        answer = answer[0] if predicts and isinstance(answer, tuple) else answer
    else:
        answer = model(frame)
        names = answer.columns if isinstance(answer, pd.DataFrame) else None
    if isinstance(answer, tuple) or not (predicts or _are_actions(answer, len(frame), dimensions)):
        # A DataFrame made from a bare array has not named its columns.
        unnamed = names is None or (isinstance(names, pd.RangeIndex) and names.start == 0)
        return answer, None if unnamed or names is None else labels.from_names(names.tolist()), False
    if np.shape(answer)[:1] != (len(frame),):
        raise InputError(
            f"{source}: it returned shape {np.shape(answer)} for {len(frame)} states. Return an action for each."
        )
    return np.asarray(answer).reshape(len(frame), -1), None, True


def _in_logged_states(model: Any, source: str, state: Sequence[Observed], action: Sequence[Field]) -> Policy:
    asked, index = _distinct_states([column for each in state for column in each.columns()], len(action[0]))
    frame = frame_of(state, asked)

    def error(at: int, problem: str) -> InputError:
        origin = action[0].origin
        return InputError(f"{source}, for the state at {origin.locate(int(asked[at]))} of {origin.name}: {problem}")

    def refuse(wrong: Bools, problem: str) -> None:
        if wrong.any():
            raise error(int(wrong.any(axis=1).argmax()), problem)

    answer, names, are_actions = _answer(model, source, frame, len(action))
    if are_actions:
        parts = [from_objects(part.tolist()) for part in answer.T]
        return Policy(source, fixed_actions(source, parts, action, index))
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
    return Policy(source, Choices(probs, index, names))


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
    numbers = pd.to_numeric(np.ravel(values), errors="coerce").reshape(states, dimensions)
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
    predict = getattr(model, method)
    # Stable-Baselines3 samples unless it is told not to, and a sample is not a policy that can be weighted.
    greedy = {"deterministic": True} if "deterministic" in signature(predict).parameters else {}
    return predict(frame[chosen].set_axis(fitted_on, axis=1) if fitted_on else frame.to_numpy(), **greedy)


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
