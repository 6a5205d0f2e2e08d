"""What an estimator really did, as plain data from which the methods paragraph is written."""

from dataclasses import dataclass
from typing import Any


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

    def combined(self, other: "Description") -> "Description":
        """Return what ran in either of two batches. The cap and its share are the larger ones."""
        phrases: dict[str, Any] = {
            name: tuple(dict.fromkeys(own + getattr(other, name)))
            for name, own in vars(self).items()
            if isinstance(own, tuple)
        }
        return Description(
            folds=max(self.folds, other.folds),
            repeats=max(self.repeats, other.repeats),
            pooling=self.pooling or other.pooling,
            ratio_cap=max(self.ratio_cap or 0, other.ratio_cap or 0) or None,
            capped_share=max(self.capped_share, other.capped_share),
            **phrases,
        )


@dataclass(frozen=True, kw_only=True)
class IntervalMethod:
    """How an interval was worked out.

    Its variance is from influence values, unless it is the estimator's `own` or from so many bootstrap `resamples`.
    The other fields say whether it allows for the fit of the logger, for rare events, and for an ensemble's spread.
    """

    own: bool = False
    resamples: int = 0
    logger_fit: bool = False
    rare_events: bool = False
    ensemble: bool = False

    def combined(self, other: "IntervalMethod") -> "IntervalMethod":
        """Return what was done in either of two batches."""
        return IntervalMethod(**{name: max(own, getattr(other, name)) for name, own in vars(self).items()})


@dataclass(frozen=True, kw_only=True)
class Design:
    """What the analysis of every target shares.

    `clustered` and `sample_weighted` say how the episodes were sampled. `clip` is the cap on importance weights that
    the user asked for, and `value_model` is the name of a named estimator's model of Q. `logger_cross_fitted` is true
    if each episode's probabilities came from a fit to other episodes.
    """

    clustered: bool = False
    sample_weighted: bool = False
    clip: float | None = None
    value_model: str = ""
    logger_cross_fitted: bool = False
