# Hill, Hermann, Blunsom and Clark (2017), section 4.1.
#
# A bias measured on one pair of objects depends mostly on that pair. Each trained agent is therefore copied eight
# times, each copy learns "wug" and "zup" for a fresh pair of objects, and the agent's bias is the mean over its copies.
# The paper's own procedure, with two nonsense words taught throughout training, is added at `desk` and used alone at `paper`.
format: 1
name: shape-bias
question: Does the vocabulary a learner is taught decide how it extends a new word?
seed: 1

variables:
  task: point
  reward: {}
  pointing_only: true
  n_throughout: 0                 # nonsense words that are taught throughout training
  # In the paper those words' objects are seen only when they are named, so they can be chosen without
  # the instruction. `--set variables.foils=named` makes each the other's foil.
  foils: familiar

factors:                          # between subjects; a level sets variables
  vocabulary:
    colours-only: {n_shapes: 0, n_colours: 8}
    balanced:     {n_shapes: 8, n_colours: 8}
    shapes-only:  {n_shapes: 20, n_colours: 0}

subjects:
  kind: a3c
  per_condition: 12
  resolution: 42
  kernels: [6, 3, 3]
  strides: [3, 2, 1]
  channels: [16, 32, 32]
  hidden: 64
  embedding: 32
  embed_init: 1
  skip: true
  rooms: 128
  optimiser: muon
  muon_boost: 15
  pointing: {unroll: 1, entropy_cost: 0.2, learning_rate: 0.002}

world: {time_limit: 40}

stimuli:                          # never seen in training; they widen the choice of fresh pairs
  colours: {lime: "#a0f03c", maroon: "#8c0f32"}

sets:                             # split for each subject; items are counterbalanced over the parts
  shapes:  {from: shapes,  split: {familiar: 20, named: $n_throughout, novel: rest}}
  colours: {from: colours, split: {familiar: 8,  named: $n_throughout, novel: rest}}
  taught_shapes:  {from: shapes.familiar,  first: $n_shapes}
  taught_colours: {from: colours.familiar, first: $n_colours}
  paper_words: [dax, riff]
  nonce_words: {from: paper_words, first: $n_throughout}
  nonce: {zip: {word: nonce_words, shape: shapes.named, colour: colours.named}}
  spare_colours: [black, lime, maroon]
  # Resampled for each copy.
  fresh_shapes:  {from: shapes.novel, shuffle: true, redraw: block, split: {named: 2, other: rest}}
  fresh_colours: {from: [colours.novel, spare_colours], shuffle: true, redraw: block, split: {named: 2, other: rest}}
  fresh_pair: {zip: {word: [wug, zup], shape: fresh_shapes.named, colour: fresh_colours.named}}

trials:
  shape-word:
    each: {s: taught_shapes}      # one item for each; an empty set drops the trial type
    say: "{s}"
    means: {shape: $s}            # lets the sampler verify that only the target satisfies the instruction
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

  # A lesson shows a fresh object beside a familiar one and names each equally often, so the word must be used.
  fresh-beside-shape:
    each: &fresh_and_shape {n: fresh_pair, s: taught_shapes}
    say: "{n.word}"
    means: &fresh_object {shape: $n.shape, colour: $n.colour}
    options: &beside_shape {fresh: *fresh_object, familiar: {shape: $s, colour: colours.familiar}}
    correct: fresh
  shape-beside-fresh: {each: *fresh_and_shape, say: "{s}", means: {shape: $s}, options: *beside_shape, correct: familiar}
  fresh-beside-colour:
    each: &fresh_and_colour {n: fresh_pair, c: taught_colours}
    say: "{n.word}"
    means: *fresh_object
    options: &beside_colour {fresh: *fresh_object, familiar: {shape: shapes.familiar, colour: $c}}
    correct: fresh
  colour-beside-fresh: {each: *fresh_and_colour, say: "{c}", means: {colour: $c}, options: *beside_colour, correct: familiar}
  fresh-extension:                # a preference trial, with no correct answer
    each: {n: fresh_pair}
    say: "{n.word}"
    options:
      same-shape:  {shape: $n.shape, colour: fresh_colours.other}
      same-colour: {shape: fresh_shapes.other, colour: $n.colour}

  nonce-word:                     # the paper's procedure
    each: {n: nonce}
    say: "{n.word}"
    means: {shape: $n.shape, colour: $n.colour}
    tags: {word: $n.word, class: nonce}
    options:
      target: {shape: $n.shape, colour: $n.colour}
      foil:   {shape: {from: shapes.$foils, except: $n.shape}, colour: {from: colours.$foils, except: $n.colour}}
    correct: target
  extension:
    each: {n: nonce}
    say: "{n.word}"
    options:
      same-shape:  {shape: $n.shape, colour: colours.novel}
      same-colour: {shape: shapes.novel, colour: $n.colour}

phases:
  - name: pointing
    skip: $pointing_only
    task: point
    trials: &words [shape-word, colour-word, nonce-word]
    never_shows: &novel [shapes.novel, colours.novel, spare_colours]
    until: {accuracy: 0.95, over: 1000, at_most: {trials: 300000}}
    probes: [{trials: [extension], count: 200, every: 2500}]
  - {name: after-pointing, skip: $pointing_only, task: point, learning: false, trials: [extension], count: 1000}
  # Navigation training alone overwrites much of what was learned by pointing, so the two tasks alternate at first.
  - repeat: 12
    skip: $pointing_only
    phases:
      - {name: practice, task: navigate, trials: *words, never_shows: *novel, reward: $reward, count: 2000}
      - {name: refresher, task: point, trials: *words, never_shows: *novel, count: 6000}
  - name: training
    task: $task
    reward: $reward
    trials: *words
    never_shows: *novel
    until: {accuracy: 0.92, over: 1000, each_type: true, at_most: {trials: 100000}}
  - {name: fresh, task: $task, learning: false, trials: *words, balance: types, count: 960}
  - {name: test-throughout, skip: $pointing_only, task: $task, learning: false, trials: [extension], count: 1000}
  - name: review
    task: $task
    reward: $reward
    trials: *words
    never_shows: *novel
    count: 960
    probes:
      - every: 128                # eight copies
        phases:
          - name: lesson
            task: $task
            reward: $reward
            trials: [fresh-beside-shape, shape-beside-fresh, fresh-beside-colour, colour-beside-fresh]
            count: 1920
          - {name: test, task: $task, learning: false, trials: [fresh-extension], count: 128}

analysis:
  curve: {learning_curve: {phase: training, title: Learning the vocabulary}}
  fresh: {accuracy: {phase: fresh, by: trial_type, each_subject: true, title: Accuracy on fresh trials}}
  lesson: {accuracy: {phase: lesson, where: &every_copy {due: {at_least: 0}}, by: trial_type, title: Accuracy during the copies' lessons}}
  bias:
    preference: {phase: test, where: *every_copy, title: Bias over eight fresh pairs, toward: same-shape, against: same-colour, scale: 10}

learned: {phase: training}

predictions:                      # written before the run; the report gives each a verdict
  - {claim: Colour words make a colour bias, measure: bias, where: colours-only, less_than: 0}
  - {claim: So does a balanced vocabulary, measure: bias, where: balanced, less_than: 0}
  - {claim: Shape words make a shape bias, measure: bias, where: shapes-only, greater_than: 0}
  - {claim: Vocabulary matters, measure: bias, where: shapes-only, greater_than: colours-only}

published:
  - {measure: bias, where: colours-only, source: Figure 2, says: a strong colour bias}
  - {measure: bias, where: balanced, source: Figure 2, says: a colour bias}
  - {measure: bias, where: shapes-only, source: Figure 2, says: a notable shape bias}

departures:
  - The room and its objects are wuglab's own models, and not DeepMind Lab's.
  - Agents point and never walk, and stop at a criterion.
  - The network has the paper's layout, narrower, with a skip connection round the core, on 42-pixel frames. It learns with Muon in one process.
  - >-
    The paper teaches one pair of nonsense words throughout training. Here eight copies of each trained agent each learn a
    fresh pair, in a lesson where the fresh objects are also foils for the familiar words.
  - All subjects are analysed, and not the five fastest of 16.

sizes:                            # named overrides, by dotted path
  quick: {}
  desk:
    subjects:
      kind: a3c
      per_condition: 6
      resolution: 63
      channels: [16, 32, 32]
      hidden: 128
      embedding: 32
      embed_init: 2
      skip: true
      learning_rate: 0.0004
      discount: 0.95
      entropy_cost: 0.003
      anneal_steps: 1200000
      pointing: {unroll: 2, entropy_cost: 0.2, learning_rate: 0.001}
    variables.task: navigate
    variables.reward: {wrong: 0}
    variables.pointing_only: false
    variables.n_throughout: 2
    phases.training.until: {accuracy: 0.97, over: 1000, each_type: true, at_most: {trials: 100000}}
    phases.training.probes: [{trials: [extension], count: 200, every: 2500}]
    analysis.pointing: {learning_curve: {phase: pointing, title: Learning to point}}
    analysis.curve.learning_curve.title: Learning to walk
    analysis.throughout:
      preference: {phase: test-throughout, title: "Bias by the paper's procedure", toward: same-shape, against: same-colour, scale: 10}
    analysis.after-pointing:
      preference: {phase: after-pointing, title: "The paper's procedure, at the end of pointing", toward: same-shape, against: same-colour, scale: 10}
    analysis.equal-exposure:
      preference: {phase: pointing-probe, at: common, title: "The paper's procedure, at equal exposure", toward: same-shape, against: same-colour, scale: 10}
    analysis.while-walking:
      preference: {phase: training-probe, at: common, title: "The paper's procedure, at equal exposure to walking", toward: same-shape, against: same-colour, scale: 10}
    departures.1: Agents learn the words by pointing, then point and walk by turns, then walk until a criterion. In walking a wrong choice costs nothing.
    departures.2: The network has the paper's layout at half the width, with a skip connection round the core, on 63-pixel frames. It learns with Adam in one process.
    departures.3: >-
      The predictions use eight copies of each trained agent, each of which learns a fresh pair of nonsense words. The
      paper's procedure, with one pair taught throughout training, is a second measure; its objects rotate across subjects.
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
    variables.task: navigate
    variables.reward: {correct: 10, wrong: -10}
    variables.n_throughout: 2
    phases.training.until: {at_most: {steps: 640e6}}
    phases.training.probes: [{trials: [extension], count: 1000, every: 500000}]
    phases.review: {name: review, skip: true, task: navigate, trials: *words}
    phases.test-throughout: {name: test, task: navigate, learning: false, trials: [extension], count: 1000}
    analysis.lesson:
    analysis.bias:
      preference: {phase: test, title: Bias at the end of training, toward: same-shape, against: same-colour, scale: 10, fastest: 5}
    analysis.equal-exposure:
      preference: {phase: training-probe, at: common, title: Bias at equal exposure, toward: same-shape, against: same-colour, scale: 10}
