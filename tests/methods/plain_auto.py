"""The default estimate of docs/auto.md, slowly and plainly, for two actions and a measured Markov state.

It leaves out raking and the identification bounds. The package supplies only what belongs to the learners: the folds,
and the weight with which a classifier is mixed with the actions' overall shares.

A frame has one row a step, sorted by episode and step, and its state columns are sorted by name.
"""

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone

import reweigh
from reweigh.learners.folds import fold_by_episode
from reweigh.learners.simplex import likelihood_weights


def folds_of(frame, count):
    log = reweigh.read_log(frame)
    return fold_by_episode(log, count)[np.argsort(log.places)][pd.factorize(frame["episode"])[0]]


def standardised(columns):
    return ((columns - columns.mean()) / columns.std(ddof=0)).to_numpy()


def following(frame, values):
    return pd.Series(values).groupby(frame["episode"]).shift(-1, fill_value=0).to_numpy()


def propensities(frame, classifier):
    x, action, fold = frame.filter(like="state").to_numpy(), frame["action"].to_numpy(), folds_of(frame, 5)
    own, overall = np.zeros(len(frame)), np.where(action, action.mean(), 1 - action.mean())
    for held_out in (fold == index for index in range(5)):
        probs = clone(classifier).fit(x[~held_out], action[~held_out]).predict_proba(x[held_out])
        own[held_out] = np.where(action[held_out], probs[:, 1], probs[:, 0])
    share = max(likelihood_weights(np.column_stack([own, overall]), np.ones(len(own)))[1], 0.01)
    return (1 - share) * own + share * overall


def fitted_q(frame, rho, regressor, gamma):
    """Regress Retrace returns on the state, the step and the action, once for each step."""
    steps, action, fold = frame["step"].max() + 1, frame["action"].to_numpy(), folds_of(frame, 5)
    x = standardised(frame.filter(like="state").join(frame[["step"] * int(steps > 1)]))
    x = np.column_stack([x, pd.get_dummies(frame["step"])]) if steps > 2 else x
    q, v = np.zeros((2, len(frame)))
    for _ in range(steps):
        returns = frame["reward"].to_numpy().copy()
        for row in np.flatnonzero(frame["step"] > 0)[::-1]:
            returns[row - 1] += gamma * (v[row] + min(1, rho[row]) * (returns[row] - q[row]))
        both = np.zeros((len(frame), 2))
        for held_out in (fold == index for index in range(5)):
            fit = clone(regressor).fit(np.column_stack([x, np.eye(2)[action]])[~held_out], returns[~held_out])
            for taken in 0, 1:
                both[held_out, taken] = fit.predict(np.column_stack([x, np.eye(2)[0 * action + taken]])[held_out])
        q, v = np.where(action, both[:, 1], both[:, 0]), (both * frame.filter(like="target_prob")).sum(axis=1).values
    return q, v


def pooled_weights(frame, rho, features):
    """At each step, replace the earlier weights by their mean, calibrated linearly to the features' totals."""
    weights = np.zeros(len(frame))
    for step, rows in frame.groupby("step").indices.items():
        arriving = earlier = weights[rows - 1] if step else np.ones(len(rows))
        if step and features is not None:
            x = features[rows, : len(rows) // 10]
            x = x - x.mean(axis=0)
            slopes = np.linalg.solve(x.T @ x + 1e-6 * len(rows) * np.eye(x.shape[1]), earlier @ x)
            arriving = earlier.mean() + x @ slopes
        acting = arriving * rho[rows]
        weights[rows] = acting + abs(acting) * (arriving.sum() - acting.sum()) / abs(acting).sum()
    return weights * frame["discount"].to_numpy() / frame["episode"].nunique()


def centred_errors(frame, errors, weights, gamma):
    """Shift Q and V by a constant for each step, and compare each row with the mean of that step's others."""
    goes_on, centred, constant = following(frame, np.ones(len(frame))), np.zeros(len(frame)), 0.0
    for rows in list(frame.groupby("step").indices.values())[::-1]:
        shifted = errors[rows] + gamma * goes_on[rows] * constant
        constant = weights[rows] @ shifted / weights[rows].sum()
        centred[rows] = (shifted - constant) / (1 - abs(weights[rows]) / abs(weights[rows]).sum())
    return centred


def score(frame, classifier, regressor, gamma):
    """Return the value, each episode's influence, and the rows' weights and errors."""
    frame = frame.reset_index(drop=True).assign(discount=lambda each: gamma ** each["step"])
    rho = np.where(frame["action"], frame["target_prob_1"], frame["target_prob_0"])
    rho = rho / (propensities(frame, classifier) if classifier else frame["behavior_prob"].to_numpy())
    q, v = fitted_q(frame, rho, regressor, gamma)
    rho = np.minimum(rho, len(frame) ** 0.5) if classifier else rho
    errors, first = frame["reward"].to_numpy() + gamma * following(frame, v) - q, v[frame["step"] == 0]
    value_in_step = pd.Series(v - pd.Series(v).groupby(frame["step"]).transform("mean"))
    features = standardised(pd.concat([value_in_step, frame.filter(like="state")], axis=1)).clip(-8, 8)
    weights = pooled_weights(frame, rho, features)
    centred = centred_errors(frame, errors, weights, gamma)

    def by_episode(values):
        totals = pd.Series(values).groupby(frame["episode"]).sum().to_numpy()
        return totals.sum(), totals - totals.mean()

    move, noise = by_episode((weights - (whole := pooled_weights(frame, rho, None))) * centred)
    if abs(move) > 3 * np.linalg.norm(noise):
        weights, centred = whole, centred_errors(frame, errors, whole, gamma)
    influence = (first - first.mean()) / len(first) + by_episode(weights * centred)[1]
    return first.mean() + weights @ errors, influence, weights, centred


def margin(influence, further_row):
    """Student's t with Satterthwaite's degrees of freedom and Johnson's skew, after half a further row."""
    count, total = len(influence), influence @ influence + further_row**2 / 2
    freedom = min(count - 1, 2 / max((influence**4).sum() / total**2 - 1 / count, 1e-12))
    error = np.sqrt(influence @ influence * count / (count - 1) + further_row**2 / 2)
    skew = ((influence**3).sum() + further_row**3 / 2) / total * (2 * stats.norm.ppf(0.975) ** 2 + 1) / 6
    return further_row / 2 + stats.t.ppf(0.975, freedom) * error + max(skew, 0)


def estimate(frame, classifier, regressor, gamma, *, jackknife=False):
    """Return the value and its 95% bounds. Without a classifier, the logged probabilities are used."""
    value, influence, weights, errors = score(frame, classifier, regressor, gamma)
    bias = 0.0
    if jackknife:
        half, move, noise = folds_of(frame, 2), -value, -influence
        for inside in half == 0, half == 1:
            episodes, found = inside[frame["step"] == 0], score(frame[inside], classifier, regressor, gamma)
            move += found[0] * episodes.mean()
            noise[episodes] += found[1] * episodes.mean()
        bias = np.sign(move) * max(abs(move), np.sqrt(max(move**2 - noise @ noise, 0)) / (2**0.5 - 1))
    margins = []
    for side in -1, 1:
        runner_up, largest = np.sort(side * errors)[-2:]
        further_row = (
            max(2 * largest - runner_up, frame["reward"].std(ddof=0)) * (weights @ weights) / abs(weights).sum()
        )
        margins.append(side * (margin(side * influence, further_row) + max(-side * bias, 0)))
    return value, value + margins[0], value + margins[1]
