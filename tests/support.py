"""Logs and commands that several test files use."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import reweigh
from reweigh.methods.method import Method
from reweigh.methods.recipe import Recipe

ROOT = Path(__file__).parent.parent
SHARDED = {
    "domains": {
        "mine": {
            "log": "week/day=*",
            "shards": 4,
            "batch_rows": 1000,
            "estimators": ["auto", {"estimator": "wpdis", "behavior": ["logged", "counts"]}],
        }
    }
}


def recipe(*settings, gamma=1.0, simulator=None, **more):
    return Recipe(Method(*settings, **more).completed()[0].plan(gamma), simulator)


def sample_of(method, log):
    return method.sample(log, method.propensities(log))


def random_frame(seed, episodes=40, longest=6, states=3, actions=3):
    """A tabular log of unequal episodes, with both policies' probabilities."""
    rng = np.random.default_rng(seed)
    behavior, target = rng.dirichlet(np.full(actions, 6), (2, states))
    lengths = rng.integers(1, longest + 1, episodes)
    state = rng.integers(states, size=lengths.sum())
    action = (rng.random(len(state))[:, None] > behavior[state].cumsum(axis=1)).sum(axis=1)
    return pd.DataFrame(
        {
            "episode": np.repeat(np.arange(episodes), lengths),
            "step": np.concatenate([np.arange(length) for length in lengths]),
            "state": state,
            "action": action,
            "reward": rng.normal(1 + action, 1),
            "behavior_prob": behavior[state, action],
            "target_prob": target[state, action],
        }
    )


def doc_blocks(page, language):
    text = (ROOT / page).read_text()
    return [block.partition("```")[0] for block in text.split(f"```{language}\n")[1:]]


def study_command(*arguments):
    return [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile"), "--cores", "2", *arguments]


def reweigh_command(*arguments):
    return [sys.executable, "-c", "import sys, reweigh.cli; sys.exit(reweigh.cli.main())", *arguments]


def study_environment():
    # SLURM's clients would look for a controller by DNS.
    return {"SLURM_CONF": os.devnull} | dict(os.environ)


def run_study(folder, *arguments, config=None, check=True, **options):
    if config is not None:
        (folder / "config.yaml").write_text(yaml.safe_dump(config, allow_unicode=True))
    options.setdefault("env", study_environment())
    run = subprocess.run(study_command(*arguments), cwd=folder, capture_output=True, text=True, **options)
    assert not check or run.returncode == 0, run.stderr[-4000:]
    return run


def estimates(folder):
    return pd.read_parquet(folder / "results" / "estimates.parquet")


def stored_files(folder):
    """Each intermediate file, with the time at which it was written."""
    files = (folder / "results").glob("*/*/**/*.parquet")
    return {path.relative_to(folder / "results"): path.stat().st_mtime_ns for path in files}


def scattered(frame, folder, files=3):
    """Save the rows in random order, as a Hive-partitioned folder in which each episode lies in several files."""
    rng = np.random.default_rng(0)
    frame.assign(day=rng.integers(files, size=len(frame))).sample(frac=1, random_state=0).to_parquet(
        folder, partition_cols=["day"], index=False
    )
    return folder


def sharded_result(folder, row):
    """Return the value and the interval that one process gives for a row of the study `SHARDED`."""
    named = {} if row.estimator == "auto" else {"estimator": row.estimator, "behavior": row.behavior}
    result = reweigh.evaluate(folder, batch_rows=1000, **named)
    return result.value, result.lower, result.upper


def many_states(seed, states, rows, steps=1):
    """A log, and the true value of always playing 0. Its logger favours what pays in each episode's one state."""
    rng = np.random.default_rng(seed)
    means = rng.normal(size=(states, 4))
    behavior = 0.05 + 0.8 * np.exp(0.7 * means) / np.exp(0.7 * means).sum(axis=1, keepdims=True)
    state = np.repeat(rng.integers(states, size=rows // steps), steps)
    action = (rng.random((rows, 1)) > behavior.cumsum(axis=1)[state, :-1]).sum(axis=1)
    frame = pd.DataFrame({"state": state, "action": action, "reward": rng.normal(means[state, action])})
    frame = frame.assign(episode=np.arange(rows) // steps, step=np.arange(rows) % steps) if steps > 1 else frame
    return frame.assign(target_action=0), steps * means[:, 0].mean()
