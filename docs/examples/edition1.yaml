# The keys that keep the results of a project from edition 1. Copy what is under `any` into your
# vidcap.yaml, with your dataset for `mine`, and what is under its number of training clips.
# There, `epochs` and `patience` are 60,000 over the training captions, from 6 to 30.
any:
  keep_frames: true
  features:
    dinov2: &exact { precision: float32 }
    siglip: *exact
    clip: *exact
    resnet18: *exact
  systems:
    cider_rl: &from_the_start { rl: { validate_start: false } }
    cident_rl: *from_the_start
    bleu_rl: *from_the_start
    rouge_rl: *from_the_start
    vlm_cider_rl: *from_the_start
    vlm_cident_rl: *from_the_start
  datasets:
    mine:
      grounding: { in_confidence: false }
      overrides:
        systems:
          lstm_consensus: { extends: best }
          best:
            extends: null
            preferred_features: [siglip, dinov2]
            captioner: { name: lstm_attention, tied_embeddings: true, dropout: 0.4 }
            consensus:
              features: []
              candidate_videos: 100
              grounding: 0
              samples: 100
              candidate_samples: true
              batched: false
              keep_style: false
              splices: 2
              sample_share: 0.2
              fluency: 0.02
1001 to 1999:
  datasets:
    mine:
      overrides:
        systems:
          xe: &small
            captioner: { hidden: 128, embedding: 128, projection: 128 }
            xe: { learning_rate: 1.0e-2, warmup_steps: 20, epochs: 6, patience: 6 }
          best: *small
          cider_rl: &rate { rl: { learning_rate: 1.0e-3 } }
          cident_rl: *rate
2000 to 4999:
  datasets:
    mine:
      overrides:
        systems:
          xe: &medium
            captioner: { hidden: 256, embedding: 128, projection: 128 }
            xe: { learning_rate: 5.0e-3, warmup_steps: 20, epochs: 6, patience: 6 }
          best: *medium
          cider_rl: *rate
          cident_rl: *rate
5000 or more:
  datasets:
    mine: { size: paper }
