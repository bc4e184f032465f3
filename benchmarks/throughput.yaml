# Training steps a second: the paper's network at 84x84, walking, on two cores.
format: 1
name: throughput
question: How many training steps a second does the paper's network take?

subjects: {kind: a3c, per_condition: 2, rooms: 128, unroll: 8}

sets:
  things: {from: shapes, shuffle: true, first: 8}
  paints: {from: colours, shuffle: true, first: 8}

trials:
  shape-word:
    each: {s: things}
    say: "{s}"
    options:
      target: {shape: $s, colour: paints}
      foil:   {shape: {from: things, except: $s}, colour: paints}
    correct: target
  colour-word:
    each: {c: paints}
    say: "{c}"
    options:
      target: {shape: things, colour: $c}
      foil:   {shape: things, colour: {from: paints, except: $c}}
    correct: target

phases:
  - name: training
    task: navigate
    trials: [shape-word, colour-word]
    reward: {wrong: 0}
    until: {at_most: {steps: 280000}}

sizes:
  # The benchmark of time to criterion.
  criterion:
    subjects: {kind: a3c, preset: fast, per_condition: 1}
    sets.things.shuffle: false
    phases.training.reward: {wrong: -0.3}
    phases.training.until: {accuracy: 0.95, over: 1000, at_most: {steps: 400000}}
