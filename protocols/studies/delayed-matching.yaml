# Delayed match-to-sample (Blough, 1959): a sample, an empty room, and then a choice between its colour and another.
format: 1
name: delayed-matching
question: Does a recurrent core hold a colour across a delay, and for longer delays than it was trained on?
seed: 1

factors:
  core: [lstm, none]

subjects:
  kind: a3c
  per_condition: 6
  resolution: 21
  kernels: [3, 3, 3]
  strides: [2, 2, 1]
  channels: [8, 16, 16]
  hidden: 64
  mixing_relu: false
  embedding: 8
  core: $core
  rooms: 128
  optimiser: muon
  value_cost: 0.1
  pointing: {unroll: 1, entropy_cost: 0.25, learning_rate: 0.002}

sets:
  paints: [red, green, blue, yellow]

trials:
  match: &match
    each: {c: paints, delay: [0, 1, 2]}
    steps:
      - show: {sample: {shape: ball, colour: $c}}
      - duration: $delay
      - options:
          target: {shape: ball, colour: {same_as: sample}}
          foil:   {shape: ball, colour: {from: paints, different_from: sample}}
        correct: target
  delayed: {<<: *match, each: {c: paints, delay: [0, 2, 8, 32]}}

phases:
  - {name: training, task: point, trials: [match], until: {accuracy: 0.95, over: 500, at_most: {trials: 14000}}}
  - {name: test, task: point, learning: false, trials: [delayed], count: 384}

analysis:
  curve: {learning_curve: {phase: training}}
  retention: {accuracy: {phase: test, by: delay, title: Accuracy against delay}}

predictions:
  - {claim: A recurrent agent matches at a trained delay, measure: retention, where: {core: lstm, delay: 2}, greater_than: 0.5}
  - {claim: And at four times that delay, measure: retention, where: {core: lstm, delay: 8}, greater_than: 0.5}
  - claim: Accuracy falls with a long delay
    measure: retention
    where: {core: lstm, delay: 32}
    less_than: {core: lstm, delay: 0}
  - claim: An agent with no core does worse, even with no delay
    measure: retention
    where: {core: none, delay: 0}
    less_than: {core: lstm, delay: 0}

departures:
  - A delay is a number of observations of the empty room, and not a time.

sizes:
  quick: {}
  desk: {subjects.per_condition: 24}
