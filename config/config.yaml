# vidcap's defaults. Put your own settings in vidcap.yaml, which is laid over this file.
# docs/configuration.md explains every key and gives its default.

device: auto # auto takes a free GPU if there is one; or cpu, cuda, cuda:N
cache: results/cache # frames, features and entailment verdicts; projects may share one folder
keep_frames: false # true takes disk, but spares another backbone the decoding
checkpoint_seconds: 180 # the most training that an interruption can cost

# Feature sets: how a video becomes rows of numbers.
features:
  inception_v4: # the entailment paper's
    backbone: { name: timm, model: timm/inception_v4.tf_in1k }
    fps: 3
    frames: 50
    sampling: first
  dinov2: # strong, and small enough for a laptop
    backbone: { name: transformers, model: facebook/dinov2-small }
    frames: 4
    sampling: even
    precision: auto # the fastest arithmetic that the machine has units for
  clip:
    backbone: { name: transformers, model: openai/clip-vit-base-patch32 }
    frames: 12
    sampling: even
    precision: auto
  siglip: # stronger, for three times the arithmetic
    backbone: { name: transformers, model: google/siglip-base-patch16-224 }
    frames: 4
    sampling: even
    precision: auto
  resnet18: # the quickest
    backbone: { name: timm, model: timm/resnet18.a1_in1k }
    frames: 4
    sampling: even
    precision: auto
  vlm: # the visual tokens of the pretrained model that the vlm systems tune
    backbone: { name: vlm, model: HuggingFaceTB/SmolVLM2-500M-Video-Instruct, size: 384 }
    frames: 2
    sampling: even
    seek: true
  xclip: # a row for every 8 frames, which it sees together
    backbone: { name: xclip, model: microsoft/xclip-base-patch32 }
    frames: 4
    sampling: even
    precision: auto
  speech: # what is said, for the prompt of a vlm system with `features: [vlm, speech]`
    backbone: { name: whisper, model: openai/whisper-base }
    frames: 1
    sampling: even
  i3d: # from raw video; docs/data.md says which checkpoints fit
    backbone: { name: i3d, weights: resources/i3d/rgb_imagenet.pt, window: 64, stride: 64 }
  vatex_i3d: # the features that VATEX's authors released
    path: resources/vatex/i3d
    width: 1024

# Systems: the rows of a table. What one leaves unsaid is its paper's value, or, for a dataset
# with `size: auto`, a value that suits the amount of data.
systems:
  # Pasunuru and Bansal (2017)
  xe:
    captioner: lstm_attention
  cider_rl:
    extends: xe
    rl: { reward: cider, gamma: 0.9995 }
  cident_rl:
    extends: xe
    rl:
      reward: cider
      gamma: 0.9990
      entailment: { penalty: 0.45, beta: 0.33 } # penalty is the paper's lambda
  bleu_rl:
    extends: xe
    rl: { reward: bleu4, gamma: 0.9995 }
  rouge_rl:
    extends: xe
    rl: { reward: rouge_l, gamma: 0.9995 }

  # Caglayan et al. (2019)
  gru_attention: { captioner: gru_attention }
  transformer: { captioner: transformer }
  pooled_gru: { captioner: pooled_gru }
  entity_gru: { captioner: entity_gru }
  top5: { captioner: { name: topk_attention, k: 5 } }
  top10: { captioner: { name: topk_attention, k: 10 } }
  top50: { captioner: { name: topk_attention, k: 50 } }
  top100: { captioner: { name: topk_attention, k: 100 } }

  joint_attention: { captioner: joint_attention } # the two papers joined

  # A pretrained video-language model, which features.vlm names. See docs/train.md.
  vlm:
    features: vlm
    captioner: { name: vlm }
    seeds: [1]
  vlm_cider_rl:
    extends: vlm
    rl: { reward: cider }
  vlm_cident_rl:
    extends: vlm # at the paper's penalty of 0.45, it falls back on a few safe captions
    rl: { reward: cider, entailment: { penalty: 0.15, beta: 0.33 } }
  vlm_claims_rl:
    extends: vlm # at a temperature of 1, the samples are too unlike its beams to teach it much
    rl: { reward: [cider, { name: claims, weight: 2 }], temperature: 0.6 }

  # The same model untuned: its row is what `vidcap caption pretrained` says.
  pretrained: { describer: pretrained }
  vlm_zero_shot: { describer: pretrained } # another name for it

  # Baselines with no network: the training caption with the best expected CIDEr-D...
  constant: { consensus: { neighbours: 0 } } # ...over all training videos
  nearest: { consensus: {} } # ...over those that look like this one

  # The recommended system, and the best that needs no pretrained captioner.
  # docs/results.md has the evidence for each part.
  best:
    extends: vlm
    consensus:
      features: siglip
      discount: 2
      candidate_videos: 20
      grounding: 1.5
      detail: 0.005
      samples: 32
      candidate_samples: false
      batched: true
      keep_style: true
  lstm_consensus:
    preferred_features: [siglip, dinov2] # unless the dataset names its own
    captioner: { name: lstm_attention, tied_embeddings: true, dropout: 0.4 }
    consensus: { discount: 2, splices: 2, sample_share: 0.2, fluency: 0.02 }

# Datasets. A new one needs only `annotations` and `videos`.
# The addresses are as public projects give them, and have not been checked.
datasets:
  demo:
    synthetic: 300
    features: resnet18
    systems: [constant, nearest, xe, cider_rl, cident_rl, entity_gru]
    seeds: [1, 2]
    shards: 2
    overrides:
      features:
        vlm: # the quick model, on small frames; add `vlm` to `systems` to tune it
          backbone: { model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct, size: 128 }
      systems:
        vlm: { xe: { epochs: 1, batch_videos: 2 }, decoding: { beam: 1 } }

  msrvtt:
    annotations: resources/msrvtt/annotations
    videos: resources/msrvtt/videos
    download: false # true takes both from the addresses below
    addresses:
      annotations: &msrvtt
        url: https://www.robots.ox.ac.uk/~maxbain/frozen-in-time/data/MSRVTT.zip
      videos: *msrvtt
    help: |
      Get MSR-VTT (Xu et al. 2016), and put or link
        its annotations (the two official JSON files or zips, or MSR_VTT.json) in resources/msrvtt/annotations/
        its 10,000 clips (video0.mp4 ...) in resources/msrvtt/videos/
      Or set `datasets.msrvtt.download: true` in vidcap.yaml. See docs/papers.md.
    features: inception_v4
    systems: [xe, cider_rl, cident_rl, entity_gru, top50]
    seeds: [1, 2, 3, 4, 5]
    size: paper
    shards: 32
    caption_unlisted: false
    entities: { miner: stanza }
    overrides:
      features:
        siglip: &twelve_frames { frames: 12 }
        dinov2: *twelve_frames
        vlm: &full_size_vlm # for a GPU, and untried; add `vlm` or `best` to `systems`
          { backbone: { size: 512 }, frames: 8, short_side: 512 }
      systems:
        lstm_consensus: &full_size_lstm # untried at this size; add it to `systems`
          features: [siglip, dinov2]
          captioner: { hidden: 512, embedding: 256, standardize: true, unigram_start: true }
          xe: { learning_rate: 1e-3, schedule: cosine, warmup_steps: 200, epochs: 12 }
          seeds: [1, 2, 3]

  msvd:
    annotations: resources/msvd/annotations
    videos: resources/msvd/videos
    download: false # true takes the clips from the address below
    addresses:
      videos:
        url: https://www.cs.utexas.edu/users/ml/clamp/videoDescription/YouTubeClips.tar
        checksum: md5:9bdb20fcf14d59524a6febca9f6a8d89
    help: |
      Get MSVD (Chen and Dolan 2011), and put or link
        its captions (the corpus CSV, AllVideoDescriptions.txt, or the sents_* files with youtube_mapping.txt) in resources/msvd/annotations/
        its 1,970 clips in resources/msvd/videos/
      For the clips, you can set `datasets.msvd.download: true` in vidcap.yaml. See docs/papers.md.
    features: inception_v4
    systems: [xe, cider_rl, cident_rl, entity_gru, top50]
    seeds: [1, 2, 3, 4, 5]
    size: paper
    shards: 8
    caption_unlisted: false
    entities: { miner: stanza }
    entailment: { penalty: 0.75 }
    overrides:
      features: { siglip: *twelve_frames, dinov2: *twelve_frames, vlm: *full_size_vlm }
      systems:
        lstm_consensus: *full_size_lstm
        cider_rl:
          rl: { gamma: 0.9985, learning_rate: 1e-6 }
        cident_rl:
          rl: { gamma: 0.9990, learning_rate: 1e-6, entailment: { penalty: 0.75 } }

  vatex:
    annotations: resources/vatex/annotations
    videos: resources/vatex/videos # only for features other than vatex_i3d
    download: false # true takes the captions from the addresses below
    addresses:
      annotations:
        - url: https://eric-xw.github.io/vatex-website/data/vatex_training_v1.0.json
        - url: https://eric-xw.github.io/vatex-website/data/vatex_validation_v1.0.json
        - url: https://eric-xw.github.io/vatex-website/data/vatex_public_test_english_v1.1.json
    help: |
      Get VATEX (Wang et al. 2019), and put or link
        its training, validation and test JSON files in resources/vatex/annotations/
        its released I3D features (.npy files) in resources/vatex/i3d/
      For the captions, you can set `datasets.vatex.download: true` in vidcap.yaml. See docs/papers.md.
    features: vatex_i3d
    systems: [pooled_gru, entity_gru, top5, top10, top50, top100, gru_attention, transformer]
    seeds: [1]
    size: paper
    shards: 64
    caption_unlisted: false
    entities: { miner: stanza }
    overrides:
      features: { vlm: *full_size_vlm } # this needs its videos
      systems:
        lstm_consensus: # untried at this size; add it to `systems`
          <<: *full_size_lstm
          features: vatex_i3d
          captioner:
            { hidden: 512, embedding: 256, standardize: true, unigram_start: true, max_length: 30 }

  msrvtt800: &msrvtt800
    annotations: resources/msrvtt800/videodatainfo.json
    videos: resources/msrvtt800/videos
    help: |
      msrvtt800 is 800 clips of MSR-VTT. Put or link videodatainfo.json and videos/ in resources/msrvtt800/.
      docs/papers.md says how to make it from MSR-VTT.
    systems:
      - constant
      - nearest
      - xe
      - cider_rl
      - cident_rl
      - gru_attention
      - transformer
      - pooled_gru
      - entity_gru
      - top5
      - top10
      - top50
      - lstm_consensus
      - vlm_zero_shot
      - vlm
      - best
    seeds: [1, 2, 3, 4, 5]
    caption_unlisted: false
    overrides:
      systems:
        xe: # better than the default size in cross-validation, for three times the work
          captioner: { name: lstm_attention, hidden: 256 }
          xe: { learning_rate: 5e-3, epochs: 12, patience: 12 }
        cident_rl: &distilled
          rl: { entailment: { classifier: distilled } }
        gru_attention: &one_seed { seeds: [1] }
        transformer: *one_seed
        pooled_gru: &two_seeds { seeds: [1, 2] }
        entity_gru: *two_seeds
        top5: *one_seed
        top10: *one_seed
        top50: *one_seed
        lstm_consensus: *one_seed

  msrvtt800_inception: # the first paper's systems on its own features
    <<: *msrvtt800
    features: inception_v4
    systems: [constant, nearest, xe, cider_rl, cident_rl, entity_gru]
    overrides:
      features: { inception_v4: { precision: auto } }
      systems: { cident_rl: *distilled, entity_gru: *two_seeds }

  droid750:
    annotations: resources/droid750/captions.csv
    videos: resources/droid750/videos
    help: |
      droid750 is 745 clips of a robot arm, from DROID (Khazatsky et al. 2024).
      Put or link captions.csv and videos/ in resources/droid750/. See docs/papers.md.
    systems: [constant, nearest, xe, lstm_consensus, vlm_zero_shot, vlm, best]
    caption_unlisted: false
