# The ablation in docs/results.md, by cross-validation over msrvtt800's train and val:
#
#     snakemake --cores 8 results/tables/msrvtt800.ablation.tsv --configfile config/ablation.yaml

systems:
  nearest_siglip: { extends: nearest, features: [siglip, dinov2] }
  best_retrieval: { extends: lstm_consensus, captioner: null }
  best_network: { extends: lstm_consensus, consensus: null }
  tuned_rl:
    extends: cider_rl
    rl: { baseline: leave_one_out, gamma: 0.9 }

datasets:
  msrvtt800:
    ablation:
      - nearest # the gains are on this row
      - nearest_siglip
      - best_retrieval
      - best_network
      - lstm_consensus
      - msrvtt800_single/lstm_consensus
      - xe
      - cider_rl
      - cident_rl
      - tuned_rl
    # Every fold trains anew, so there is one seed, and a cheaper distillation.
    seeds: [1]
    entailment:
      distillation: { pairs: 5000, held_out_captions: 150 }

  msrvtt800_single: # with the defaults for a new dataset
    annotations: resources/msrvtt800/videodatainfo.json
    videos: resources/msrvtt800/videos
    train_captions: 1
    overrides:
      systems:
        lstm_consensus: { seeds: [1] }
