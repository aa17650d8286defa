# Your settings, laid over vidcap's defaults. Paths are relative to this folder.
# `vidcap check` finds mistakes in it, and `vidcap run` builds everything.

datasets:
  mine:
    # A CSV, TSV, xlsx, JSON or JSON Lines file with the columns video and caption.
    # Optional columns: split (train, val, test), group, start, end.
    # With no captions, leave this out: `vidcap run` then captions the videos.
    annotations: captions.csv
    # A folder, a zip or tar archive, or a URL.
    videos: videos

    # All else is optional. Network sizes follow from how much data you have.
    # systems: [nearest, best, xe, cider_rl, cident_rl] # the rows of the table
    # seeds: [1, 2, 3] # a system is the ensemble of its seeds
    # features: resnet18 # the quickest; or dinov2, siglip, clip, inception_v4
