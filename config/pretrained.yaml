# The pretrained model's study in docs/results.md. The hold-out trains on fewer captions and
# samples than the defaults, to fit two cores.
#
#     python -m benchmarks.holdout
#     snakemake --cores 2 results/tables/{holdout.val,clips16,clips70,taught}.tsv \
#         --configfile config/pretrained.yaml

features:
  vlm: { backbone: { input: images } } # a shorter prompt, and a quarter less work
  vlm_video:
    backbone: { name: vlm, model: HuggingFaceTB/SmolVLM2-500M-Video-Instruct, input: video }
    frames: 2
    sampling: even
    seek: true

systems:
  vlm_video: { extends: vlm, features: vlm_video }
  larger: { describer: "pretrained:HuggingFaceTB/SmolVLM2-500M-Video-Instruct" }

datasets:
  holdout: &holdout
    annotations: resources/msrvtt800/holdout.csv
    videos: resources/msrvtt800/videos
    features: siglip
    systems:
      [nearest, lstm_consensus, pretrained, vlm, vlm_video, vlm_cider_rl, vlm_cident_rl, vlm_claims_rl, best]
    seeds: [1]
    caption_unlisted: false
    overrides:
      systems:
        vlm: { xe: { epoch_captions: 10 } }
        vlm_cider_rl: &five_samples # its row shows what RL did, even if that is worse
          rl: { captions_per_video: 5, epoch_captions: 5, validate_start: false }
        vlm_cident_rl: *five_samples
        vlm_claims_rl: { rl: { validate_start: false } }

  clips16: &few_clips
    <<: *holdout
    annotations: resources/msrvtt800/clips16.csv
    systems: [nearest, vlm, best]
    overrides: {}
  clips70:
    <<: *few_clips
    annotations: resources/msrvtt800/clips70.csv
    systems: [vlm_zero_shot, nearest, vlm, best]

  taught: # the 500M model teaches the 256M one
    annotations: resources/msrvtt800/taught.csv
    videos: resources/msrvtt800/taught
    teacher: larger
    systems: [pretrained, larger, vlm]
    shards: 1
    overrides:
      features:
        vlm: { backbone: { model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct, input: video } }
