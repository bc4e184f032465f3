# After Shepard, Hovland and Jenkins (1961). Eight objects, the corners of a cube of shape, colour and size, fall into
# two categories of four. People find type I easiest, then II, then IV, and VI hardest.
name: category-structure
question: Are Shepard, Hovland and Jenkins's category types as hard for agents as for people, in the same order?

factors:
  type:
    I:  {labels: [dax, dax, dax, dax, wug, wug, wug, wug]}     # one dimension
    II: {labels: [dax, dax, wug, wug, wug, wug, dax, dax]}     # exclusive or of two
    IV: {labels: [dax, dax, dax, wug, dax, wug, wug, wug]}     # family resemblance
    VI: {labels: [dax, wug, wug, dax, wug, dax, dax, wug]}     # parity of all three
  lead:                                 # counterbalances the roles of the dimensions; pooled in the analysis
    shape:  {dimensions: {shape: forms, colour: paints, size: extremes}}
    colour: {dimensions: {colour: paints, size: extremes, shape: forms}}
    size:   {dimensions: {size: extremes, shape: forms, colour: paints}}

subjects:
  kind: a3c
  per_condition: 7
  resolution: 42
  kernels: [6, 3, 3]
  strides: [3, 2, 1]
  channels: [16, 32, 32]
  hidden: 128
  embedding: 32
  embed_init: 2
  core: none
  mixing: gate
  pointing: {unroll: 1, entropy_cost: 0.2, learning_rate: 0.001}

sets:
  forms: {from: shapes, shuffle: true, first: 2}
  paints: {from: colours, shuffle: true, first: 2}
  extremes: [small, large]
  cube: {product: $dimensions}
  objects: {zip: {shape: cube.shape, colour: cube.colour, size: cube.size, word: $labels}}
  members: {from: objects, where: {word: dax}}
  others: {from: objects, where: {word: wug}}

trials:
  sorting:
    each: {a: members, b: others}
    say: dax
    options:
      target: {shape: $a.shape, colour: $a.colour, size: $a.size}
      foil:   {shape: $b.shape, colour: $b.colour, size: $b.size}
    correct: target

phases:
  - {name: training, task: point, trials: [sorting], until: {accuracy: 0.9, over: 320, at_most: {trials: 20000}}}

analysis:
  speed: {trials_to_criterion: {phase: training, by: type}}
  curve: {learning_curve: {phase: training, by: type}}

predictions:
  - {claim: One dimension is easier than exclusive or, measure: speed, where: I, less_than: II}
  - {claim: Exclusive or is easier than family resemblance, measure: speed, where: II, less_than: IV}
  - {claim: Family resemblance is easier than parity, measure: speed, where: IV, less_than: VI}

sizes:
  quick: {}
  desk: {subjects.per_condition: 40}
