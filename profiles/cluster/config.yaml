# Needs kernelgate's `slurm` extra. Fit submit.sh to your site.
executor: cluster-generic
cluster-generic-submit-cmd: "{resources.placement} sh profiles/cluster/submit.sh"
# With no status command, a job that the scheduler kills is waited for until you interrupt the run.
# cluster-generic-status-cmd: my-status-script
# cluster-generic-cancel-cmd: qdel
jobs: 50
latency-wait: 60
