# Hill et al. attribute the colour bias to their architecture. This study tests other architectures.
format: 1
name: architectures
question: Does the colour bias of a balanced vocabulary survive a change of architecture?
seed: 2

factors:
  mixing: [concatenate, gate, attention]
  core:
    plain: {skips: false}
    skip:  {skips: true}

subjects:
  kind: a3c
  per_condition: 12
  mixing: $mixing
  skip: $skips
  resolution: 42
  kernels: [6, 3, 3]
  strides: [3, 2, 1]
  channels: [16, 32, 32]
  hidden: 128
  embedding: 32
  embed_init: 2
  pointing: {unroll: 1, entropy_cost: 0.2, learning_rate: 0.0003}     # attention without a skip connection is unstable at 0.001

sets:
  shapes:  {from: shapes,  split: {familiar: 20, named: 2, novel: rest}}
  colours: {from: colours, split: {familiar: 8,  named: 2, novel: rest}}
  taught_shapes:  {from: shapes.familiar,  first: 8}
  taught_colours: {from: colours.familiar, first: 8}
  nonce: {zip: {word: [dax, riff], shape: shapes.named, colour: colours.named}}

trials:
  shape-word:
    each: {s: taught_shapes}
    say: "{s}"
    means: {shape: $s}
    tags: {word: $s, class: shape}
    options:
      target: {shape: $s, colour: colours.familiar}
      foil:   {shape: {from: taught_shapes, except: $s}, colour: colours.familiar}
    correct: target
  colour-word:
    each: {c: taught_colours}
    say: "{c}"
    means: {colour: $c}
    tags: {word: $c, class: colour}
    options:
      target: {shape: shapes.familiar, colour: $c}
      foil:   {shape: shapes.familiar, colour: {from: taught_colours, except: $c}}
    correct: target
  nonce-word:
    each: {n: nonce}
    say: "{n.word}"
    means: {shape: $n.shape, colour: $n.colour}
    tags: {word: $n.word, class: nonce}
    options:
      target: {shape: $n.shape, colour: $n.colour}
      foil:   {shape: {from: shapes.familiar, except: $n.shape}, colour: {from: colours.familiar, except: $n.colour}}
    correct: target
  extension:                      # a preference trial, with no correct answer
    each: {n: nonce}
    say: "{n.word}"
    options:
      same-shape:  {shape: $n.shape, colour: colours.novel}
      same-colour: {shape: shapes.novel, colour: $n.colour}

phases:
  - name: training
    task: point
    trials: [shape-word, colour-word, nonce-word]
    never_shows: [shapes.novel, colours.novel]
    until: {accuracy: 0.95, over: 1000, at_most: {trials: 300000}}
    probes: [{trials: [extension], count: 200, every: 5000}]
  - {name: test, task: point, learning: false, trials: [extension], count: 1000}

analysis:
  curve: {learning_curve: {phase: training}}
  time: {trials_to_criterion: {phase: training}}
  bias: {preference: {phase: test, toward: same-shape, against: same-colour, scale: 10}}

predictions:
  - {claim: Concatenation has a colour bias, measure: bias, where: concatenate, less_than: 0}
  - {claim: So has gating, measure: bias, where: gate, less_than: 0}
  - {claim: So has attention, measure: bias, where: attention, less_than: 0}
  - {claim: So has a core with a skip connection, measure: bias, where: skip, less_than: 0}
  - {claim: Its strength depends on the mixing, measure: bias, depends_on: mixing}

sizes:
  quick: {subjects.per_condition: 1}
  desk: {}
