# Snakemake reads this on every run.

# Names and job files already reflect settings and code, so nothing else may cause a rerun.
rerun-triggers: mtime
# After a crash the next plain run must recover. The workflow holds a lock of its own, which a crash releases,
# and an output is renamed into place only when it is whole.
nolock: true
ignore-incomplete: true
scheduler: greedy
