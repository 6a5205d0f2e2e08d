# Snakemake reads this on every run.

# Names and job files already reflect settings and code, so nothing else may cause a rerun.
rerun-triggers: mtime
# The workflow holds a lock of its own, which a crash releases. These two let the next plain run recover.
nolock: true
rerun-incomplete: true
scheduler: greedy
