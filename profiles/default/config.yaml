# Snakemake reads this on every run.

# Each output records the code, libraries and files that it was made from, so the other triggers add only waste.
rerun-triggers: [mtime, params]
# An output is renamed into place only when it is whole, so a killed run leaves none incomplete.
ignore-incomplete: true
# A method that fails must not hold up the others.
keep-going: true
show-failed-logs: true
scheduler: greedy
