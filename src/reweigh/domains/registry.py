"""The domains by name, each with its settings and what it declares. No simulator is imported until it is used."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, field_validator

from reweigh.domains.fields import Count, Discount, ImportPath, Several, Strict
from reweigh.target_kinds import prefixed

Rollouts = Annotated[Count, Field(ge=2)]


def _in_order(targets: Any) -> Any:
    """The order in which a config lists its targets must not reach the numbers."""
    if isinstance(targets, dict):
        return dict(sorted(targets.items()))
    return sorted(targets) if isinstance(targets, list) else targets


class Settings(Strict):
    """A domain's own settings, which are the arguments of its builder."""

    def arguments(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def training(self) -> dict[str, Any]:
        """Return the arguments of the domain's trainer."""
        return {}

    def target_count(self) -> int:
        return 1

    def sources(self) -> list[str]:
        """Return the files and folders that the settings name."""
        return []

    def import_paths(self) -> list[str]:
        return []

    def targets_act(self) -> bool:
        """Return whether a target can be asked in states that no stored episode has."""
        return False

    def has_discrete_actions(self) -> bool | None:
        """Return None where the settings cannot tell."""
        return None


class Sepsis(Settings):
    tilt: Annotated[float, Field(ge=0, le=500)] = 40.0


class Linear(Settings):
    truth_episodes: Rollouts = 1_000_000


class Robot(Settings):
    horizon: Count = 1000
    hidden: list[Count] = [32, 32]
    iterations: tuple[Count, Count] = (20, 30)
    kl: Annotated[Several[Annotated[float, Field(gt=0, le=100)]], AfterValidator(_in_order)] = [0.1, 0.5, 1.0]
    truth_episodes: Rollouts = 3000

    @field_validator("iterations")
    @classmethod
    def _behavior_first(cls, iterations: tuple[int, int]) -> tuple[int, int]:
        if iterations[0] >= iterations[1]:
            raise ValueError("the behavior's snapshot must come before the target's")
        return iterations

    def arguments(self) -> dict[str, Any]:
        return self.model_dump(include={"horizon", "truth_episodes"})

    def training(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"truth_episodes"})

    def target_count(self) -> int:
        return len(self.kl) + 1


class Control(Settings):
    horizon: Count = 200
    exploration: Annotated[float, Field(gt=0)] = 1.0
    noise: Annotated[float, Field(ge=0)] = 0.0
    gamma: Discount = 0.99
    truth_episodes: Rollouts = 20_000

    def target_count(self) -> int:
        return 5

    def targets_act(self) -> bool:
        return True


class CartPole(Control):
    horizon: Count = 500
    exploration: Annotated[float, Field(gt=0, le=1)] = 0.4


class Environment(Settings):
    env: str
    behavior: ImportPath
    target: Annotated[
        dict[str, ImportPath],
        BeforeValidator(lambda v: {"target": v} if isinstance(v, str) else v),
        AfterValidator(_in_order),
        Field(min_length=1),
    ]
    horizon: Count | None = None
    env_arguments: dict[str, Any] = {}
    gamma: Discount = 1.0
    truth_episodes: Rollouts = 10_000

    def target_count(self) -> int:
        return len(self.target)

    def import_paths(self) -> list[str]:
        return [self.behavior, *self.target.values()]

    def has_discrete_actions(self) -> bool:
        from reweigh.domains.custom import make_environment

        env = make_environment(self.env, self.horizon, self.env_arguments)
        env.close()
        return hasattr(env.action_space, "n")


class UserLog(Settings):
    log: str
    column: dict[str, str | list[str]] = {}
    target: Annotated[str | list[str] | dict[str, str], AfterValidator(_in_order)] | None = None
    gamma: Discount = 1.0
    horizon: Annotated[
        PositiveInt | Literal["inf"] | None, BeforeValidator(lambda v: "inf" if v == float("inf") else v)
    ] = None

    def _forms(self) -> list[str]:
        target = self.target or []
        return [target] if isinstance(target, str) else list(target.values()) if isinstance(target, dict) else target

    def sources(self) -> list[str]:
        return [self.log, *(form for form in self._forms() if not prefixed(form)[0])]

    def targets_act(self) -> bool:
        return any(prefixed(form)[0] == "function" for form in self._forms())


class Kind(NamedTuple):
    """What a domain declares to the study."""

    builder: str
    settings: type[Settings] = Settings
    discrete: bool | None = True
    # A typical episode's length, the cost of simulating one step, and the simulator's own memory.
    steps: int = 1
    microseconds: float = 0.3
    megabytes: int = 0
    simulated: bool = True
    # Most episodes occur many times in a sample, so merging equal ones pays.
    repeats: bool = False
    # The logged states are the true ones, and the simulator can give the probability of a transition.
    shows_transitions: bool = False
    # The function that trains its policies, if they are not written down.
    trainer: str | None = None
    packages: tuple[str, ...] = ()
    # Settings whose default differs for this domain, and arguments that a config cannot change.
    defaults: dict[str, Any] = {}
    fixed: dict[str, Any] = {}


def _robot(name: str, microseconds: int, **defaults: Any) -> Kind:
    return Kind(
        "reweigh.domains.robots.domain:RobotDomain",
        Robot,
        discrete=False,
        steps=50,
        microseconds=microseconds,
        trainer="reweigh.domains.robots.domain:train_policies",
        packages=("pybullet", "pybullet-envs-gymnasium"),
        defaults=defaults,
        fixed={"robot": name},
    )


_SMALL: dict[str, Any] = {"repeats": True, "shows_transitions": True}
DOMAINS = {
    "gridworld": Kind("reweigh.domains.gridworld:gridworld", steps=90, **_SMALL),
    "gridworld_on_policy": Kind("reweigh.domains.gridworld:gridworld_on_policy", steps=90, **_SMALL),
    "singlepath": Kind("reweigh.domains.singlepath:singlepath", steps=5, **_SMALL),
    "lds": Kind("reweigh.domains.lds:LinearSystem", Linear, discrete=False, steps=20, microseconds=2),
    "hopper": _robot("hopper", 130),
    "half_cheetah": _robot("half_cheetah", 155, horizon=50),
    # With a linear logger the Gaussian fit is right, as the paper's theory assumes.
    "hopper_linear": _robot("hopper", 130, hidden=[]),
    "half_cheetah_linear": _robot("half_cheetah", 155, horizon=50, hidden=[]),
    "cartpole": Kind("reweigh.domains.control.cartpole:cartpole", CartPole, steps=300, microseconds=2),
    "pendulum": Kind("reweigh.domains.control.pendulum:pendulum", Control, discrete=False, steps=200, microseconds=2),
    "icu_sepsis": Kind(
        "reweigh.domains.sepsis:icu_sepsis",
        Sepsis,
        steps=10,
        microseconds=1,
        megabytes=400,
        shows_transitions=True,
        packages=("icu-sepsis",),
    ),
    "aliased": Kind("reweigh.domains.pitfalls:aliased", steps=6),
    "habits": Kind("reweigh.domains.pitfalls:habits", steps=6),
    "hidden_context": Kind("reweigh.domains.pitfalls:hidden_context", steps=6),
}
ENVIRONMENT = Kind("reweigh.domains.custom:CustomDomain", Environment, discrete=None, steps=100, microseconds=100)
USER_LOG = Kind("reweigh.domains.user_log:LogDomain", UserLog, discrete=None, microseconds=5, simulated=False)
