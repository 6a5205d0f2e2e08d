"""The stage that writes results/report.html."""

from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from reweigh.report.claims import FEWEST_SEEDS, auto_claims, paper_claims
from reweigh.report.page import embedded, render
from reweigh.report.style import title
from reweigh.report.tables import read_results
from reweigh.results import Result
from reweigh.study.store import Stored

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
    "figure_5": "Figure 5. Error and held-out likelihood by the network's depth, for the nearest target." + _ROBOTS,
    "figure_6": "Figure 6. The is estimate and the losses along each network's training, for the nearest target.",
    "figure_kl": "Error against the trajectory KL between target and logger. The last target is the raw later "
    "snapshot. RIS is least squares for a linear logger, and otherwise the deepest converged network.",
    "figure_auto": "auto beside the best RIS and OIS lines, picked with hindsight, and two baselines: the mean logged "
    "return, and running the target itself for as many episodes. The title gives that number. A triangle marks an "
    "error far below the axis, as on deterministic domains, which a correct model solves exactly.",
}
_FORMATS = {
    "method": ("Method", ""),
    "target": ("Target", ""),
    "episodes": ("Episodes", ","),
    "mse": ("MSE", ".3g"),
    "standard_error": ("Its standard error", ".2g"),
    "bias": ("Bias", "+.2g"),
    "coverage": ("Coverage", ".1%"),
    "width": ("Width", ".3g"),
    "trials": ("Trials", ","),
    "declined": ("No estimate", ","),
}


def _rows(frame: pd.DataFrame, without: tuple[str, ...]) -> list[list[str]]:
    shown = {name: form for name, form in _FORMATS.items() if name not in without}
    cells = [
        ["" if pd.isna(row[name]) else format(row[name], form) for name, (_, form) in shown.items()]
        for row in frame.to_dict("records")
    ]
    return [[heading for heading, _ in shown.values()], *cells]


def _truths(rows: pd.DataFrame) -> str:
    targets = rows.drop_duplicates("target")[["target", "truth", "truth_error"]].to_numpy()
    values = (f"{name} {value:.6g} ({f'± {error:.2g}' if error else 'exact'})" for name, value, error in targets)
    return f"True value, with its standard error: {', '.join(values)}."


def _log_sections() -> list[tuple[str, dict[str, Any]]]:
    logs = Stored("results/estimates.parquet").metadata["logs"]
    if not logs:
        return []
    from reweigh.report.log_page import log_section

    return [(log["domain"], log_section(Result.from_fields(log["result"]))) for log in logs]


def write_study_page(job: dict[str, Any], output: Path) -> None:
    estimates, summary = read_results("estimates"), read_results("summary").dropna(subset="truth")
    order = {name: position for position, name in enumerate(CAPTIONS)}
    images = sorted(Path("results/figures").glob("*.png"), key=lambda path: (order.get(path.stem, len(order)), path))
    with_interval = summary[summary["width"].notna() | (summary["declined"] > 0)]
    with_interval = with_interval[
        with_interval["episodes"] == with_interval.groupby("domain")["episodes"].transform("max")
    ]
    domains = ["Domain", *map(title, with_interval["domain"])]
    declined = estimates[estimates["truth"].isna() & estimates["value"].isna()].drop_duplicates(
        ["domain", "method", "note"]
    )
    page = render(
        "study.html",
        claim_groups=[
            ("The paper's claims", paper_claims(estimates)),
            ("The default estimate", auto_claims(estimates)),
        ],
        fewest_seeds=FEWEST_SEEDS,
        figures=[
            {"image": embedded(path.read_bytes(), "png"), "caption": CAPTIONS.get(path.stem, "With 95% bands.")}
            for path in images
        ],
        intervals=[
            [name, *row] for name, row in zip(domains, _rows(with_interval, ("bias", "standard_error")), strict=True)
        ],
        logs=_log_sections(),
        refusals=[f"{row.domain}, {row.method}: no estimate. {row.note}" for row in declined.itertuples()],
        tables=[
            (title(domain), _truths(rows), _rows(rows, ("coverage", "width")))
            for domain, rows in summary.groupby("domain", sort=False)
        ],
        commit=job["commit"],
        versions=job["versions"],
        config=yaml.safe_dump(job["settings"], sort_keys=False, default_flow_style=None, allow_unicode=True),
    )
    output.write_text(page, encoding="utf-8", errors="xmlcharrefreplace")
