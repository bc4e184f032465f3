name: bandit
question: Does win-stay, lose-shift find the better of two arms?
factors: {strategy: {win-stay: {lapse: 0}, guessing: {lapse: 1}}}
subjects: {kind: win-stay, per_condition: 6, lapse_rate: $lapse}
phases:
  - {name: choices, task: bandit, arms: [0.8, 0.2], pulls: 200}
analysis:
  best: best_arm
predictions:
  - {claim: Win-stay prefers the better arm, measure: best, where: win-stay, greater_than: chance}
