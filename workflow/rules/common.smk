# The library plans the study and writes one job file for each output. A rule reads its inputs and its
# resources from that file, and hands it to a script.
import os
import shlex
import sys
from pathlib import Path

import psutil
from snakemake.settings.types import DeploymentMethod

import reweigh
from reweigh.study.job_files import inputs, job_file, resource

ROOT = Path(workflow.basedir)
CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
ENVIRONMENT = str(ROOT / "envs" / "environment.yaml")

POLICIES = "results/policies/{domain}/{name}.parquet"
TRUTH = "results/truth/{domain}/{name}.parquet"
DATA = "results/data/{domain}/{block}/{name}.parquet"
FITS = "results/fits/{domain}/{block}/{name}.parquet"
ESTIMATES = "results/estimates/{domain}/{block}/{name}.parquet"


wildcard_constraints:
    domain=r"[\w-]+",
    block=r"seeds-\d+-\d+",
    name=r"[\w-]+",


# One thread a job: the numbers then never depend on the cores, and jobs do not crowd each other.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
# glibc would hand every large array's memory back to the system, and fault it in again for the next.
os.environ.update(MALLOC_TOP_PAD_=str(128 << 20), MALLOC_MMAP_THRESHOLD_=str(32 << 20))
if CONDA:
    os.environ.update(PYTHONPATH=str(Path(reweigh.__file__).parent.parent))

MOST_MEMORY = float("inf")
if workflow.is_main_process:
    from reweigh.study.startup import prepare

    prepare(ROOT, config, CONDA)
    if workflow.local_exec:
        os.environ.update(REWEIGH_PARENT=str(os.getpid()))
        if "mem_mb" not in workflow.global_resources:
            workflow.register_resource("mem_mb", int(0.7 * psutil.virtual_memory().total / 1e6))
        MOST_MEMORY = workflow.global_resources["mem_mb"].value


def memory(output):
    return resource(output, "mem_mb", MOST_MEMORY)


def minutes(output):
    return resource(output, "runtime")


def log_of(output):
    return f"results/logs/{output.removeprefix('results/').removesuffix('.parquet')}.log"


def command(script):
    """The cause of a failure goes to the terminal as well as to the log."""
    words = ["python" if CONDA else sys.executable, "-P", str(ROOT / "workflow" / "scripts" / f"{script}.py")]
    quoted = shlex.join(words).replace("{", "{{").replace("}", "}}")
    return quoted + " {input.job:q} {output:q} 2>&1 | tee {log:q} >&2"
