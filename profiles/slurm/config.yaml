# snakemake --profile profiles/slurm results/tables/msrvtt.tsv
# It needs the executor plugin: pip install ".[slurm]". See docs/run.md.

# ---- Set these for your cluster. `sinfo -s` lists its partitions. ----
default-resources:
  slurm_partition: cpu # for jobs that need no GPU
  gpu_partition: gpu # for those that ask for one; it may be the same
  # slurm_account: my_account # without it, the plugin takes that of your last job
# ----------------------------------------------------------------------

executor: slurm
jobs: 50 # in the queue at one time
local-cores: 2 # for downloads and trivial rules, on the login node
retries: 2 # each with twice the time and memory; training resumes where it stopped
keep-going: true
latency-wait: 60 # seconds that a shared file system may take to show a new file
show-failed-logs: true
# With sacct, the plugin waits for ever after a scancel, or where there is no accounting.
slurm-status-command: squeue
