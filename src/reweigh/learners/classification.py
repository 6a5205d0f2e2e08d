"""A cross-fitted stack of classifiers: logistic regression, shrunken tables and boosted trees."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from reweigh.episodes.arrays import Bools, Floats, Groups, Ints, cross
from reweigh.learners.boosting import MOST_TREE_INPUTS, boosted, predictions, tree_features
from reweigh.learners.folds import FOLDS, Folds
from reweigh.learners.inputs import Inputs, quantities
from reweigh.learners.network import log_softmax
from reweigh.learners.sharing import shared
from reweigh.learners.softmax import Examples, softmax_regression
from reweigh.learners.stacking import MARGIN, likelihood_weights

# The rows that a table's cell may borrow from the prediction before it.
_STRENGTHS = (0.5, 2.0, 8.0, 32.0, 128.0)
# Logistic regression is tried up to this many coefficients, and trees up to this many classes.
_MOST_COEFFICIENTS, _MOST_TREE_CLASSES = 3000, 32
_MOST_LOGISTIC_CELLS = 3e6
# Its search ends within this many standard errors of the optimum, or after so many passes over the rows.
_PRECISION, _PASSES = 0.05, 60
_SHARPENINGS = (1.0, 1.25, 1.6)
# One logistic regression sees only this many inputs, in case few of many matter.
_FEW = 12
_MOST_ENCODED = 6
_CHUNK = 1 << 15


class Classified(NamedTuple):
    """Each row's held-out probability of its own class, the tables that were used, and which other learners were."""

    probability: Floats
    tables: list[int]
    linear: bool
    flexible: bool


class _Logistic(NamedTuple):
    inputs: Inputs
    curved: bool
    penalty: float


def _refined(groups: Groups, classes: Groups, folds: Folds, prior: Floats) -> Floats:
    """Return each row's class frequency in its group, over the other folds, shrunk toward the prior."""
    counts, visits = (_outside(cells, folds) for cells in (cross([groups, classes]), groups))
    some = slice(None, None, len(prior) // 50_000 | 1)
    strength = max(
        _STRENGTHS, key=lambda s: folds.weight[some] @ np.log((counts[some] + s * prior[some]) / (visits[some] + s))
    )
    return np.asarray((counts + strength * prior) / (visits + strength))


def encoded(labels: Sequence[Groups], classes: Groups, folds: Folds) -> Inputs:
    """Return the held-out log-frequencies of the commonest classes under each label that predicts them.

    A table replaces what the quantities say, whereas these let a label's effect add to theirs.
    """
    rows, shares, columns = len(classes.codes), classes.total(folds.weight) / folds.weight.sum(), []
    for label in labels:
        own = _refined(label, classes, folds, shares[classes.codes])
        if folds.clearly_better(np.log(own / shares[classes.codes]), MARGIN):
            visits = _outside(label, folds) + classes.size
            for each in np.argsort(-shares)[: min(_MOST_ENCODED, np.count_nonzero(shares))]:
                count = _outside(label, folds, classes.codes == each)
                columns.append(np.log((count + classes.size * shares[each]) / visits))
    return quantities(rows, columns)


def _outside(groups: Groups, folds: Folds, counted: Bools | bool = True) -> Floats:
    """Return the weight of the counted rows in each row's group, over the other folds."""
    both, weight = groups.codes.astype(np.int64) * FOLDS + folds.fold, folds.weight * counted
    return np.asarray(np.maximum(groups.total(weight)[groups.codes] - np.bincount(both, weight)[both], 0))


def _logistic(
    inputs: Inputs, few: Inputs, classes: Groups, folds: Folds, rival: Floats
) -> Callable[[Ints], Floats] | None:
    """Return a function that gives rows' held-out logits, or None if the first fold shows no gain over the rival."""
    inputs = inputs if len(inputs.numbers) * classes.size <= _MOST_COEFFICIENTS else few
    if not inputs.numbers or len(inputs.numbers) * classes.size > _MOST_COEFFICIENTS or classes.size < 2:
        return None

    def design(model: _Logistic, rows: Ints) -> Floats:
        x = model.inputs.take(rows).matrix()
        return np.hstack([x, x * x / 2]) if model.curved else x

    def fit(model: _Logistic, rows: Ints) -> Floats:
        most = _MOST_LOGISTIC_CELLS / (len(model.inputs.numbers) + 4 * classes.size) / classes.size**0.5
        rows = rows[: max(int(most), 2000)]
        # One row of each class at the centre keeps every class possible.
        x = np.pad(design(model, rows), ((0, classes.size), (0, 0)))
        y = np.append(classes.codes[rows], np.arange(classes.size))
        weight = np.append(folds.weight[rows], np.ones(classes.size))
        examples = Examples.of(np.pad(x, ((0, 0), (0, 1)), constant_values=1), y, weight, classes.size)
        penalty = np.append(np.full(x.shape[1], model.penalty), 0)
        return softmax_regression(lambda: [examples], penalty, None, _PRECISION, _PASSES)

    def logits(model: _Logistic, rows: Ints, coefficients: Floats) -> Floats:
        return np.asarray(design(model, rows) @ coefficients[:-1] + coefficients[-1])

    trained, tested = folds.trial().split(0)
    models = [
        _Logistic(few, False, 0.1),
        _Logistic(few, True, 1.0),
        _Logistic(inputs, False, 3.0 * len(inputs.numbers)),
    ]
    models += [_Logistic(inputs, False, 1.0)] * (len(inputs.numbers) > len(few.numbers))
    tried = [_own(logits(model, tested, fit(model, trained)), classes.codes[tested]) for model in models]
    best = int((np.log(tried) @ folds.weight[tested]).argmax())
    if not _mixes_in(tried[best], rival, folds, tested, 0.5):
        return None
    by_fold = [fit(models[best], folds.split(held_out)[0]) for held_out in range(FOLDS)]

    def held_out_logits(rows: Ints) -> Floats:
        result = np.empty((len(rows), classes.size))
        for held_out, coefficients in enumerate(by_fold):
            inside = folds.fold[rows] == held_out
            result[inside] = logits(models[best], rows[inside], coefficients)
        return result

    return held_out_logits


def _own(logits: Floats, codes: Ints) -> Floats:
    return np.asarray(np.exp(np.maximum(log_softmax(logits)[np.arange(len(codes)), codes], -30)))


def _mixes_in(candidate: Floats, incumbent: Floats, folds: Folds, rows: Ints, margin: float) -> bool:
    """Return whether a mixture with a quarter of the candidate, which is given for these rows, predicts them better."""
    return folds.clearly_better(np.log(0.25 * candidate / incumbent[rows] + 0.75), margin, rows)


@shared
def classify(
    inputs: Inputs, contexts: Sequence[Groups], classes: Groups, folds: Folds, guess: Floats | None
) -> Classified:
    """Return the stack's probabilities. `contexts` are tried as tables in turn, each refining what came before.

    `guess` is each row's probability under any fixed distribution that may resemble the true one.
    """
    fold, chunks = folds.fold, np.array_split(np.arange(inputs.rows), inputs.rows // _CHUNK + 1)
    overall = (_outside(classes, folds) + 0.5) / (
        folds.weight.sum() - np.bincount(fold, folds.weight)[fold] + 0.5 * classes.size
    )

    def stacked(*members: Floats) -> tuple[Floats, Floats]:
        matrix = np.column_stack(members)
        weights = likelihood_weights(matrix, folds.weight)
        return np.asarray(matrix @ weights), weights

    def with_tables(probability: Floats) -> tuple[Floats, list[int]]:
        used: list[int] = []
        for index, groups in enumerate(contexts):
            refined = _refined(groups, classes, folds, probability)
            if folds.clearly_better(np.log(refined / probability), MARGIN if used or index else 0.0):
                probability = refined
                used.append(index)
        return probability, used

    guesses = [] if guess is None else [0.99 * guess + 0.01 * overall]
    best, tables = with_tables(stacked(overall, *guesses)[0] if guesses else overall)
    enough = np.bincount(fold[folds.training], minlength=FOLDS).min() >= 4
    # The indicators of the commonest classes show which inputs matter.
    commonest = classes.codes[:, None] == np.argsort(-classes.total())[:4]
    few, some = (inputs.only(inputs.relevant(commonest, folds.training, count)) for count in (_FEW, MOST_TREE_INPUTS))
    logits, linear = _logistic(inputs, few, classes, folds, best) if enough else None, False
    if logits is not None:
        smooth = np.concatenate([_own(logits(rows), classes.codes[rows]) for rows in chunks])
        refined, more = with_tables(stacked(smooth, overall, *guesses)[0])
        mixed, weights = stacked(best, refined)
        if linear := folds.clearly_better(np.log(mixed / best), MARGIN if tables else 1.0):
            best, tables = mixed, sorted({*tables * bool(weights[0]), *more})
    if not 2 <= classes.size <= _MOST_TREE_CLASSES:
        return Classified(best, tables, linear, False)

    shares = np.log(classes.total(folds.weight) + 0.5)
    # A linear score lets a tree cut along a slanted boundary.
    scores = [] if logits is None or classes.size > 4 else list(np.vstack([np.diff(logits(rows)) for rows in chunks]).T)

    def own(rows: Ints, added: Floats) -> Floats:
        return _own(np.column_stack([0 * added, added]) if classes.size == 2 else added, classes.codes[rows])

    start = np.tile(np.diff(shares) if classes.size == 2 else shares, (len(folds.training), 1)).squeeze()
    trees = boosted(
        some,
        scores,
        classes.codes,
        folds,
        start,
        lambda rows, added: _mixes_in(own(rows, added), best, folds, rows, 1.0),
        classes.size,
    )
    if not trees:
        return Classified(best, tables, linear, False)
    features = ((rows, tree_features(some.take(rows), *(score[rows] for score in scores))) for rows in chunks)
    # Trees that were stopped early are too timid, so they enter at several temperatures.
    parts = []
    for rows, x in features:
        added = predictions(trees, x, fold[rows])
        parts.append(np.column_stack([own(rows, start[0] + factor * added) for factor in _SHARPENINGS]))
    mixed, _ = stacked(best, *np.vstack(parts).T)
    flexible = folds.clearly_better(np.log(mixed / best), MARGIN)
    return Classified(mixed if flexible else best, tables, linear, flexible)
