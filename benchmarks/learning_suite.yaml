# The tasks that `preset: fast` should learn with no other setting. Each size is one task; see learning_suite.py.
format: 1
name: learning-suite
question: Does one agent learn every task to 90%?

subjects: {kind: a3c, preset: fast, per_condition: 1}

sets:
  shape_words: {from: shapes, shuffle: true, first: 8}
  colour_words: {from: colours, shuffle: true, first: 8}
  words: {from: shapes, shuffle: true, split: {negated: 0.5, plain: rest}}
  landmarked: {from: shapes, shuffle: true, first: 4}
  relations:
    - {name: left_of, words: left of}
    - {name: right_of, words: right of}
    - {name: above, words: above}

trials:
  shape-word:
    each: {s: shape_words}
    say: "{s}"
    options:
      target: {shape: $s, colour: colour_words}
      foil:   {shape: {from: shape_words, except: $s}, colour: colour_words}
    correct: target
  colour-word:
    each: {c: colour_words}
    say: "{c}"
    options:
      target: {shape: shape_words, colour: $c}
      foil:   {shape: shape_words, colour: {from: colour_words, except: $c}}
    correct: target
  positive:
    each: {w: words}
    say: "{w}"
    options:
      target: {shape: $w}
      foil:   {shape: {from: words, except: $w}}
    correct: target
  negative:
    each: {w: words.negated}
    say: "not {w}"
    options:
      target: {shape: {from: words, except: $w}}
      foil:   {shape: $w}
    correct: target
  one-of-six:
    each: {c: colours}
    say: "{c}"
    options:
      target: {colour: $c}
      foil-1: &other-colour {colour: {from: colours, except: $c}}
      foil-2: *other-colour
      foil-3: *other-colour
      foil-4: *other-colour
      foil-5: *other-colour
    correct: target
  pattern-word:
    each: {p: patterns}
    say: "{p}"
    options:
      target: {pattern: $p}
      foil:   {pattern: {from: patterns, except: $p}}
    correct: target
  relation:
    each: {s: landmarked, r: relations}
    say: "the {s} {r.words} the box"
    scenery:
      target-box: {shape: box}
      foil-box:   {shape: box}
    options:
      target: {shape: $s, place: {relation: $r, to: target-box}}
      foil:   {shape: $s, place: {relation: {from: relations, except: $r}, to: foil-box}}
    correct: target

phases:
  - name: training
    task: point
    trials: [positive]
    until: {accuracy: 0.9, over: 1000, each_type: true, at_most: {steps: 400000}}

sizes:
  walking-16-words:
    phases.training.task: navigate
    phases.training.trials: [shape-word, colour-word]
    phases.training.reward: {wrong: -0.3}
  pointing-200-words:
    stimuli: {novel_shapes: 160}
    sets.words.from: [shapes, novel_shapes]
  negation-bow:
    phases.training.trials: [positive, negative]
  negation-lstm:
    subjects.encoder: lstm
    phases.training.trials: [positive, negative]
  six-options:
    phases.training.trials: [one-of-six]
  patterns:
    phases.training.trials: [pattern-word]
  spatial-relation:
    phases.training.trials: [relation]
