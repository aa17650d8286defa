rule caption_split:
    input:
        unpack(planned(captions.inputs)),
    output:
        captions="results/{dataset}/captions/{system}/{split}.json",
        seeds="results/{dataset}/captions/{system}/{split}.seeds.json",
        details="results/{dataset}/captions/{system}/{split}.details.json",
    log:
        "results/logs/{dataset}/caption_split/{system}.{split}.log",
    conda:
        ENVIRONMENT
    threads: planned(network_threads)
    resources:
        **needs(mem_gb=8, minutes=60, gpu=lambda plan, w: bool(captions.voters(plan, w.system))),
    params:
        **job(captions.script, captions.arguments),
    script:
        "../scripts/{params.script}.py"


rule write_challenge_captions:
    input:
        captions="results/{dataset}/captions/{system}/{split}.json",
    output:
        captions="results/{dataset}/captions/{system}/{split}.challenge.json",
    log:
        "results/logs/{dataset}/write_challenge_captions/{system}.{split}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job("write_challenge_captions"),
    script:
        "../scripts/write_challenge_captions.py"
