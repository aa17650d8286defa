# The pretrained model's study in docs/results.md. It is cut down to fit two slow cores: the quick
# model, on fewer or smaller frames than the defaults.
#
#     python -m benchmarks.holdout
#     snakemake --cores 2 results/tables/{holdout,clips16,clips70,droid750}.tsv --configfile config/pretrained.yaml

datasets:
  holdout: &holdout
    edition: 2
    annotations: resources/msrvtt800/holdout.csv
    videos: resources/msrvtt800/videos
    features: siglip
    systems: [nearest, lstm_consensus, vlm_zero_shot, vlm, vlm_cider_rl, vlm_cident_rl, best]
    seeds: [1]
    caption_unlisted: false
    overrides:
      features: &features
        vlm: { backbone: { model: &quick HuggingFaceTB/SmolVLM2-256M-Video-Instruct }, frames: 1 }
        siglip: &siglip { frames: 2, seek: true }
      systems:
        vlm:
          xe: { batch_videos: 2, epoch_captions: 10 }
        vlm_cider_rl: &five_samples # its row shows what RL did, even if that is worse
          rl: { captions_per_video: 5, epoch_captions: 5, validate_start: false }
        vlm_cident_rl: *five_samples

  clips16: &few_clips
    <<: *holdout
    annotations: resources/msrvtt800/clips16.csv
    systems: [nearest, vlm, best]
    overrides: { features: *features }
  clips70:
    <<: *few_clips
    annotations: resources/msrvtt800/clips70.csv

  droid750:
    features: siglip
    systems: [constant, nearest, lstm_consensus, vlm_zero_shot, vlm, best]
    seeds: [1]
    overrides:
      features:
        vlm: { backbone: { model: *quick, size: 256 } }
        siglip: *siglip
