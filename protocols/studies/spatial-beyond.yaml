# Not in Ghanimifard and Dobnik (2017): a harder hold-out, and a variant of their model that passes it.
format: 1
name: spatial-beyond
question: Can a model learn what "and" and "or" mean from instances alone, well enough to beat averaging the two words?
seed: 1

factors:
  model:
    decoder:                      # as in the paper
      {read_out: words, binding: concatenate, batches: 8, validation: 0.1, rate: 0.02, epochs: 80, on_words: 0.3, on_inputs: 0.1}
    variant:                      # multiplicative binding of word and location; the LSTM predicts the sentence's count
      {read_out: count, binding: multiply, batches: 1, validation: 0, rate: 0.03, epochs: 300, on_words: 0, on_inputs: 0}
  data:
    floor-5: {instances: {floor: 5}}              # as in the paper
    sample-100: {instances: {sample: 100}}

subjects:
  kind: spatial-lm
  per_condition: 8
  read_out: $read_out
  binding: $binding
  batches: $batches
  validation: $validation
  learning_rate: $rate
  shared_dropout: true
  betas: [0.9, 0.95]
  schedule: anneal
  embedding_dropout: $on_words
  input_dropout: $on_inputs

spatial:
  templates: logan-sadler-1996

sets:                             # "b and a" is held out together with "a and b"
  pairs: {from: phrases, where: {type: [and, or]}, split: {held: 0.5, seen: rest}, within: type, counterbalance: random}
  taught: {from: phrases, except: pairs.held}

phases:
  - {name: before, task: rate, phrases: phrases}
  - {name: study, task: study, phrases: taught, instances: $instances, until: {at_most: {epochs: $epochs}}}
  - {name: test, task: rate, phrases: phrases}

analysis:
  fit: {template_fit: {title: Fit of all phrases}}
  by_type: {template_fit: {title: Fit of AND and OR phrases, figures: 0, where: {phrase_type: [and, or]}, by: phrase_type}}
  averaging: {template_fit: {title: The averaging baseline, rater: average, where: {phrase_type: [and, or]}}}
  connectives: {composition: {title: OR less AND}}

learned: {measure: fit.seen, at_least: 0.4}

predictions:
  - {claim: The variant fits seen phrases above .95, measure: fit.seen, where: variant/sample-100, greater_than: 0.95}
  - {claim: It fits held-out phrases above .90, measure: fit.held_out, where: variant/sample-100, greater_than: 0.90}
  - claim: On held-out phrases it beats averaging the two words
    measure: fit.held_out
    where: variant/sample-100
    contrast: [{weight: 1}, {weight: -1, measure: averaging.held_out}]
    greater_than: 0
  - {claim: It tells OR from AND in pairs never heard, measure: connectives.held_out, where: variant/sample-100, greater_than: chance}

published:
  - source: Table 2 at 50%, where twins stay
    measure: by_type
    where: decoder/floor-5
    rows: phrase_type
    values: {and: 0.71, or: 0.56}

departures:
  - >-
    The variant is not the paper's model. It is told no rule of composition, but it is built so that a word meets the
    place as one learned number, and it predicts counts, so it also learns from where a studied phrase is not said.
  - Twins are held out together, the end of the sentence is scored, and the decoder trains in large batches.
  - The quick size uses geometric templates, which are not human data.

sizes:
  quick: {subjects.per_condition: 4, spatial.templates: geometric}
  desk: {}
  paper: {subjects.per_condition: 32}             # the paper has no settings for this
