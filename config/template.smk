# vidcap's workflow, so that `snakemake` works in this folder. Rules of your own may follow it.

import vidcap


include: vidcap.snakefile()


# An included file's default target does not carry over.
rule default:
    input:
        rules.all.input,
