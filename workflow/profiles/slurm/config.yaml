# Needs snakemake-executor-plugin-slurm. Add slurm_account and slurm_partition to default-resources if your
# cluster has no defaults.
executor: slurm
jobs: 100
# A job that is run again goes on from its finished parts, so a time limit or a lost node costs little.
retries: 2
rerun-incomplete: true
latency-wait: 60
default-resources:
  runtime: 240
