"""Reading config.yaml, a preset and the command line into a checked study, before any job runs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from reweigh.errors import InputError, suggestion
from reweigh.study import schema
from reweigh.study.grid import Line, expand
from reweigh.study.schema import Kind

Model = TypeVar("Model", bound=BaseModel)
# A name becomes a folder.
NAME = r"\w[\w-]{0,63}"
_BLOCK_SIZES = (100, 50, 25, 20, 10, 5, 2, 1)
_BLOCK_SECONDS = 16


@dataclass(frozen=True)
class DomainPlan:
    """`episodes` is the number generated for each seed, and 0 for a user's log."""

    name: str
    kind: Kind
    settings: dict[str, Any]
    depends_on: list[str]
    episodes: int
    blocks: list[range]
    lines: list[Line]


@dataclass(frozen=True)
class Study:
    domains: list[DomainPlan]
    config: dict[str, Any]
    single: bool


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        """YAML would keep the last of two equal keys, and drop a domain or a setting without a word."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key.value, str) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = yaml.load(file, _Loader)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{path.name} cannot be read as YAML in UTF-8, indented with spaces: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path.name} must hold settings such as 'seeds: 100' and 'domains:'.")
    return content


def load_study(root: Path, overrides: Mapping[str, Any]) -> Study:
    """config.yaml, then the preset, then --configfile and --config. A later top-level key replaces an earlier."""
    local = Path("config.yaml")
    layers = [read_yaml(local if local.exists() else root / "config.yaml"), dict(overrides)]
    if (preset := (layers[0] | layers[1]).get("preset")) not in (None, "default"):
        presets = {path.stem: path for path in sorted((root / "workflow" / "presets").glob("*.yaml"))}
        if str(preset) not in presets:
            raise InputError(f"There is no preset '{preset}'. {suggestion(preset, presets)}")
        layers.insert(1, read_yaml(presets[preset]))
    merged = {key: value for layer in layers for key, value in layer.items()}
    top = _validated(schema.Top, merged, "")
    # A domain's own number gives way only to one from a later layer than its own.
    last = max(index for index, layer in enumerate(layers) if "domains" in layer)
    forced = {key: merged[key] for key in ("seeds", "block_size") if any(key in layer for layer in layers[last + 1 :])}

    names = [name.strip() for name in top.only] if top.only else list(top.domains)
    names = [top.one.split("/")[0]] if top.one else list(dict.fromkeys(names))
    for name in names:
        if name not in top.domains:
            hint = "Add it, or use preset=paper." if name in schema.BUILT_IN else suggestion(name, top.domains)
            raise InputError(f"The config has no domain '{name}'. {hint}")
    domains = [_domain(name, top, forced) for name in names]
    if top.one:
        domains = [_narrowed(domains[0], top.one)]
    shown = top.model_dump(exclude_none=True) | {"domains": {name: _with(top.domains[name], forced) for name in names}}
    return Study(domains, shown, top.one is not None)


def _with(domain: dict[str, Any], forced: dict[str, Any]) -> dict[str, Any]:
    return {key: forced.get(key, value) for key, value in domain.items()}


def _domain(name: str, top: schema.Top, forced: dict[str, Any]) -> DomainPlan:
    where, given = f"domains: {name}", top.domains[name]
    if not re.fullmatch(NAME, name):
        raise InputError(f"{where}: a name may hold up to 64 letters, digits, '_' and '-'. Rename it.")
    if not isinstance(given, dict):
        raise InputError(f"{where}: give its 'episodes' and 'estimators', indented under the name.")
    kind = schema.USER_LOG if "log" in given else schema.ENVIRONMENT if "env" in given else schema.BUILT_IN.get(name)
    if kind is None:
        raise InputError(
            f"There is no domain '{name}'. {suggestion(name, schema.BUILT_IN)} One of your own needs 'log:' or 'env:'."
        )
    for package in kind.packages:
        if not any(distributions(name=package)):
            others = ",".join(other for other in top.domains if schema.BUILT_IN.get(other, kind).extra != kind.extra)
            raise InputError(
                f"The domain '{name}' needs the package {package}. Install it with:\n"
                f"  pip install {' '.join(kind.packages)}\n"
                f"Or leave the domain out, in config.yaml or with: --config only={others or 'DOMAIN'}"
            )
    config = _validated(kind.config, _with(given, forced), where)
    settings = config.model_dump(mode="json", exclude=set(schema.Simulated.model_fields))
    if isinstance(config, schema.Hopper):
        settings["robot"] = name.removesuffix("_linear")
        if name.endswith("_linear") and "hidden" not in given:
            settings["hidden"] = []
        if config.iterations[0] >= config.iterations[1]:
            raise InputError(f"{where}: iterations: the behavior's snapshot must come before the target's.")
    if isinstance(config, schema.Environment):
        kind = _with_environment(kind, config)
    try:
        lines = expand(config, kind)
    except InputError as error:
        raise InputError(f"{where}: estimators: {error}") from None
    if not isinstance(config, schema.Simulated):
        return DomainPlan(name, kind, settings, config.depends_on, 0, [range(1)], lines)

    # The size depends on neither seeds nor estimators, so that adding them leaves whole blocks alone.
    seeds, episodes = config.seeds or top.seeds, max(config.episodes)
    seconds = episodes * kind.steps * kind.microseconds / 1e6
    size = config.block_size or top.block_size or next((n for n in _BLOCK_SIZES if n * seconds <= _BLOCK_SECONDS), 1)
    blocks = [range(first, min(first + size, seeds)) for first in range(0, seeds, size)]
    return DomainPlan(name, kind, settings, config.depends_on, episodes, blocks, lines)


def _with_environment(kind: Kind, config: schema.Environment) -> Kind:
    from reweigh.domains.custom import make_environment

    env = make_environment(config.env, config.horizon, config.env_arguments)
    env.close()
    # Gymnasium finds these by name, where the search for imports cannot follow.
    modules = {type(env.unwrapped).__module__, config.env.rpartition(":")[0]} - {""}
    return kind._replace(discrete=hasattr(env.action_space, "n"), modules=tuple(sorted(modules)))


def _narrowed(domain: DomainPlan, request: str) -> DomainPlan:
    parts = re.fullmatch(r"[^/]+/([^/]+)/(\d+)", request)
    if parts is None:
        raise InputError(f"one= takes DOMAIN/METHOD/SEED, such as gridworld/wis-counts/7, not '{request}'.")
    lines = {line.name: line for line in domain.lines}
    if parts[1] not in lines:
        raise InputError(f"'{domain.name}' has no method '{parts[1]}'. {suggestion(parts[1], lines)}")
    seed = int(parts[2]) if domain.episodes else 0
    return replace(domain, blocks=[range(seed, seed + 1)], lines=[lines[parts[1]]])


def _validated(model: type[Model], given: dict[str, Any], where: str) -> Model:
    if empty := [str(key) for key, value in given.items() if value is None]:
        raise InputError(": ".join(filter(None, [where, empty[0], "it has no value. Give one, or remove the line."])))
    try:
        return model.model_validate(given)
    except ValidationError as failure:
        # A misspelt key also makes the right one missing, and is the better thing to report.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
    path = [f"item {part + 1}" if isinstance(part, int) else part for part in error["loc"]]
    if error["type"] == "extra_forbidden":
        fields = (schema.Grid if len(path) > 1 else model).model_fields
        message = f"there is no such setting. {suggestion(path[-1], fields)}"
    elif error["type"] == "literal_error":
        known = re.findall("'(.+?)'", error["msg"])
        message = f"there is no '{error['input']}'. {suggestion(error['input'], known)}"
    elif error["type"] == "string_pattern_mismatch":
        message = f"give an import path such as my_module:policy, not {error['input']!r}."
    else:
        message = (
            "this setting is needed." if error["type"] == "missing" else f"{error['msg']}, not {error['input']!r}."
        )
    raise InputError(": ".join(filter(None, [where, *path, message])))
