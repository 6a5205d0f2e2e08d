# snakemake --profile profiles/slurm --default-resources slurm_account=ACCOUNT slurm_partition=PARTITION
# Leave those two out to use the cluster's defaults. Memory and time come from the rules, and double on a retry.
executor: slurm
jobs: 100
# A block's jobs share one submission, and take turns on this many cores.
cores: 1
retries: 2
latency-wait: 30

# squeue works on clusters without accounting too.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5
