"""Write a sweep's validation scores as a table and a plot."""

from harness import Job
from vidcap.report.sweep import write_sweep_plot, write_sweep_table

with Job(globals()["snakemake"]) as job:
    points = dict(job.arguments["points"])
    write_sweep_table(job.input("scores"), points, job.output("table"))
    write_sweep_plot(job.input("scores"), points, job.output("plot"))
