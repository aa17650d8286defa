# Snakemake reads this with every run. Keep resources out of it: they would replace the cluster's.

# Code is tracked by each job's stamp, which comments and reinstalling leave unchanged.
rerun-triggers: [mtime, params, input]
rerun-incomplete: true
scheduler: greedy
