"""Further control tasks, with the constants of Gymnasium's. They are for benchmarks/control.py."""

import numpy as np

from reweigh.domains.control.cartpole import cartpole
from reweigh.domains.control.domain import ControlDomain, Task
from reweigh.domains.control.pendulum import pendulum


def car_start(episodes, rng):
    return np.column_stack([rng.uniform(-0.6, -0.4, episodes), np.zeros(episodes)])


def drive(states, push):
    place, speed = states.T
    speed = np.clip(speed + push - 0.0025 * np.cos(3 * place), -0.07, 0.07)
    place = np.clip(place + speed, -1.2, 0.6)
    return np.column_stack([place, np.where((place == -1.2) & (speed < 0), 0, speed)])


def car_step(states, actions, disturbance):
    states = drive(states, 0.001 * (actions - 1 + disturbance))
    return states, -np.ones(len(states)), (states[:, 0] >= 0.5) & (states[:, 1] >= 0)


def throttle_step(states, actions, disturbance):
    states = drive(states, 0.0015 * (np.clip(actions, -1, 1) + disturbance))
    arrived = (states[:, 0] >= 0.45) & (states[:, 1] >= 0)
    return states, 100 * arrived - 0.1 * actions**2, arrived


def rocking(lead=0.0, dead=0.0):
    def push(seen):
        signal = seen[:, 1] - lead * (seen[:, 0] + 0.5) - 1e-9
        return 1 + np.sign(signal).astype(int) * (
            np.abs(seen[:, 1]) * (np.abs(seen[:, 1]) - dead) * (1 if dead else 0) <= 0
        )

    return push


def throttle(power, lead=0.0):
    return lambda seen: power * np.sign(seen[:, 1] - lead * (seen[:, 0] + 0.5) - 1e-9)


CAR = Task(
    car_start,
    car_step,
    rocking(),
    {"a": rocking(), "b": rocking(-0.01), "c": rocking(0.02), "d": rocking(0.05), "e": rocking(dead=0.02)},
    actions=3,
)
THROTTLE = Task(
    car_start,
    throttle_step,
    throttle(0.5),
    {"a": throttle(1), "b": throttle(0.6), "c": throttle(0.35), "d": throttle(0.2), "e": throttle(0.8, 0.04)},
)


def acrobot_rates(states, torque):
    first, second, spin1, spin2 = states.T
    inertia, coupling = 3.5 + np.cos(second), 1.25 + 0.5 * np.cos(second)
    pull2 = 4.9 * np.sin(first + second)
    pull1 = -0.5 * spin2 * (spin2 + 2 * spin1) * np.sin(second) + 14.7 * np.sin(first) + pull2
    turn2 = torque + coupling / inertia * pull1 - 0.5 * spin1**2 * np.sin(second) - pull2
    turn2 /= 1.25 - coupling**2 / inertia
    return np.column_stack([spin1, spin2, -(coupling * turn2 + pull1) / inertia, turn2])


def acrobot_step(states, actions, disturbance):
    rates = [acrobot_rates(states, actions - 1 + disturbance)]
    for seconds in (0.1, 0.1, 0.2):
        rates.append(acrobot_rates(states + seconds * rates[-1], actions - 1 + disturbance))
    fastest = np.array([np.inf, np.inf, 4 * np.pi, 9 * np.pi])
    states = np.clip(states + 0.2 / 6 * np.tensordot([1, 2, 2, 1], rates, 1), -fastest, fastest)
    above = -np.cos(states[:, 0]) - np.cos(states[:, 0] + states[:, 1]) > 1
    return states, above - 1.0, above


def acrobot_view(states):
    return np.column_stack([*(wave(angle) for angle in states.T[:2] for wave in (np.cos, np.sin)), states[:, 2:]])


def pumping(*gains):
    return lambda seen: 2 * (seen @ gains > 0)


ACROBOT = Task(
    lambda episodes, rng: rng.uniform(-0.1, 0.1, (episodes, 4)),
    acrobot_step,
    pumping(0, 0, 0, 0, 0, 1),
    {
        "a": pumping(0, 0, 0, 0, 0, 1),
        "b": pumping(0, 0, 0, 0, -1, 0),
        "c": pumping(0, 0, 0, 3, 0, 1),
        "d": pumping(0, 0, 0, 0, 1.5, 1),
        "e": pumping(0, 0, 0, 0, 0, -1),
    },
    actions=3,
    observe=acrobot_view,
)

TASKS = {
    "cartpole": cartpole(500, 0.4),
    "pendulum": pendulum(200, 1.0),
    "windy_cartpole": cartpole(500, 0.4, noise=1.0),
    "windy_pendulum": pendulum(200, 1.0, noise=0.5),
    "mountain_car": ControlDomain(CAR, 200, 0.3),
    "throttle_car": ControlDomain(THROTTLE, 400, 0.5),
    "acrobot": ControlDomain(ACROBOT, 500, 0.4),
}
