"""The `reweigh` command. It imports little until it knows what is asked."""

import argparse
import json
import os
import shlex
import sys
from collections.abc import Sequence

from reweigh.errors import InputError, NoEstimate
from reweigh.methods import registry
from reweigh.splitting import Splitting

BAD_INPUT, NO_ESTIMATE, INTERRUPTED = 2, 3, 130


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="reweigh",
        description="Estimate what a policy would earn, from episodes that another policy logged.",
    )
    commands = top.add_subparsers(dest="command", required=True)
    commands.add_parser("study", help="run the paper's study into ./results; takes any Snakemake arguments")
    commands.add_parser(
        "prune",
        help="list the files under ./results that the config does not use",
        epilog="Add --config or --configfile as you would to the study, such as --config preset=paper.",
        allow_abbrev=False,
    ).add_argument("--delete", action="store_true", help="delete them")
    evaluate = commands.add_parser(
        "evaluate",
        help="evaluate target policies on your own log",
        epilog="Exit status: 0 an estimate; 2 bad input; 3 the log cannot support an estimate.",
    )
    add = evaluate.add_argument
    add(
        "log",
        help="CSV, JSON Lines, xlsx, Feather, parquet (file, folder, 'pattern'), HDF5, Stata, SAS, SPSS or minari:ID",
    )
    add("--estimator", default="auto", metavar="NAME", help=", ".join(registry.names("estimator")))
    add("--behavior", default="auto", metavar="NAME", help=", ".join([*registry.names("behavior"), "MODULE:NAME"]))
    add("--history", type=int, metavar="N", help="earlier steps that the behavior model sees")
    add(
        "--degree",
        type=int,
        metavar="N",
        help="elementwise powers of the features, for gaussian and logistic",
    )
    add("--gamma", type=float, default=1.0, metavar="G", help="the discount (default 1)")
    add("--horizon", type=float, metavar="N", help="the steps that the value covers, or inf (default: the longest)")
    add(
        "--target",
        action="append",
        metavar="TARGET",
        help="a table of state, action, prob; always:ACTION; action:COLUMN; rule:SQL; function:MODULE:NAME; "
        "or probability:COLUMN. May repeat",
    )
    add("--column", action="extend", nargs="+", default=[], metavar="OURS=YOURS", help="such as reward=click")
    add("--blank-reward", choices=("zero", "missing"), help="what a blank reward means, where the log cannot tell")
    models = ", ".join(registry.names("value_model"))
    add("--value-model", metavar="NAME", help=f"for dm, dr and wdr: {models}; for auto too: a regressor's MODULE:NAME")
    add("--clip", type=float, metavar="W", help="the largest weight allowed")
    add("--hidden-layers", type=int, metavar="N", help="for mlp: 0 to 3 (default 1)")
    add("--stopping", metavar="RULE", help="for mlp: converged (default) or validation")
    add("--epochs", type=int, metavar="N", help="for mlp: passes over the log (default 12)")
    add("--seed", type=int, default=Splitting.seed, metavar="N", help="of the split into folds (default %(default)s)")
    add("--folds", type=int, default=Splitting.folds, metavar="K", help="for cross-fitting (default %(default)s)")
    add("--repeats", type=int, default=Splitting.repeats, metavar="M", help="for auto: the median of M cross-fittings")
    add("--confidence", type=float, default=0.95, metavar="P", help="of every interval (default 0.95)")
    add("--reference", metavar="NAME", help="the target that the others are compared with, or logger")
    add("--minimize", action="store_true", help="lower is better")
    add("--among", metavar="SQL", help="the value for episodes whose first row meets this, such as 'treat = 1'")
    add("--by", metavar="COLUMN", help="the value in each group, by the first row")
    add("--quantiles", type=float, action="extend", nargs="+", metavar="P", help="of the target's return")
    add("--cvar", type=float, metavar="P", help="the mean of this worst share of the returns")
    add("--detect", type=float, metavar="GAIN", help="the episodes needed to show this relative gain, such as 0.1")
    add("--save-weights", metavar="FILE", help="each row's propensity and weights, as CSV or parquet")
    add("--batch-rows", type=int, metavar="N", help="stream parquet in batches of N rows (default: if it is large)")
    add("--json", action="store_true", help="print one JSON object")
    add("--report", metavar="FILE", help="write a self-contained HTML page")
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    if arguments[:1] == ["study"]:
        from reweigh.study.folder import snakemake_command

        os.execv(sys.executable, snakemake_command(arguments[1:]))
    if arguments[:1] == ["prune"]:
        from reweigh.study.pruning import prune

        known, for_snakemake = parser().parse_known_args(arguments)
        return prune(for_snakemake, delete=known.delete)
    options = vars(parser().parse_args(arguments))
    del options["command"]
    as_json = options.pop("json")
    try:
        options["column"] = _column_mapping(options["column"])
        from reweigh.api import evaluate
        from reweigh.report.terminal import print_result

        # Import paths such as my_module:estimator are looked for in the working folder too.
        sys.path.append("")
        result = evaluate(**options, figures=False, command=shlex.join(["reweigh", *arguments]))
    except InputError as error:
        print(f"reweigh: {error}", file=sys.stderr)
        return BAD_INPUT
    except NoEstimate as reason:
        print(f"reweigh: no estimate. {reason}", file=sys.stderr)
        return NO_ESTIMATE
    except MemoryError:
        print("reweigh: this needs more memory than there is. Use fewer episodes or less history.", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    if as_json:
        print(json.dumps(result.to_dict(), allow_nan=False))
    else:
        print_result(result)
    return 0


def _column_mapping(pairs: list[str]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for pair in pairs:
        ours, equals, yours = pair.partition("=")
        if not equals:
            raise InputError(f"--column takes OURS=YOURS, such as reward=click, not '{pair}'. Put the log before it.")
        mapping[ours] = f"{mapping[ours]},{yours}" if ours in mapping else yours
    return mapping
