"""What an estimator really did, as plain data from which the methods paragraph is written."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Description:
    """The choices behind one estimate. A field that is left at its default is not mentioned.

    Learners are named by phrases that can follow "estimated by", such as "boosted trees".

    - `folds` and `repeats` are those of the cross-fitting.
    - `logger_learners`, `censoring_learners` and `value_learners` are the learners that got any weight in the model of
      the logger, of censoring and of Q.
    - `history` has what the models used of an episode's past, in phrases such as "the previous action".
    - `pooling` says how importance weights were pooled. It completes "Importance weights were pooled …", as
      "among episodes in similar states" does.
    - `ratio_cap` is the most that one step's importance ratio was allowed to be, and `capped_share` is the share of
      steps whose ratio was cut down to it.
    - `bias_checks` has a phrase for each check of the learners' bias that ran, such as "a split-half jackknife".
    """

    folds: int = 0
    repeats: int = 1
    logger_learners: tuple[str, ...] = ()
    censoring_learners: tuple[str, ...] = ()
    value_learners: tuple[str, ...] = ()
    history: tuple[str, ...] = ()
    pooling: str = ""
    ratio_cap: float | None = None
    capped_share: float = 0.0
    bias_checks: tuple[str, ...] = ()
