rule write_bundle:
    input:
        unpack(planned(bundles.inputs)),
    output:
        bundle=directory("results/{dataset}/bundles/{system}"),
    log:
        "results/logs/{dataset}/write_bundle/{system}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **job("write_bundle", bundles.arguments),
    script:
        "../scripts/write_bundle.py"
