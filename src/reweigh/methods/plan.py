"""A method as the computation needs it. With names alone it is plain data, which a job takes without the registry."""

from typing import NamedTuple

ACCEPTED = {
    "estimator": "a name, or a function of a Sample",
    "behavior": "a name, a scikit-learn classifier, or a class (not an instance) with fit and logprob",
    "value_model": "a name, a scikit-learn regressor, or a function that returns Q and V",
}


class Plan(NamedTuple):
    """Each role holds an import path or an object. The flags are those that `registry.Part` explains.

    `refusals` says what is wrong with continuous actions, and what with discrete ones.
    """

    estimator: object
    behavior: object
    value_model: object
    behavior_name: str | None
    behavior_settings: dict[str, int | str | None]
    parameters: dict[str, object]
    clip: float | None
    gamma: float
    splitting: list[int]
    fitted: bool
    automatic: bool
    for_target: bool
    markov: bool
    normalises: str | None
    sums_exactly: bool
    counts_first: bool
    may_decline: bool
    plugged_in: bool
    draws_rows: bool
    refusals: list[str]
