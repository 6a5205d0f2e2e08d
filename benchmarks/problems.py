"""A family of random problems on which `auto` is measured. A problem is named by its kind and a number."""

from dataclasses import dataclass, replace

import numpy as np

from reweigh.domains.base import Domain, Truth, monte_carlo
from reweigh.domains.tabular import TabularDomain, softmax
from reweigh.episodes.arrays import Floats
from reweigh.episodes.columns import Column, numbered
from reweigh.episodes.layout import Layout
from reweigh.episodes.likelihoods import Likelihoods
from reweigh.episodes.log import Log
from reweigh.episodes.policies import ActionTable, Normal, Target, gaussian_logprob
from reweigh.episodes.sampler import Sampler
from reweigh.episodes.streams import stream

KINDS = ("tabular", "aliased", "continuous_states", "continuous_actions")


def problem(kind: str, number: int) -> Domain:
    rng = stream("problem", kind, number)
    if kind in ("tabular", "aliased"):
        return _tabular(rng, hidden=1 if kind == "tabular" else int(rng.integers(2, 4)))
    return Continuous.random(rng, discrete=kind == "continuous_states")


def _horizon_and_shift(rng: np.random.Generator) -> tuple[int, float]:
    """The shift between the policies makes the log-weight's variance about 0.3 to 3."""
    horizon = int(rng.choice([3, 5, 10, 20, 30]))
    return horizon, float(np.sqrt(10 ** rng.uniform(-0.5, 0.5) / horizon))


def _tabular(rng: np.random.Generator, hidden: int) -> TabularDomain:
    shown, actions = int(rng.choice([3, 6, 12, 25])), int(rng.integers(2, 5))
    states = shown * hidden
    horizon, shift = _horizon_and_shift(rng)
    transition = np.zeros((states + 1, actions, states + 1))
    transition[:, :, :states] = rng.dirichlet(np.full(states, rng.choice([1, 3]) / states), (states + 1, actions))
    ending = rng.uniform(0, rng.choice([0, 0.25]), (states + 1, actions))
    transition *= 1 - ending[:, :, None]
    transition[:, :, states] = ending
    reward = rng.normal(rng.choice([0, 1]), 1, (states + 1, actions, 1)).repeat(states + 1, axis=2)
    observation = np.arange(states + 1) // hidden
    logits = 0.6 * rng.standard_normal((shown + 1, actions))[observation]
    moved = logits + 1.3 * shift * rng.standard_normal((shown + 1, actions))[observation]
    start, terminal = np.append(rng.dirichlet(np.ones(states)), 0), np.arange(states + 1) == states
    noise, gamma = float(rng.choice([0, 0.3, 1])), float(rng.choice([1, 1, 0.95]))
    return TabularDomain(
        transition,
        reward,
        start,
        terminal,
        horizon,
        softmax(logits),
        softmax(moved),
        observation,
        noise,
        gamma,
    )


@dataclass(frozen=True)
class Continuous:
    """Nonlinear dynamics and rewards, and a logger that is linear or curved."""

    discrete: bool
    horizon: int
    drift: Floats
    control: Floats
    payoff: Floats
    logger: Floats
    curve: Floats
    shift: Floats
    noise: float
    gamma: float = 1.0

    @classmethod
    def random(cls, rng: np.random.Generator, discrete: bool) -> "Continuous":
        size, actions = (
            int(rng.choice([1, 2, 4, 8])),
            int(rng.integers(2, 5) if discrete else rng.integers(1, 3)),
        )
        horizon, shift = _horizon_and_shift(rng)

        def matrix(rows: int, columns: int) -> Floats:
            return rng.standard_normal((rows, columns)) / np.sqrt(rows)

        return cls(
            discrete,
            horizon,
            matrix(size, size),
            0.6 * matrix(actions, size),
            matrix(size + actions, 3),
            0.5 * matrix(size, actions),
            rng.choice([0, 1.5]) * matrix(size, actions),
            shift * (1.3 if discrete else 0.6 / np.sqrt(actions)) * matrix(size + 1, actions),
            float(rng.choice([0.05, 0.2, 0.5])),
        )

    def generate(self, episodes: int, rng: np.random.Generator, policy: str | None = None) -> Log:
        states, steps = rng.standard_normal((episodes, len(self.drift))), []
        for _ in range(self.horizon):
            logger = states @ self.logger + 0.5 * np.sin(states @ self.curve)
            target = logger + np.tanh(states) @ self.shift[1:] + self.shift[0]
            acting = logger if policy is None else target
            if self.discrete:
                actions = np.eye(acting.shape[1])[Sampler(softmax(acting)).draw(np.arange(episodes), rng)]
            else:
                actions = acting + 0.6 * rng.standard_normal(acting.shape)
            mixed = np.hstack([states, actions]) @ self.payoff
            reward = np.cos(mixed[:, 0]) + mixed[:, 1] - 0.3 * np.abs(mixed[:, 2])
            steps.append((states, actions, logger, target, reward + self.noise * rng.standard_normal(episodes)))
            states = 0.6 * states + 0.5 * np.tanh(states @ self.drift) + np.tanh(actions) @ self.control
            states += self.noise * rng.standard_normal(states.shape)
        states, actions, logger, target, reward = (
            np.stack(part, axis=1).reshape(episodes * self.horizon, -1) for part in zip(*steps, strict=True)
        )
        log = Log(Layout(np.full(episodes, self.horizon)), numbered("state", states), (), reward[:, 0], ())
        if self.discrete:
            action = Column("action", actions.argmax(axis=1), np.arange(actions.shape[1]))
            ours, theirs = (np.log((softmax(logits) * actions).sum(axis=1)) for logits in (target, logger))
            evaluated = Target("target", Likelihoods(ours), ActionTable(softmax(target), np.arange(len(target))))
            return replace(log, action=(action,), targets=(evaluated,), behavior=Likelihoods(theirs))
        std = np.full(target.shape, 0.6)
        evaluated = Target("target", Likelihoods(gaussian_logprob(actions, target, std)), Normal(target, std))
        theirs = gaussian_logprob(actions, logger, std)
        return replace(log, action=numbered("action", actions), targets=(evaluated,), behavior=Likelihoods(theirs))

    def truth(self, rng: np.random.Generator) -> dict[str, Truth]:
        # The model-based estimates are precise, so the truth takes many episodes.
        return {"target": monte_carlo(self.generate(20_000, rng, "target").returns(1.0) for _ in range(25))}
