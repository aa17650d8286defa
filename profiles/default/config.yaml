# Snakemake reads this with every run. Keep resources out of it: they would replace the cluster's.

# Changes of code, settings and inputs are found by each job's record, in results/provenance/.
rerun-triggers: [mtime]
rerun-incomplete: true
scheduler: greedy
