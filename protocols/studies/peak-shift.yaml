# After Hanson (1959). Pigeons rewarded for one colour and not for its neighbour respond most to a colour that they
# were never trained on, on the far side of the rewarded one.
name: peak-shift
question: Does learning to tell a colour from its neighbour move the favourite colour away from that neighbour?

variables: {length: 4000}

factors:
  neighbours:
    one-side:   {wrong: [30]}           # hue rotation in degrees
    both-sides: {wrong: [-30, 30]}

subjects:
  kind: a3c
  per_condition: 18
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
  hues: {items: [red, yellow, green, cyan, blue, magenta], split: {rewarded: 1, other: rest}}

trials:
  discrimination:
    each: {c: hues.rewarded, turn: $wrong}
    say: dax
    options:
      target: {colour: $c, hue: 0}
      foil:   {colour: $c, hue: $turn, shape: {same_as: target}}
    correct: target
  gradient:
    each: {c: hues.rewarded, turn: [-180, -120, -90, -60, -30, -15, 0, 15, 30, 60]}
    say: dax
    options:
      turned:   {colour: $c, hue: $turn}
      rewarded: {colour: $c, hue: 0, shape: {same_as: turned}}

phases:
  - {name: training, task: point, trials: [discrimination], count: $length}
  - {name: test, task: point, learning: false, trials: [gradient], count: 1200}

analysis:
  curve: {learning_curve: {phase: training}}
  gradient: {preference: {phase: test, toward: turned, against: rewarded, by: turn}}

predictions:
  - claim: After one-sided training a new colour beyond the rewarded one is preferred to it
    measure: gradient
    where: {neighbours: one-side, turn: -30}
    greater_than: 0
  - claim: The shift is greater than after training on both sides
    measure: gradient
    where: {neighbours: one-side, turn: -15}
    greater_than: both-sides
  - claim: The preference peaks, and falls again further away
    measure: gradient
    where: {neighbours: one-side, turn: -30}
    greater_than: {turn: -120}

sizes:
  quick: {}
  desk: {subjects.per_condition: 48, variables.length: 30000}
