"""The coverage of each further question's interval, on simulated logs with known answers.

python benchmarks/questions.py [--seeds 200] [cohort | course | confounded | power ...]
"""

import argparse
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import norm

import reweigh

# The true values come from this many episodes of each target.
MANY = 2_000_000
LEVELS, TAIL = (0.1, 0.5), 0.1


def inside(interval, truth):
    return interval is not None and interval[1] <= truth <= interval[2]


def of_returns(target, returns):
    """Return whether the quantiles, the tail's mean and the band hold the truth. `returns` are sorted."""
    band = target.distribution
    chances = returns.searchsorted(band.returns, "right") / len(returns)
    return {
        **{
            f"quantile {level}": inside(target.quantiles[level], returns[int(level * len(returns))]) for level in LEVELS
        },
        "cvar": inside(target.cvar, returns[: int(TAIL * len(returns))].mean()),
        "band": bool(np.all((band.lower <= chances) & (chances <= band.upper))),
    }


def people(rng, count):
    """Return a cohort whose older members are treated more often and gain more, and both of each one's outcomes."""
    age, health, noise = rng.normal(size=(3, count))
    site = rng.integers(2, size=count)
    outcomes = (5 + age + 0.5 * health + noise)[:, None] + np.outer(0.5 + 0.5 * age + site, [0, 1])
    action = (rng.random(count) < expit(0.7 * age - 0.4 * health - 0.3)) * 1
    columns = {"state_age": age, "state_health": health, "site": site, "action": action}
    return pd.DataFrame(columns).assign(reward=outcomes[np.arange(count), action]), outcomes


@cache
def population():
    frame, outcomes = people(np.random.default_rng(0), MANY)
    return frame, outcomes, np.sort(outcomes[:, 1])


def cohort(rng):
    (everyone, outcomes, treated), log = population(), people(rng, 1500)[0]
    effect, both = outcomes @ [-1, 1], {"target": ["always:1", "always:0"], "reference": "always:0"}
    whole = reweigh.evaluate(log, by="site", quantiles=LEVELS, cvar=TAIL, **both)
    old = reweigh.evaluate(log, among="state_age > 0.5", target="always:1", confidence=0.9)
    on_treated = reweigh.evaluate(log, among="action = 1", **both)
    at_site = everyone["site"] == 1
    return of_returns(whole, treated) | {
        "difference": inside(whole.versus_reference, effect.mean()),
        "ratio": inside(whole.ratio_to_reference, treated.mean() / outcomes[:, 0].mean()),
        "group": inside(whole.groups["1"], outcomes[at_site, 1].mean()),
        "group's gain": inside(whole.group_gains["1"], effect[at_site].mean()),
        "among, at 90%": old.lower <= outcomes[everyone["state_age"] > 0.5, 1].mean() <= old.upper,
        "effect on the treated": inside(on_treated.versus_reference, effect[everyone["action"] == 1].mean()),
    }


def climbs(rng, count, chance):
    """Return four steps on three rungs. Action 1 is taken with this chance, and tends to move up."""
    state, action = np.zeros((count, 4), int), (rng.random((count, 4)) < chance) * 1
    state[:, 0] = rng.integers(3, size=count)
    for step in range(3):
        up = rng.random(count) < 0.3 + 0.4 * action[:, step]
        state[:, step + 1] = np.clip(state[:, step] + 2 * up - 1, 0, 2)
    return state, action, 1 + state - 0.2 * action + rng.normal(size=state.shape)


@cache
def climbers(chance):
    state, _, reward = climbs(np.random.default_rng(0), MANY, chance)
    returns = reward.sum(axis=1)
    return np.sort(returns), returns[state[:, 0] == 0].mean()


def course(rng):
    episode, step = np.indices((1000, 4))
    names = ("episode", "step", "state", "action", "reward")
    log = pd.DataFrame(dict(zip(names, map(np.ravel, (episode, step, *climbs(rng, 1000, 0.5))), strict=True)))

    def policy(chance):
        return lambda states: np.tile([1 - chance, chance], (len(states), 1))

    targets = {"keen": policy(0.7), "slow": policy(0.35)}
    result = reweigh.evaluate(log, target=targets, reference="slow", by="state", quantiles=LEVELS, cvar=TAIL)
    keen = next(target for target in result.targets if target.target == "keen")
    (returns, from_bottom), (slow, slow_from_bottom) = climbers(0.7), climbers(0.35)
    return of_returns(keen, returns) | {
        "difference": inside(keen.versus_reference, returns.mean() - slow.mean()),
        "ratio": inside(keen.ratio_to_reference, returns.mean() / slow.mean()),
        "group": inside(keen.groups["0"], from_bottom),
        "group's gain": inside(keen.group_gains["0"], from_bottom - slow_from_bottom),
    }


def confounded(rng, odds=2.0, count=2000):
    """The action does nothing. A hidden factor moves its odds as far as `odds` allows, where that misleads most."""
    x, noise, draw = *rng.normal(size=(2, count)), rng.random(count)
    usual = expit(0.5 * x)
    high, low = (expit(0.5 * x + side * np.log(odds)) for side in (1, -1))
    # The share with the higher odds keeps the chance at `usual`, given x alone.
    action = draw < np.where(norm.sf(noise) < (usual - low) / (high - low), high, low)
    log = pd.DataFrame({"state": x, "action": action * 1, "reward": x + noise})
    result = reweigh.evaluate(log, target=["always:1", "always:0"], reference="always:0")
    curve = result.sensitivity
    at = curve.odds.index(odds)
    return {
        "the plain interval": inside(result.versus_reference, 0),
        "the bounds": curve.lower[at] <= 0 <= curve.upper[at],
        "robustness (its mean)": result.robustness,
    }


def power(rng):
    """The target gains exactly 10%. A pilot says how many episodes show that, and a log of that many is tried."""

    def evaluated(count, **options):
        x, action = rng.normal(size=count), rng.integers(2, size=count)
        log = pd.DataFrame({"state": x, "action": action, "reward": 0.9 + 0.2 * action + x + rng.normal(size=count)})
        return reweigh.evaluate(log, target="always:1", **options)

    needed = evaluated(1000, detect=0.1).episodes_needed
    return {"power": evaluated(needed).versus_logger.lower > 0, "episodes (their mean)": needed}


def main():
    problems = {problem.__name__: problem for problem in (cohort, course, confounded, power)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(problems))
    parser.add_argument("--seeds", type=int, default=200)
    options = parser.parse_args()
    for name in options.problems:
        trials = pd.DataFrame(problems[name](np.random.default_rng(seed)) for seed in range(1, options.seeds + 1))
        print(name, trials.mean().round(3).to_dict(), flush=True)


if __name__ == "__main__":
    main()
