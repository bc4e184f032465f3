# Hill, Hermann, Blunsom and Clark (2017), section 4.2.
format: 1
name: negation
question: Does a learner who has heard half its words negated understand "not" before the other half?
seed: 1

factors:
  vocabulary:
    12-colours: {dimension: colour, pool: colours, n: 12}
    12-shapes:  {dimension: shape,  pool: shapes,  n: 12}
    40-shapes:  {dimension: shape,  pool: shapes,  n: 40}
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
  vocabulary: {from: $pool, shuffle: true, first: $n}
  words: {from: vocabulary, split: {negated: 0.5, plain: rest}, counterbalance: random}

trials:
  positive:
    each: {w: words}
    say: "{w}"
    means: {$dimension: $w}
    options:
      target: {$dimension: $w}
      foil:   {$dimension: {from: words, except: $w}}
    correct: target
  negative:
    each: {w: words.negated}
    say: "not {w}"
    means: {not: {$dimension: $w}}
    options:
      target: {$dimension: {from: words, except: $w}}
      foil:   {$dimension: $w}
    correct: target
  # The unseen negations, split by whether the other object's word was negated in training.
  unseen-beside-negated: &unseen
    each: {w: words.plain}
    say: "not {w}"
    means: {not: {$dimension: $w}}
    tags: {other: negated}
    options:
      target: {$dimension: words.negated}
      foil:   {$dimension: $w}
    correct: target
  unseen-beside-plain:
    <<: *unseen
    tags: {other: plain}
    options:
      target: {$dimension: {from: words.plain, except: $w}}
      foil:   {$dimension: $w}

phases:
  - name: training
    task: point
    trials: [positive, negative]
    never_shows: &held [unseen-beside-negated, unseen-beside-plain]
    until: {accuracy: 0.95, over: 1000, each_type: true, at_most: {trials: 400000}}
    probes: [{trials: *held, count: 240, every: 5000}]
  - {name: fresh, task: point, learning: false, trials: [positive, negative], count: 720}
  - {name: test, task: point, learning: false, trials: *held, count: 960}

analysis:
  curve: {learning_curve: {phase: training, by: trial_type}}
  fresh: {accuracy: {phase: fresh, by: trial_type, title: Accuracy on the trained forms}}
  unseen: {accuracy: {phase: test, title: Accuracy on unseen negations}}
  by-other: {accuracy: {phase: test, by: other, title: Unseen negations by the other object's half}}
  over-training: {accuracy: {phase: training-probe, at: common, by: other, title: Unseen negations through training}}

predictions:
  - {claim: Generalisation grows with the vocabulary, measure: unseen, where: 40-shapes, greater_than: 12-shapes}
  - {claim: With 40 shapes it is above chance, measure: unseen, where: 40-shapes, greater_than: 0.5}
  - {claim: It is hardest with colour words, measure: unseen, where: 12-colours, less_than: 12-shapes}
  - {claim: The encoder makes no difference, measure: unseen, where: lstm, equivalent_to: bow, within: 0.1}

published:
  - {measure: unseen, where: 12-colours, source: Figure 3, says: just above chance}
  - {measure: unseen, where: 40-shapes, source: Section 4.2, value: 0.75}

departures:
  - The room and its objects are wuglab's own models, and not DeepMind Lab's.
  - Agents point and do not walk.
  - The network is smaller than the paper's, sees smaller frames and has no recurrent core.
  - It learns with Adam in one process, with a larger entropy cost and larger first embeddings.
  - All subjects are analysed, and not the five fastest of 16.
  - The paper does not say which objects answer "not w" in training. Here any other word's object does.

sizes:
  quick:
    subjects.per_condition: 2
    factors.encoder: [bow]
    predictions.3: {claim: With 12 shapes it is above chance, measure: unseen, where: 12-shapes, greater_than: 0.5}
  desk: {}
  paper:
    subjects:                     # the paper's Tables 1 and 2
      kind: a3c
      per_condition: 16
      encoder: $encoder
      preset: paper
    world: {action_repeat: 4, time_limit: 100}
    departures:
      - The room and its objects are wuglab's own models, and not DeepMind Lab's.
      - The paper gives no time limit, hidden width or resolution in its tables; these are 100 decisions, 256 and 84 pixels.
      - Its 640 million steps are counted as decisions.
    phases.training.task: navigate
    phases.fresh.task: navigate
    phases.test.task: navigate
    phases.training.reward: {correct: 10, wrong: -10}
    phases.training.until: {at_most: {steps: 640e6}}
    phases.training.probes.0.every: 500000
    analysis.unseen.accuracy.fastest: 5
