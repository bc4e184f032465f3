# The relations of Ghanimifard and Dobnik, learned from reward in the room of Hill et al.
format: 1
name: left-of-the-box
question: Does a learner who knows "the ball left of the box" understand the relation with other objects?
seed: 1

subjects:
  kind: a3c
  per_condition: 6
  resolution: 63
  kernels: [6, 4, 3]
  strides: [4, 2, 1]
  channels: [16, 32, 32]
  hidden: 128
  embedding: 32
  core: none
  mixing: gate
  pointing: {unroll: 1, entropy_cost: 0.2, learning_rate: 0.001}

sets:
  places:
    - {name: left_of, words: left of}
    - {name: right_of, words: right of}
    - {name: above, words: above}
  others: {from: shapes, except: [ball], split: {taught: 3, new: rest}}
  taught: {from: [balls, others.taught]}
  balls: [ball]

trials:
  # Two boxes, each with a matching object beside it, so the side of the room is uninformative.
  described: &scene
    each: {s: $objects, r: places}
    say: "the {s} {r.words} the box"
    means: {relation: $r}
    scenery:
      one-box:   {shape: box}
      other-box: {shape: box}
    options:
      target: {shape: $s, place: {relation: $r, to: one-box}}
      foil:   {shape: $s, place: {relation: {from: places, except: $r}, to: other-box}}
    correct: target

phases:
  - name: training
    for_each: {objects: [taught]}
    task: point
    trials: [described]
    never_shows: [others.new]
    until: {accuracy: 0.9, over: 1000, at_most: {trials: 120000}}
  - {name: test, for_each: {objects: [taught, others.new]}, task: point, learning: false, trials: [described], count: 864}

analysis:
  curve: {learning_curve: {phase: training, by: r}}
  accuracy: {accuracy: {phase: test, by: objects}}

predictions:
  - {claim: The relations are learned, measure: accuracy, where: {objects: taught}, greater_than: 0.5}
  - {claim: They carry over to new objects with new names, measure: accuracy, where: {objects: others.new}, greater_than: 0.5}

sizes:
  quick: {}
  desk: {subjects.per_condition: 26}
