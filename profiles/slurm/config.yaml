# Needs kernelgate's `slurm` extra. Partitions, GPUs and time limits are in each backend's `cluster`.
executor: slurm
jobs: 50
latency-wait: 60
default-resources:
  mem_mb: 4000
  # slurm_account: my-account
# Unlike sacct, this needs no accounting database.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10
# Quotes in a --config value would not survive `sbatch --wrap`.
slurm-pass-command-as-script: true
