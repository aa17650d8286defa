systems:
  mean_gru:
    captioner: { name: "mean_gru:MeanGru", hidden: 64 }
  mean_gru_rl:
    extends: mean_gru
    rl:
      reward: [cider, { name: "word_overlap:WordOverlap", weight: 0.5, least_words: 8 }]
