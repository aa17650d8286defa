"""Download a model from the hub, and note which commit it is."""

from harness import Job
from vidcap.files.formats import write_json
from vidcap.files.hub import snapshot

with Job(globals()["snakemake"]) as job:
    repository, revision = job.wildcards["repository"], job.wildcards["revision"]
    commit = snapshot(repository, revision).revision
    write_json(job.output("pin"), {"repository": repository, "revision": commit})
