"""What config.yaml may hold."""

from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MOST_SEEDS = 100_000
MOST_EPISODES = 10_000_000

T = TypeVar("T")
Several = Annotated[
    list[T], BeforeValidator(lambda value: value if isinstance(value, list) else [value]), Field(min_length=1)
]
# Quoted numbers pass. `true`, which Python would take for 1, does not.
Whole = Annotated[int, BeforeValidator(lambda value: str(value) if isinstance(value, bool) else value)]
Count = Annotated[Whole, Field(ge=1)]
Seeds = Annotated[Count, Field(le=MOST_SEEDS)]
Episodes = Several[Annotated[Whole, Field(ge=2, le=MOST_EPISODES)]]
Discount = Annotated[float, Field(ge=0, le=1)]
ImportPath = Annotated[str, Field(pattern=r"^[\w.]+:\w+$")]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Grid(Strict):
    """Lists expand to every combination."""

    estimator: Several[str]
    behavior: Several[str] | None = None
    history: Several[Whole] | None = None
    fit_on: Several[Literal["same", "independent", "extra"]] | None = None
    degree: Several[Whole] | None = None
    hidden_layers: Several[Whole] | None = None
    stopping: Several[str] | None = None
    value_model: Several[str] | None = None
    clip: Several[float] | None = None
    hide_logged: Several[bool] | None = None
    interval: bool = False
    episodes: Episodes | None = None


class DomainConfig(Strict):
    estimators: Several[Annotated[Grid, BeforeValidator(lambda v: {"estimator": v} if isinstance(v, str) else v)]]
    depends_on: Several[str] = []


class Simulated(DomainConfig):
    episodes: Episodes
    seeds: Seeds | None = None
    block_size: Count | None = None


class Sepsis(Simulated):
    tilt: Annotated[float, Field(ge=0, le=500)] = 40.0


class Linear(Simulated):
    truth_episodes: Annotated[Count, Field(ge=2)] = 1_000_000


class Hopper(Simulated):
    horizon: Count = 1000
    hidden: list[Count] = [32, 32]
    iterations: tuple[Count, Count] = (20, 30)
    kl: Several[Annotated[float, Field(gt=0, le=100)]] = [0.1, 0.5, 1.0]
    truth_episodes: Annotated[Count, Field(ge=2)] = 3000


class HalfCheetah(Hopper):
    horizon: Count = 50


class Environment(Simulated):
    env: str
    behavior: ImportPath
    target: Annotated[
        dict[str, ImportPath],
        BeforeValidator(lambda v: {"target": v} if isinstance(v, str) else v),
        Field(min_length=1),
    ]
    horizon: Count | None = None
    env_arguments: dict[str, Any] = {}
    gamma: Discount = 1.0
    truth_episodes: Annotated[Count, Field(ge=2)] = 10_000


class UserLog(DomainConfig):
    log: str
    column: dict[str, str | list[str]] = {}
    target: str | list[str] | dict[str, str] | None = None
    gamma: Discount = 1.0


class Top(Strict):
    preset: str | None = None
    only: Annotated[list[str], BeforeValidator(lambda v: v.split(",") if isinstance(v, str) else v)] | None = None
    one: str | None = None
    seeds: Seeds = 100
    block_size: Count | None = None
    domains: Annotated[dict[str, Any], Field(min_length=1)]


class Kind(NamedTuple):
    """`steps` is a typical episode's length and `microseconds` the cost of simulating one step.

    They size the blocks and the cluster's requests. `extra` installs the `packages` that the domain needs.
    `modules` hold code that it loads by name.
    """

    path: str
    config: type[DomainConfig]
    discrete: bool | None
    steps: int
    microseconds: float = 0.3
    packages: tuple[str, ...] = ()
    extra: str = ""
    modules: tuple[str, ...] = ()


_ROBOT = "reweigh.domains.robots.domain:RobotDomain"
_PYBULLET = ("pybullet", "pybullet-envs-gymnasium")
BUILT_IN = {
    "gridworld": Kind("reweigh.domains.gridworld:gridworld", Simulated, True, 90),
    "gridworld_on_policy": Kind("reweigh.domains.gridworld:gridworld_on_policy", Simulated, True, 90),
    "singlepath": Kind("reweigh.domains.singlepath:singlepath", Simulated, True, 5),
    "lds": Kind("reweigh.domains.lds:LinearSystem", Linear, False, 20, 2),
    "hopper": Kind(_ROBOT, Hopper, False, 50, 130, _PYBULLET, "robots"),
    "half_cheetah": Kind(_ROBOT, HalfCheetah, False, 50, 155, _PYBULLET, "robots"),
    "icu_sepsis": Kind("reweigh.domains.sepsis:icu_sepsis", Sepsis, True, 10, 1, ("icu-sepsis",), "sepsis"),
    "aliased": Kind("reweigh.domains.pitfalls:aliased", Simulated, True, 6),
    "habits": Kind("reweigh.domains.pitfalls:habits", Simulated, True, 6),
    "hidden_context": Kind("reweigh.domains.pitfalls:hidden_context", Simulated, True, 6),
}
# With a linear logger the Gaussian fit is right, as the paper's theory assumes.
BUILT_IN |= {f"{name}_linear": BUILT_IN[name] for name in ("hopper", "half_cheetah")}
ENVIRONMENT = Kind("reweigh.domains.custom:CustomDomain", Environment, None, 100, 100)
USER_LOG = Kind("reweigh.domains.user_log:LogDomain", UserLog, None, 1, 5)
