"""What rules ask of the config. Only this package knows Snakemake and the layout of results/.

A new job is a rule in workflow/rules/, and the function in its script. What the rule can't say in
a lambda goes in the module here that is named for its stage.

Stages           corpus, features, training, captions, scores, reports, library
What they ask    plan (a dataset's settings), catalog (its clips), systems, transfer, fetch
Running a job    jobs (in the rule), script (around the function), logs, adapter, shards, precision
What reruns      staleness, which holds params, code and versions against the provenance;
                 first_release reads 0.1.0's
The estimate     cost, trials
"""
