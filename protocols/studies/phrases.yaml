# After Hermann et al. (2017): colour-shape phrases whose words were all trained, but never in that combination.
format: 1
name: phrases
question: Does a learner understand "red mug" when it has never seen a red mug?
seed: 1

subjects:
  kind: a3c
  per_condition: 6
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
  paints: {from: colours, shuffle: true, first: 6}
  things: {from: shapes, shuffle: true, first: 6}
  pairs: {product: {colour: paints, shape: things}, split: {held: 1, taught: rest}, within: shape}

trials:
  # A foil shares one word with the target, so both words are needed.
  other-colour:
    each: {p: pairs.$pairing}
    say: "{p.colour} {p.shape}"
    options:
      target: {shape: $p.shape, colour: $p.colour}
      foil:   {shape: $p.shape, colour: {from: paints, except: $p.colour}}
    correct: target
  other-shape:
    each: {p: pairs.$pairing}
    say: "{p.colour} {p.shape}"
    options:
      target: {shape: $p.shape, colour: $p.colour}
      foil:   {shape: {from: things, except: $p.shape}, colour: $p.colour}
    correct: target

phases:
  - name: training
    for_each: {pairing: [taught]}
    task: point
    trials: &both [other-colour, other-shape]
    never_shows: [pairs.held]
    until: {accuracy: 0.93, over: 500, each_type: true, at_most: {trials: 150000}}
  - {name: test, for_each: {pairing: [taught, held]}, task: point, learning: false, trials: *both, count: 720}

analysis:
  curve: {learning_curve: {phase: training, by: trial_type}}
  accuracy: {accuracy: {phase: test, by: pairing}}

predictions:
  - {claim: Unseen phrases are understood, measure: accuracy, where: {pairing: held}, greater_than: 0.5}
  - {claim: But less well than taught ones, measure: accuracy, where: {pairing: held}, less_than: {pairing: taught}}

sizes:
  quick: {}
  desk: {subjects.per_condition: 24}
