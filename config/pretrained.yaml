# The pretrained model's study in docs/results.md, at the default settings.
#
#     python -m benchmarks.holdout
#     snakemake --cores 2 results/tables/{holdout.val,clips16,clips70}.tsv \
#         --configfile config/pretrained.yaml

datasets:
  holdout: &holdout
    edition: 2
    annotations: resources/msrvtt800/holdout.csv
    videos: resources/msrvtt800/videos
    features: siglip
    systems: [nearest, lstm_consensus, vlm, vlm_cider_rl, vlm_cident_rl, best]
    seeds: [1]
    caption_unlisted: false
    overrides:
      systems:
        vlm_cider_rl: &as_it_ends # its row shows what RL did, even if that is worse
          rl: { validate_start: false }
        vlm_cident_rl: *as_it_ends

  clips16: &few_clips
    <<: *holdout
    annotations: resources/msrvtt800/clips16.csv
    systems: [nearest, vlm, best]
  clips70:
    <<: *few_clips
    annotations: resources/msrvtt800/clips70.csv
