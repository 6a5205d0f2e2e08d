"""The study's report, and its headlines."""

from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from reweigh.report.claims import FEWEST_SEEDS, auto_claims, nearest_target, paper_claims
from reweigh.report.folders import without_folders
from reweigh.report.page import embedded, render
from reweigh.report.style import title
from reweigh.results import Result
from reweigh.study.config import named_inputs

_ROBOTS = (
    " This is a new experiment of the paper's design. The paper used Roboschool and policies that were not released; "
    "here the robots are PyBullet's, the policies are trained by this workflow, and every weight is the product over "
    "the whole episode. A small error in the fit at each step therefore compounds."
)
CAPTIONS = {
    "figure_2": "Figure 2. Gridworld, with 95% bands. dr and wdr use the paper's value model. On-policy, all true "
    "weights are 1, so the OIS lines of the four importance-sampling estimators coincide.",
    "figure_3": "Figure 3. SinglePath by the length of history, with 95% bands. RIS(4) and REG become exact once every "
    "trajectory has been seen, and their lines leave the panel.",
    "figure_4": "Figure 4. The linear dynamical system, with 95% bands.",
    "figure_5": "Figure 5. Error and held-out likelihood by the network's depth, for the farthest target." + _ROBOTS,
    "figure_6": "Figure 6. The is estimate and the losses along each network's training, for the farthest target.",
    "figure_kl": "Error against the trajectory KL between target and logger. The last target is the raw later "
    "snapshot. RIS is least squares for a linear logger, and otherwise the best converged network.",
    "figure_auto": "auto beside the best other line on the same information and the best OIS line, both picked with "
    "hindsight, and two baselines: the mean logged "
    "return, and running the target itself for as many episodes. The title gives that number. A triangle marks an "
    "error far below the axis, as on deterministic domains, which a correct model solves exactly.",
}
_EVERY_LINE = "With 95% bands. The error is the mean over any targets and settings that are not shown."
_FORMATS = {
    "method": ("Method", ""),
    "target": ("Target", ""),
    "episodes": ("Episodes", ","),
    "mse": ("MSE", ".3g"),
    "standard_error": ("Its standard error", ".2g"),
    "bias": ("Bias", "+.2g"),
    "variance": ("Variance", ".2g"),
    "spearman": ("Rank correlation", ".2f"),
    "regret": ("Regret", ".3g"),
    "absolute_error": ("Absolute error", ".3g"),
    "coverage": ("Coverage", ".1%"),
    "width": ("Width", ".3g"),
    "trials": ("Trials", ","),
    "share_declined": ("No estimate", ".0%"),
    "cpu_seconds": ("CPU s", ".2g"),
}


def _rows(frame: pd.DataFrame, without: tuple[str, ...] = ()) -> list[list[str]]:
    shown = {name: form for name, form in _FORMATS.items() if name in frame and name not in without}
    cells = [
        ["" if pd.isna(row[name]) else format(row[name], form) for name, (_, form) in shown.items()]
        for row in frame.to_dict("records")
    ]
    return [[heading for heading, _ in shown.values()], *cells]


def _truths(rows: pd.DataFrame) -> str:
    targets = rows.drop_duplicates("target")[["target", "truth", "truth_error"]].to_numpy()
    values = (f"{name} {value:.6g} ({f'± {error:.2g}' if error else 'exact'})" for name, value, error in targets)
    return f"True value, with its standard error: {', '.join(values)}."


def _log_sections(logs: list[dict[str, Any]]) -> list[tuple[str, dict[str, Any]]]:
    if not logs:
        return []
    from reweigh.inference.checks import Checks
    from reweigh.report.log_page import log_section

    return [
        (
            log["domain"],
            log_section(Result.from_dict(log["result"]), {name: Checks(**x) for name, x in log["checks"].items()}),
        )
        for log in logs
    ]


def _shown(setting: Any, paths: list[str]) -> Any:
    """Return the config without its folders, before YAML can wrap or escape a path."""
    if isinstance(setting, dict):
        return {_shown(key, paths): _shown(each, paths) for key, each in setting.items()}
    if isinstance(setting, list):
        return [_shown(each, paths) for each in setting]
    return without_folders(setting, paths) if isinstance(setting, str) else setting


def headlines(estimates: pd.DataFrame, summary: pd.DataFrame) -> str:
    """Return each domain's best line, how `auto` compares with the best other, and a line on the paper's claims."""
    lines = []
    # Running the target itself is no off-policy estimate.
    rivals = summary[summary["estimator"] != "on_policy"].dropna(subset="mse")
    for domain, rows in rivals.groupby("domain", sort=False):
        best = nearest_target(rows[rows["episodes"] == rows["episodes"].max()]).sort_values("mse").iloc[0]
        error = f"{best['mse']:.3g} ± {float(format(best['standard_error'], '.2g')):g}"
        lines.append(f"{title(domain)}, {best['episodes']:,} episodes: {best['method']} has the least MSE, {error}.")
    for claim in auto_claims(estimates):
        own, _, other = claim.text.partition(" beats ")
        ratio = f"{claim.ratio:.2g} ({claim.lower:.2g} to {claim.upper:.2g})"
        lines.append(f"{claim.domain}, {claim.episodes:,} episodes: {own} has {ratio} times the MSE of {other}.")
    for row in estimates[estimates["truth"].isna()].to_dict("records"):
        interval = "no interval" if pd.isna(row["lower"]) else "{lower:.4g} to {upper:.4g}".format_map(row)
        found = "no estimate" if row["note"] else f"{row['value']:.4g} ({interval})"
        lines.append(f"{row['domain']}, {row['target']}, by {row['method']}: {found}.")
    if verdicts := Counter(claim.verdict for claim in paper_claims(estimates)):
        lines.append(f"The paper's claims. {' '.join(f'{name.capitalize()}: {n}.' for name, n in verdicts.items())}")
    return "\n".join(lines)


def study_page(
    estimates: pd.DataFrame,
    summary: pd.DataFrame,
    ranking: pd.DataFrame,
    figures: Path,
    logs: list[dict[str, Any]],
    made: dict[str, Any],
) -> str:
    """Return the page. `made` has the `commit`, the libraries' `versions` and the `config`."""
    summary = summary.dropna(subset="truth")
    order = {name: position for position, name in enumerate(CAPTIONS)}
    images = sorted(figures.glob("*.png"), key=lambda path: (order.get(path.stem, len(order)), path))
    with_interval = summary[summary["width"].notna() | (summary["declined"] > 0)]
    with_interval = with_interval[
        with_interval["episodes"] == with_interval.groupby("domain")["episodes"].transform("max")
    ]
    domains = ["Domain", *map(title, with_interval["domain"])]
    declined = estimates[estimates["truth"].isna() & estimates["value"].isna()].drop_duplicates(
        ["domain", "method", "note"]
    )
    paths = list(named_inputs(made["config"]))
    return render(
        "study.html",
        paths,
        claim_groups=[
            ("The paper's claims", paper_claims(estimates)),
            ("The default estimate", auto_claims(estimates)),
        ],
        fewest_seeds=FEWEST_SEEDS,
        figures=[
            {
                "image": embedded(path.read_bytes(), "png"),
                "narrow": path.stem not in CAPTIONS,
                "caption": CAPTIONS.get(path.stem, _EVERY_LINE),
            }
            for path in images
        ],
        intervals=[
            [name, *row]
            for name, row in zip(domains, _rows(with_interval, ("bias", "variance", "standard_error")), strict=True)
        ],
        rankings=[(title(domain), _rows(rows)) for domain, rows in ranking.groupby("domain", sort=False)],
        logs=_log_sections(logs),
        refusals=[f"{row.domain}, {row.method}: no estimate. {row.note}" for row in declined.itertuples()],
        tables=[(title(domain), _truths(rows), _rows(rows)) for domain, rows in summary.groupby("domain", sort=False)],
        commit=made["commit"],
        versions=made["versions"],
        config=yaml.safe_dump(
            _shown(made["config"], paths), sort_keys=False, default_flow_style=None, allow_unicode=True
        ),
    )
