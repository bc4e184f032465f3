# Which factors affect the generalisation of "not"? Not in Hill et al.: it follows up the study `negation`.
format: 1
name: negation-factors
question: What decides whether a learner understands "not" before words that it has never heard negated?
seed: 1

factors:
  vocabulary:
    12-shapes: {n: 12}
    40-shapes: {n: 40}
  others:                         # the objects that may answer "not w" in training
    any-word:     {answers: words}
    negated-only: {answers: words.negated}
  encoder: [bow, lstm]

subjects:
  kind: a3c
  per_condition: 6
  encoder: $encoder
  resolution: 42
  kernels: [6, 3, 3]
  strides: [3, 2, 1]
  channels: [16, 32, 32]
  hidden: 128
  embedding: 32
  embed_init: 2
  core: none
  pointing: {unroll: 1, entropy_cost: 0.2, learning_rate: 0.001}

sets:
  vocabulary: {from: shapes, shuffle: true, first: $n}
  words: {from: vocabulary, split: {negated: 0.5, plain: rest}, counterbalance: random}

trials:
  positive:
    each: {w: words}
    say: "{w}"
    means: {shape: $w}
    options:
      target: {shape: $w}
      foil:   {shape: {from: words, except: $w}}
    correct: target
  negative:
    each: {w: words.negated}
    say: "not {w}"
    means: {not: {shape: $w}}
    options:
      target: {shape: {from: $answers, except: $w}}
      foil:   {shape: $w}
    correct: target
  # The unseen negations, split by whether the other object's word was negated in training.
  unseen-beside-negated: &unseen
    each: {w: words.plain}
    say: "not {w}"
    means: {not: {shape: $w}}
    tags: {other: negated}
    options:
      target: {shape: words.negated}
      foil:   {shape: $w}
    correct: target
  unseen-beside-plain:
    <<: *unseen
    tags: {other: plain}
    options:
      target: {shape: {from: words.plain, except: $w}}
      foil:   {shape: $w}

phases:
  - name: training
    task: point
    trials: &taught [positive, negative]
    never_shows: &held [unseen-beside-negated, unseen-beside-plain]
    until: {accuracy: 0.9, over: 1000, each_type: true, at_most: {trials: 400000}}
    probes: [{trials: *held, count: 240, every: 10000}]
  - for_each: {more: [0, 50000]}  # length of training: a factor within subjects
    phases:
      - {name: overtraining, task: point, trials: *taught, never_shows: *held, count: $more}
      - {name: test, task: point, learning: false, trials: *held, count: 960}

learned: {phase: training}

analysis:
  curve: {learning_curve: {phase: training}}
  unseen: {accuracy: {phase: test, by: more, title: Unseen negations at criterion and after more training}}
  by-other: {accuracy: {phase: test, by: other, title: Unseen negations by the other object's half}}

predictions:
  - {claim: The vocabulary's size matters, measure: unseen, where: 40-shapes, differs_from: 12-shapes}
  - {claim: Which objects answered "not w" matters, measure: unseen, where: negated-only, differs_from: any-word}
  - {claim: The encoder matters, measure: unseen, where: lstm, differs_from: bow}
  - {claim: The length of training matters, measure: unseen, where: {more: 50000}, differs_from: {more: 0}}
  - {claim: The other object at test matters, measure: by-other, where: {other: plain}, differs_from: {other: negated}}

sizes:
  quick: {subjects.per_condition: 1}
  desk: {}
