# Which frames a model should see, and what X-CLIP gives: the study in docs/results.md.
#
#     python -m benchmarks.holdout
#     snakemake --cores 2 results/tables/{unseen,droid750.cv,by_{siglip,xclip}.{val,tagger}}.tsv \
#         --configfile config/frames.yaml
#     python -m benchmarks.actions

features: # of the quick model
  two_large: &frames
    backbone: &tower { name: vlm, model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct, size: 384 }
    frames: 2
    sampling: even
  four_medium: { <<: *frames, backbone: { <<: *tower, size: 256 }, frames: 4 }
  changing: { <<: *frames, backbone: { <<: *tower, size: 256 }, frames: 6, sampling: change }
  before_and_after: { backbone: { <<: *tower, size: 512 }, frames: 2, sampling: ends, fps: 10, seek: true }

systems:
  two_large: { extends: vlm, features: two_large }
  four_medium: { extends: vlm, features: four_medium }
  changing: { extends: vlm, features: changing }
  before_and_after: { extends: vlm, features: before_and_after }
  nearest_xclip: { extends: nearest, features: xclip }
  xe_xclip: { extends: xe, features: xclip, seeds: [1] }
  grounded: # best's neighbours and grounding, with no network
    features: siglip
    consensus: { discount: 2, candidate_videos: 20, grounding: 1.5 }

datasets:
  unseen:
    annotations: resources/msrvtt800/unseen.csv
    videos: resources/msrvtt800/videos
    features: siglip
    systems: [two_large, four_medium, changing, best]
    caption_unlisted: false
    shards: 1

  by_siglip: &holdout
    annotations: resources/msrvtt800/holdout.csv
    videos: resources/msrvtt800/videos
    features: siglip
    systems: [nearest, grounded, xe]
    seeds: [1]
    caption_unlisted: false
    shards: 1
  by_xclip: { <<: *holdout, features: xclip, overrides: { systems: { grounded: { features: xclip } } } }

  droid750:
    folds: 3
    shards: 1
    features: xclip
    claims: { in_tables: true }
    systems: [constant, nearest_xclip, xe_xclip, four_medium, before_and_after]
    overrides:
      features: { xclip: { fps: 2 }, four_medium: { fps: 6 } }
