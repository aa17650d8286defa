systems:
  tuned:
    extends: cident_rl
    sweep:
      rl.gamma: [0.99, 0.999]
      rl.entailment.penalty: [0.2, 0.45]
