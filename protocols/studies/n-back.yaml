# The n-back task (Kirchner, 1958): does this ball have the colour of the ball n positions earlier?
format: 1
name: n-back
question: Can an agent report repeats at a distance of one and of two, and are lures harder to reject?
seed: 1

factors:
  n: [1, 2]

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
  rooms: 128
  discount: 0
  optimiser: muon
  value_cost: 0.1
  pointing: {unroll: 1, entropy_cost: 0.15, learning_rate: 0.002}

trials:
  sequence:
    show: {object: {shape: ball, colour: [red, green, blue]}}
    keys: [match, other]
    sequence: {length: 4, back: $n, attribute: colour, targets: 0.5}

phases:
  - {name: training, task: point, trials: [sequence], until: {accuracy: 0.95, over: 500, at_most: {trials: 32000}}}
  - {name: test, task: point, learning: false, trials: [sequence], count: 400}

analysis:
  curve: {learning_curve: {phase: training, title: Accuracy on the last response of a sequence}}
  detection: {signal_detection: {phase: test, signal: match, title: Sensitivity to targets}}
  lures: {signal_detection: {phase: test, signal: match, noise: lure, title: Targets against lures}}
  others: {signal_detection: {phase: test, signal: match, noise: other, title: Targets against other objects}}

predictions:
  - {claim: Agents detect a repeat one back, measure: detection.d_prime, where: {n: 1}, greater_than: 0}
  - {claim: And two back, measure: detection.d_prime, where: {n: 2}, greater_than: 0}
  - claim: Two back, lures draw more false alarms than other objects
    measure: lures.false_alarm_rate
    where: {n: 2}
    contrast: [{weight: 1}, {weight: -1, measure: others.false_alarm_rate}]
    greater_than: 0

departures:
  - Sequences have four objects, of three colours, and half of the responses are to targets.

sizes:
  quick: {}
  desk: {subjects.per_condition: 24}
