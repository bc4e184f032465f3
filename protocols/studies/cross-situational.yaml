# After Yu and Smith (2007), with reward in place of passive observation. No single trial determines a word's meaning.
format: 1
name: cross-situational
question: Can word meanings be gathered across trials when the feedback on any one may be false?
seed: 1

factors:
  noise: [0, 0.15, 0.3]           # the probability that a trial's feedback is inverted

subjects:
  kind: a3c
  per_condition: 5
  resolution: 42
  kernels: [6, 3, 3]
  strides: [3, 2, 1]
  channels: [16, 32, 32]
  hidden: 128
  embedding: 32
  core: none
  mixing: gate
  pointing: {unroll: 1, entropy_cost: 0.2, learning_rate: 0.001}

sets:
  words: {nonsense: 6}
  things: {from: shapes, shuffle: true, first: 6}
  lexicon: {zip: {word: words, shape: things}, shuffle: true}      # a random mapping for each subject

trials:
  naming:
    each: {p: lexicon}
    say: "{p.word}"
    options:
      target: {shape: $p.shape}
      foil:   {shape: {from: things, except: $p.shape}}
    correct: target

phases:
  - {name: training, task: point, trials: [naming], reward: {noise: $noise}, count: 36000}
  - {name: test, task: point, learning: false, trials: [naming], count: 600}

learned: {share: 0}               # no training check, since the amount learned is the outcome

analysis:
  curve: {learning_curve: {phase: training}}
  known: {accuracy: {phase: test}}

predictions:
  - {claim: Words are learned with 30% false feedback, measure: known, where: {noise: 0.3}, greater_than: 0.5}
  - {claim: More noise leaves less learned, measure: known, decreases_with: noise}

sizes:
  quick: {}
  desk: {subjects.per_condition: 20}
