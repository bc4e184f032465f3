# Hill, Hermann, Blunsom and Clark (2017), section 4.3.
format: 1
name: curriculum
question: Are 40 shape words learned sooner when they are introduced a few at a time?
seed: 1

factors:
  schedule:
    curriculum:  {stages: [2, 5, 10, 40]}
    all-at-once: {stages: [40]}

subjects:
  kind: a3c
  per_condition: 6
  resolution: 63
  kernels: [6, 4, 3]
  strides: [4, 2, 1]
  channels: [16, 32, 32]
  hidden: 128
  embedding: 32
  embed_init: 2
  core: none
  anneal_steps: 400000
  pointing: {unroll: 1, entropy_cost: 0.1, learning_rate: 0.0015}

stimuli: {novel_shapes: 4}

sets:
  words: {from: shapes, shuffle: true}
  taught: {from: words, first: $n}          # nested sets: each stage takes a prefix of the same shuffle

trials:
  taught-word:
    each: {s: taught}
    say: "{s}"
    options:
      target: {shape: $s}
      foil:   {shape: {from: taught, except: $s}}
    correct: target
  any-word:                                 # every word against all foils
    each: {s: words}
    say: "{s}"
    options:
      target: {shape: $s}
      foil:   {shape: {from: words, except: $s}}
    correct: target
  other-word:                               # words and objects that are not among the 40
    each: {s: novel_shapes}
    say: "{s}"
    options:
      target: {shape: $s}
      foil:   {shape: {from: novel_shapes, except: $s}}
    correct: target

phases:
  - name: warm-up                           # runs only at the size `walking`
    skip: true
    for_each: {way: [point, navigate]}
    task: $way
    trials: [other-word]
    never_shows: [shapes]
    reward: {wrong: 0}
    until: {accuracy: 0.9, over: 1000, at_most: {trials: 10000}}
  - name: training
    for_each: {n: $stages}
    task: point
    trials: [taught-word]
    until: {score: 9.8, over: 1000, at_most: {trials: 400000}, else: stop}
    probes: [{trials: [any-word], count: 800, every: 10000, clock: lifetime}]

analysis:
  time: {trials_to_criterion: {phase: training, clock: lifetime, title: Trials to master all the words}}
  full-set: {learning_curve: {phase: training-probe, show: score, title: Score on all the words}}
  score: {score: {phase: training-probe, at: common, title: Score on all the words at equal exposure}}
  in-a-row: {vocabulary: {phase: training, in_a_row: 50, at: 50000, title: Vocabulary by 50 correct in a row}}
  probed: {vocabulary: {phase: training-probe, accuracy: 0.9, at: 50000, title: Vocabulary from probes}}

predictions:
  - {claim: A curriculum masters the words in fewer trials, measure: time, where: curriculum, less_than: all-at-once}
  - {claim: Its score on all the words rises sooner, measure: full-set, where: curriculum, less_than: all-at-once}
  - {claim: Its vocabulary is larger at equal exposure, measure: in-a-row, where: curriculum, greater_than: all-at-once}

published:
  - {measure: time, source: Figure 4, says: notably faster with the curriculum}

departures:
  - The room and its objects are wuglab's own models, and not DeepMind Lab's.
  - Agents point and do not walk.
  - The network is smaller than the paper's, sees smaller frames and has no recurrent core.
  - It learns with Adam in one process, with a larger entropy cost and larger first embeddings.
  - All subjects are analysed, and not the five fastest of 16.

sizes:
  quick:
    subjects.per_condition: 2
  desk: {}
  walking:
    subjects:
      kind: a3c
      per_condition: 6
      resolution: 42
      kernels: [6, 3, 3]
      strides: [3, 2, 1]
      channels: [16, 32, 32]
      hidden: 128
      embedding: 32
      embed_init: 1
      mixing: gate
      core: none
      rooms: 64
      entropy_cost: 0.02
      value_cost: 1
      learning_rate: 0.001
      pointing: {unroll: 1, entropy_cost: 0.2}
    phases.warm-up.skip: false
    phases.training.task: navigate
    phases.training.reward: {wrong: -0.3}
    phases.training.until: {score: 8, over: 1000, at_most: {trials: 150000}, else: stop}
    phases.training.probes: [{trials: [any-word], count: 400, every: 5000, clock: lifetime}]
    analysis.in-a-row.vocabulary.at: common
    analysis.probed.vocabulary.at: common
    departures.1: Agents first point at and walk to four other objects. They then walk, and advance at a score of 8.
    departures.2: The network is smaller than the paper's, has no recurrent core, and lets the word gate its feature maps.
  paper:
    subjects:                     # the paper's Tables 1 and 2
      kind: a3c
      per_condition: 16
      preset: paper
    world: {action_repeat: 4, time_limit: 100}
    departures:
      - The room and its objects are wuglab's own models, and not DeepMind Lab's.
      - The paper gives no time limit, hidden width or resolution in its tables; these are 100 decisions, 256 and 84 pixels.
      - Its 640 million steps are counted as decisions.
    phases.training.task: navigate
    phases.training.reward: {correct: 10, wrong: -10}
    phases.training.until.at_most: {steps: 640e6}
    phases.training.probes.0.every: 50000
    analysis.time.trials_to_criterion.fastest: 5
