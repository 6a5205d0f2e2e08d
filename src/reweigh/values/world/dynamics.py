"""An ensemble of models of the next state, the reward and the episode's end.

Each member is a smooth function plus the error of a like logged step, which a tree finds. Those errors supply the
noise, whatever its shape, and the jumps that no smooth function has. Members differ in their features, and in their
weights on the episodes, which are the Bayesian bootstrap's.
"""

from typing import NamedTuple

import numpy as np

from reweigh.episodes.arrays import Bools, Floats, Ints
from reweigh.episodes.log import Log
from reweigh.episodes.streams import stream
from reweigh.errors import NoEstimate
from reweigh.learners.donors import Donors
from reweigh.learners.fourier import PRECISION, Waves, fit_smooth, tuned
from reweigh.learners.separating import Separator
from reweigh.values.time_limit import endings
from reweigh.values.world.coding import Coding, spread_of
from reweigh.values.world.memory import Memory

MEMBERS = 10
_MOST_WAVES, _ROWS_A_WAVE = 320, 10
_FEWEST_MOVES = 20


class Step(NamedTuple):
    states: Floats
    rewards: Floats
    ended: Bools


class Dynamics:
    """`moves` are the rows whose next state is logged, and `changes` their outputs, scaled to a spread of 1.

    `x` has every row's inputs: the `present` state and action, and then any memories.
    """

    def __init__(self, log: Log) -> None:
        layout, self.log = log.layout, log
        self.state, self.action = Coding(log.state, layout.rows), Coding(log.action, layout.rows)
        self.moves = np.delete(np.arange(layout.rows), layout.lasts)
        if len(self.moves) < _FEWEST_MOVES:
            raise NoEstimate(f"The log shows {len(self.moves)} moves from one state to another: too few for a model.")
        self.x = self.inputs(self.state.values, self.action.values)
        measured = self.state.values[:, self.state.numbers]
        outputs = np.column_stack([measured[self.moves + 1] - measured[self.moves], log.reward[self.moves]])
        self.centre, self.spread = outputs.mean(axis=0), spread_of(outputs)
        self.changes = (outputs - self.centre) / self.spread
        self.scales, self.smoothness = tuned(self.x[self.moves], self.changes)
        self.present = self.x.shape[1]
        events = self.events(self.state.values, self.action.values, np.roll(self.state.values, -1, axis=0))
        self.memory = Memory(layout, events).needed(self.moves, self.x, self.changes, self.scales, self.smoothness)
        if self.memory.logged.size:
            self.x = np.hstack([self.x, self.memory.logged])
            self.scales, self.smoothness = tuned(self.x[self.moves], self.changes)
        self.members = [Member(self, stream("member", index)) for index in range(MEMBERS)]

    def inputs(self, states: Floats, actions: Floats) -> Floats:
        return np.hstack([self.state.inputs(states), self.action.inputs(actions)])

    def events(self, states: Floats, actions: Floats, following: Floats) -> Floats:
        """Return what a step adds to the memories. The constant tells how much has been remembered so far."""
        moved = (following - states)[:, self.state.numbers] / self.spread[:-1]
        return np.column_stack([moved, self.action.inputs(actions), np.ones(len(states))])


class Member:
    def __init__(self, dynamics: Dynamics, rng: np.random.Generator) -> None:
        self._dynamics, log, moves, state = dynamics, dynamics.log, dynamics.moves, dynamics.state
        weight = log.row_weights() * log.layout.spread(rng.exponential(size=log.units.size)[log.units.codes])
        waves = Waves.drawn(dynamics.scales, min(_MOST_WAVES, len(moves) // _ROWS_A_WAVE), rng)
        self._smooth = fit_smooth(waves, dynamics.x[moves], dynamics.changes, weight[moves] * dynamics.smoothness)
        measured, reward, arrival = self._expected(state.values, dynamics.x)
        context = np.column_stack([arrival, dynamics.x, log.layout.step])

        self._errors = state.values[moves + 1][:, state.numbers] - measured[moves]
        labels = state.indicators(state.values[moves + 1])
        errors = np.hstack([_scaled(self._errors / dynamics.spread[:-1]), _scaled(labels - labels.mean(axis=0))])
        self._moving = Donors.of_errors(context[moves], errors, weight[moves], rng)

        ended, known = endings(log)
        self._ended = ended[known]
        self._ending = Separator(context[known], arrival.shape[1], self._ended * 1, weight[known], rng)

        seen = np.flatnonzero(log.row_weights(outcomes=True))
        self._bonuses = (log.reward - reward)[seen]
        errors = _scaled(self._bonuses[:, None] / (log.reward.std() or 1))
        self._earning = Donors.of_errors(np.column_stack([ended, context])[seen], errors, weight[seen], rng)

    def _expected(self, states: Floats, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the smooth part's next measurements and reward, and those measurements standardised."""
        dynamics, state = self._dynamics, self._dynamics.state
        outputs = self._smooth(x) * dynamics.spread + dynamics.centre
        measured = states[:, state.numbers] + outputs[:, :-1]
        return measured, outputs[:, -1], x[:, : len(state.numbers)] + outputs[:, :-1] / state.spread

    def step(self, states: Floats, x: Floats, step: int, rng: np.random.Generator) -> Step:
        state = self._dynamics.state
        measured, reward, arrival = self._expected(states, x)
        context = np.column_stack([arrival, x, np.full(len(x), step)])
        donor: Ints = self._moving.draw(context, rng)
        following = state.values[self._dynamics.moves[donor] + 1]
        following[:, state.numbers] = measured + self._errors[donor]
        ended = self._ended[self._ending.draw(context, rng)]
        bonus = self._bonuses[self._earning.draw(np.column_stack([ended, context]), rng)]
        return Step(following, reward + bonus, ended)


def _scaled(errors: Floats) -> Floats:
    return np.asarray(errors / np.maximum(np.sqrt((errors * errors).mean(axis=0)), 10 * PRECISION))
