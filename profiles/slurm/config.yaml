# snakemake --profile profiles/slurm --default-resources slurm_account=ACCOUNT slurm_partition=PARTITION
# Leave those two out to use the cluster's defaults. Memory and time come from the plan, and double on a retry.
executor: slurm
jobs: 100
retries: 2
latency-wait: 30

# One submission takes a block of seeds from its episodes to its estimates, and one makes the report.
groups:
  - generate=block
  - fit=block
  - estimate=block
  - aggregate=report
  - plot=report
  - report_page=report

# squeue works on clusters without accounting too.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5
