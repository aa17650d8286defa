systems:
  borrowed: { from: msrvtt800/xe }
  fine_tuned: { init_from: msrvtt800/xe }

datasets:
  msvd28:
    annotations: resources/msvd/annotations
    videos: resources/msvd/videos
    max_bad_videos: 1 # go on with however few of MSVD's clips are there
    systems: [constant, xe, borrowed, fine_tuned]
    seeds: [1, 2]
    shards: 1
    entailment: { penalty: 0.75 }
