"""Measure speed and memory, print the tables, and write them into docs/performance.md.

usage: python benchmarks/run.py [--authors FOLDER PYTHON] [--scope-rl PYTHON] [SECTION ...]
"""

import argparse
import json
import math
import re
import tempfile
from functools import partial
from pathlib import Path

import authors
import kills
import rollouts
import scale
import studies
import wide
from measuring import Table, run

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"


def against_scope_rl(python: str) -> Table:
    sides = ((wide.COMMAND[0], "ours"), (python, "theirs"))
    ours, theirs = (json.loads(run([each, HERE / "scope_rl_side.py", side]).output) for each, side in sides)
    table = [["Estimator", "Estimate alone, CPU s", "With its interval, CPU s", "Extra memory, MiB"]]
    for name, found in ours.items():
        assert math.isclose(found["value"], theirs[name]["value"], rel_tol=1e-8)
        pairs = ((found[key], theirs[name][key]) for key in ("alone", "interval", "megabytes"))
        table.append([f"`{name}`", *(f"{a:.3g} against {b:.3g} ({b / a:.1f}×)" for a, b in pairs)])
    return table


def robots() -> Table:
    rows = [
        [name, f"{s['ours']:,.0f}", f"{s['stock']:,.0f}", f"{s['ratio']:.2f}×"]
        for name, s in rollouts.measure().items()
    ]
    return [["Robot", "Our steps a CPU second", "The stock loop's", "Ratio"], *rows]


def start_up() -> Table:
    with tempfile.TemporaryDirectory() as folder:
        wide.save_log("tabular", 1000, Path(folder) / "log.csv")
        commands = {
            "`reweigh --help`": [*wide.COMMAND[:-1], "--help"],
            "A 1,000-row CSV, `--estimator wis --behavior counts`": [
                *wide.COMMAND,
                "log.csv",
                *["--estimator", "wis", "--behavior", "counts"],
            ],
        }
        rows = [
            [name, f"{min(run(command, Path(folder)).wall for _ in range(5)):.2f}"]
            for name, command in commands.items()
        ]
    return [["Command", "Wall time, s"], *rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scope-rl", metavar="PYTHON", help="an interpreter that has scope-rl 0.2.1")
    parser.add_argument("--authors", nargs=2, metavar=("FOLDER", "PYTHON"), help="their built code, and an interpreter")
    parser.add_argument("sections", nargs="*")
    options = parser.parse_args()
    sections = {"scale": scale.measure, "robots": robots, "start-up": start_up, "wide": wide.measure}
    sections |= {"auto": wide.measure_auto, "studies": studies.whole_studies, "kills": kills.measure}
    if options.authors:
        sections["authors"] = partial(authors.measure, Path(options.authors[0]), options.authors[1])
    if options.scope_rl:
        sections["scope-rl"] = partial(against_scope_rl, options.scope_rl)
    if unknown := set(options.sections) - set(sections):
        parser.error(f"no section {min(unknown)}. Choose from {', '.join(sections)}, or give its option.")
    for name in options.sections or sections:
        header, *rows = sections[name]()
        text = "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])
        print(f"{name}\n{text}", flush=True)
        PAGE.write_text(re.sub(f"(<!-- {name} -->\n).*?(<!-- end -->)", rf"\1{text}\2", PAGE.read_text(), flags=re.S))


if __name__ == "__main__":
    main()
