# The pretrained model's study in docs/results.md. It is cut down to fit two slow cores: the quick
# model, on fewer frames than the defaults.
#
#     python -m benchmarks.holdout
#     snakemake --cores 2 results/tables/holdout.val.tsv --configfile config/holdout.yaml

datasets:
  holdout:
    edition: 2
    annotations: resources/msrvtt800/holdout.csv
    videos: resources/msrvtt800/videos
    features: siglip
    systems: [nearest, lstm_consensus, vlm, best]
    seeds: [1]
    caption_unlisted: false
    overrides:
      features:
        vlm: { backbone: { model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct }, frames: 1 }
        siglip: { frames: 2, seek: true }
      systems:
        vlm:
          xe: { batch_videos: 2, epoch_captions: 10 }
