# Ghanimifard and Dobnik (2017), Tables 2 and 3.
format: 1
name: spatial-holdout
question: Does the model know where an AND or OR phrase applies when it has heard only its words in other phrases?
seed: 1

factors:
  sentences:
    plain: {frames: "{phrase}", training: {batches: 8, epochs: 70, dropout: 0.1}}
    frames:
      training: {batches: 64, epochs: 20, dropout: 0}
      frames:
        - "{phrase}"
        - it is {phrase}
        - it is {phrase} the box
        - the ball is {phrase} the box
        - the object is {phrase} the box
  omitted:
    10%: {share: 0.1}
    20%: {share: 0.2}
    30%: {share: 0.3}
    40%: {share: 0.4}
    50%: {share: 0.5}
    60%: {share: 0.6}
    70%: {share: 0.7}
    80%: {share: 0.8}
    90%: {share: 0.9}
    100%: {share: 1.0}

subjects:
  kind: spatial-lm
  per_condition: 8
  end_tag: false                  # a rating omits the end-of-sentence token, as in the authors' code
  batches: $training.batches
  embedding_dropout: 0
  input_dropout: $training.dropout
  shared_dropout: true
  learning_rate: 0.02
  betas: [0.9, 0.95]
  schedule: anneal

spatial:
  templates: logan-sadler-1996
  framing: every                  # each instance once in each frame, as in section 4.2 of the paper

sets:
  pairs:
    from: phrases
    where: {type: [and, or]}
    split: {held: $share, seen: rest}
    within: type
    together: none                # "b and a" can be trained when "a and b" is held out, as in the paper
    counterbalance: random
  taught: {from: phrases, except: pairs.held}

phases:
  - {name: before, task: rate, phrases: phrases}
  - name: study
    task: study
    phrases: taught
    frames: $frames
    instances: {floor: 5}
    until: {at_most: {epochs: $training.epochs}}
  - {name: test, task: rate, phrases: phrases}

analysis:
  fit: {template_fit: {title: Fit of AND and OR phrases, where: {phrase_type: [and, or]}, by: phrase_type}}
  averaging: {template_fit: {title: The averaging baseline, rater: average, where: {phrase_type: [and, or], omitted: 50%}}}
  words: {template_fit: {title: Fit of single words, figures: 0, where: {phrase_type: single}}}
  connectives: {composition: {title: OR less AND, where: {omitted: 50%}}}

learned: {measure: words.seen, at_least: 0.4}

predictions:
  - {claim: Phrases never heard are understood, measure: fit.held_out, where: plain/50%, greater_than: 0}
  - {claim: Fit falls as more phrases are omitted, measure: fit, where: plain, decreases_with: omitted}
  - claim: OR is harder than AND
    measure: fit
    where: {sentences: plain, omitted: 50%, phrase_type: or}
    less_than: {phrase_type: and}
  - claim: On phrases never heard, the model beats averaging the two words
    measure: fit.held_out
    where: plain/50%
    contrast: [{weight: 1}, {weight: -1, measure: averaging.held_out}]
    greater_than: 0
  - {claim: It tells OR from AND in pairs never heard, measure: connectives.held_out, where: plain/50%, greater_than: chance}

published:
  - source: Table 2
    measure: fit
    where: plain
    rows: omitted
    columns: phrase_type
    values:
      10%: {and: 0.84, or: 0.74}
      20%: {and: 0.80, or: 0.73}
      30%: {and: 0.78, or: 0.69}
      40%: {and: 0.76, or: 0.67}
      50%: {and: 0.71, or: 0.56}
      60%: {and: 0.67, or: 0.57}
      70%: {and: 0.64, or: 0.54}
      80%: {and: 0.53, or: 0.38}
      90%: {and: 0.45, or: 0.23}
      100%: {and: 0.29, or: -0.23}
  - source: Table 3
    measure: fit
    where: frames
    rows: omitted
    columns: phrase_type
    values:
      10%: {and: 0.82, or: 0.78}
      20%: {and: 0.79, or: 0.69}
      30%: {and: 0.75, or: 0.67}
      40%: {and: 0.78, or: 0.66}
      50%: {and: 0.73, or: 0.59}
      60%: {and: 0.69, or: 0.59}
      70%: {and: 0.66, or: 0.44}
      80%: {and: 0.45, or: 0.33}

departures:
  - The quick size uses geometric templates, which are not human data, so its values do not compare with the published ones.
  - >-
    Except at the paper size, training takes large batches for a fixed number of epochs, with a higher learning rate
    that falls to zero. Embeddings have no dropout. The LSTM's inputs have it only without frames, and a batch's
    sentences about one cell share their masks.
  - The paper gives one run for each value. Here a value is the mean of a cohort.
  - >-
    The paper's Algorithm 1 gives each instance one frame at random, and its section 4.2 gives every frame as many
    instances as before. This study follows section 4.2.
  - >-
    The authors' code draws omitted phrases with replacement, so that a nominal 50% is about 39%. Here the share is exact.
  - >-
    The published values are set beside our pooled ones, since the authors' code averages seen and held-out phrases together.
  - As in the paper, "b and a" may be studied when "a and b" is held out. The study spatial-beyond holds out both.

sizes:
  quick:
    subjects.per_condition: 2
    spatial.templates: geometric
    factors.sentences.frames.training.epochs: 12
  desk: {}
  paper:                          # Experiment 1 is plain, and Experiment 2 has frames
    subjects: {kind: spatial-lm, per_condition: 8, end_tag: false, batch_size: $training.batch_size}
    phases.study.until: $training.until
    factors.sentences.plain.training: {batch_size: 8, until: {at_most: {epochs: 64}}}
    factors.sentences.frames.training:
      batch_size: 256
      until: {validation_loss: {rises_to: training_loss}, at_most: {epochs: 1024}}
