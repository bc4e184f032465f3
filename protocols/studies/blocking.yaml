# After Kamin (1969): little is learned about a cue that is added to one which already predicts the reward.
name: blocking
question: Does knowing a word by one cue keep a learner from learning a second cue that is added later?

variables: {before: 4000, together: 2400}

factors:
  history:
    blocking: {earlier: lexicon}
    control:  {earlier: unrelated}      # the same amount of training, with unrelated words and objects
  added:
    colour: {known: shape}
    shape:  {known: colour}

subjects:
  kind: a3c
  per_condition: 9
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
  colour_cues: {items: [red, green, blue, yellow, magenta, cyan], split: {cue: 2, unrelated: 2, neutral: rest}}
  shape_cues: {from: shapes, split: {cue: 2, unrelated: 2, neutral: rest}, counterbalance: random}
  lexicon: {zip: {word: [dax, wug], colour: colour_cues.cue, shape: shape_cues.cue}}
  unrelated: {zip: {word: [fep, zib], colour: colour_cues.unrelated, shape: shape_cues.unrelated}}

trials:
  known-cue:
    each: {w: $earlier}
    say: "{w.word}"
    options:
      target: {$known: $w.$known, $added: "${added}_cues.neutral"}
      foil:   {$known: {from: $earlier.$known, except: $w.$known}, $added: {same_as: target}}
    correct: target
  compound:
    each: {w: lexicon}
    say: "{w.word}"
    options:
      target: {colour: $w.colour, shape: $w.shape}
      foil:   {colour: {from: lexicon.colour, except: $w.colour}, shape: {from: lexicon.shape, except: $w.shape}}
    correct: target
  added-cue:
    each: {w: lexicon}
    say: "{w.word}"
    options:
      target: {$added: $w.$added, $known: "${known}_cues.neutral"}
      foil:   {$added: {from: lexicon.$added, except: $w.$added}, $known: {same_as: target}}
    correct: target

phases:
  - {name: pretraining, task: point, trials: [known-cue], never_shows: ["${added}_cues.cue"], count: $before}
  - {name: compound, task: point, trials: [compound], count: $together}
  - {name: test, task: point, learning: false, trials: [added-cue], count: 400}

analysis:
  curve: {learning_curve: {phase: compound}}
  added-cue: {accuracy: {phase: test}}

predictions:
  - {claim: Controls learn the added colour, measure: added-cue, where: control/colour, greater_than: chance}
  - {claim: Controls learn the added shape, measure: added-cue, where: control/shape, greater_than: chance}
  - claim: A known shape blocks the colour
    measure: added-cue
    where: blocking/colour
    less_than: control/colour
    smallest_effect: 0.1
  - claim: A known colour blocks the shape
    measure: added-cue
    where: blocking/shape
    less_than: control/shape
    smallest_effect: 0.1

sizes:
  quick: {}
  desk: {subjects.per_condition: 36, variables.before: 12000, variables.together: 6000}
