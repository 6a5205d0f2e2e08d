# What the rules share: the paths, the checked config, and what every rule asks for.
import json
import shlex
import sys
from contextlib import contextmanager
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from reweigh.errors import InputError
from reweigh.study import costs
from reweigh.study.config import load_study
from reweigh.study.folder import STATE, library_alone
from reweigh.study.ownership import FINAL, refuse_inputs_among_outputs, refuse_replacing
from reweigh.study.record import changes, fingerprint
from reweigh.study.store import Damaged, Stored

POLICIES = "results/policies/{domain}/{settings}/policies.parquet"
TRUTH = "results/truth/{domain}/{settings}/{truth}.parquet"
DATA = "results/data/{domain}/{batch}/{settings}/seeds-{seeds}.parquet"
DISTINCT = "results/distinct/{domain}/{batch}/{settings}/seeds-{seeds}.parquet"
FITS = "results/fits/{domain}/{fit}/{settings}/sizes-{sizes}/seeds-{seeds}.parquet"
COUNTS = "results/fits/{domain}/{fit}/{settings}/sizes-{sizes}/shard-{shard}.parquet"
SHARDS = "results/shards/{domain}/{method}/{settings}/sizes-{sizes}/shard-{shard}.parquet"
ESTIMATES = "results/estimates/{domain}/{method}/{settings}/sizes-{sizes}/seeds-{seeds}.parquet"


wildcard_constraints:
    domain=r"[\w-]+",
    batch="logged|second|validation|on_policy",
    fit="[^/]+",
    method="[^/]+",
    settings=r"([^/]+/)*episodes-\w+",
    sizes="[^/]+",
    shard=r"\d+",
    seeds=r"\d+-\d+",


ROOT = Path(str(workflow.current_basedir)).parent.parent
ENVIRONMENT = str(ROOT / "envs" / "environment.yaml")
CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
IMPORTED = not workflow.modifier.is_main_snakefile()
with_prefix = workflow.modifier.path_modifier.modify

# glibc would hand every large array's memory back to the system, and fault it in again for the next.
TUNING = f"MALLOC_TOP_PAD_={128 << 20} MALLOC_MMAP_THRESHOLD_={32 << 20}"
# With exec, a job is the child of the Snakemake on its own machine, and can tell when that has been killed.
PYTHON = f"JOB_PARENT=$PPID {TUNING} exec {shlex.quote(sys.executable)} -P"
if CONDA:
    # The conda environment supplies every library but Reweigh itself.
    PYTHON = f"JOB_PARENT=$PPID {TUNING} PYTHONPATH={shlex.quote(str(library_alone()))} exec python -P"


@contextmanager
def refusing():
    """Bad input ends the run with its message, and no traceback."""
    try:
        yield
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


sys.path.append(str(Path.cwd()))
RESULTS = Path(with_prefix("results"))
FINAL_OUTPUTS = [RESULTS / name for name in FINAL]
with refusing():
    study = load_study(ROOT, config, imported=IMPORTED)
    if workflow.is_main_process:
        refuse_inputs_among_outputs(study, RESULTS)
        # Our `onstart` does this for the jobs that are due, but an importing workflow does not run it.
        refuse_replacing(FINAL_OUTPUTS if IMPORTED else [])


def python(script):
    command = f"{PYTHON} {shlex.quote(str(ROOT / 'workflow' / 'scripts' / script))} "
    return command.replace("{", "{{").replace("}", "}}")


def as_json(settings):
    """A rule's settings as one text. Snakemake compares separate params without their names."""
    environment = {"environment": fingerprint(f"file:{ENVIRONMENT}")} if CONDA else {}
    return lambda wildcards: json.dumps(settings(wildcards) | environment)


def changed(output, settings):
    """Snakemake cannot see an edit to what a script loaded, so each output records that itself.

    This input function gives a new file, named for the change, for an output whose record no longer holds.
    """

    def find(wildcards):
        path = Path(with_prefix(output.format_map(wildcards)))
        if not (workflow.is_main_process and path.exists()):
            return []
        try:
            record = Stored(path).metadata
        except Damaged:
            return just_changed("damaged-file")
        if "loaded" not in record or record["settings"] != json.loads(as_json(settings)(wildcards)):
            return just_changed("settings")
        return [file for name in changes(record["loaded"], libraries=not CONDA)[:3] for file in just_changed(name)]

    return find


def just_changed(name):
    path = STATE / "changed" / Path(name).name
    path.parent.mkdir(parents=True, exist_ok=True)
    # New content, or Snakemake would know the file by its checksum.
    path.write_text(str(workflow.start_time))
    return [local(str(path))]


def needs(resource, cost):
    """Each retry asks for twice as much."""
    return lambda wildcards, attempt: cost(wildcards)[resource] * 2 ** (attempt - 1)


def log_of(output):
    return f"results/logs/{output.removeprefix('results/').removesuffix('.parquet')}.log"
