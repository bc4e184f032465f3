# Ghanimifard and Dobnik (2017), Figures 4 and 6.
format: 1
name: spatial-decomposition
question: Does the model know where a word applies when it has heard it only inside longer phrases?
seed: 1

factors:
  sentences:
    plain: {scored: false, frames: "{phrase}", training: {batches: 8, epochs: 70, dropout: 0.1}}
    # Unless the end tag is scored, a held-out "above" is also a prefix of every studied "above and ...".
    end-scored: {scored: true, frames: "{phrase}", training: {batches: 8, epochs: 70, dropout: 0.1}}
    frames:
      scored: false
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

subjects:
  kind: spatial-lm
  per_condition: 8
  end_tag: $scored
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
  every:
    from: phrases
    split: {held: $share, seen: rest}
    within: type
    together: none                # "b and a" can be trained when "a and b" is held out, as in the paper
    counterbalance: random

phases:
  - {name: before, task: rate, phrases: phrases}
  - name: study
    task: study
    phrases: every.seen
    frames: $frames
    instances: {floor: 5}
    until: {at_most: {epochs: $training.epochs}}
  - {name: test, task: rate, phrases: phrases}

analysis:
  fit: {template_fit: {title: Fit of each type of phrase, by: phrase_type}}

learned: {measure: fit.seen, at_least: 0.4}

predictions:
  - claim: A word never heard alone is understood
    measure: fit.held_out
    where: {sentences: plain, phrase_type: single}
    greater_than: 0.6
  - claim: It is understood as well when the end of the sentence is scored
    measure: fit.held_out
    where: {sentences: end-scored, phrase_type: single}
    equivalent_to: {sentences: plain}
    within: 0.1
  - claim: A negation never heard is understood
    measure: fit.held_out
    where: {sentences: plain, phrase_type: neg}
    greater_than: 0

published:
  - source: Figure 4
    measure: fit
    where: plain
    rows: omitted
    columns: phrase_type
    values:
      10%: {and: 0.86, neg: 0.83, or: 0.73, single: 0.90}
      20%: {and: 0.80, neg: 0.64, or: 0.78, single: 0.90}
      30%: {and: 0.77, neg: 0.59, or: 0.68, single: 0.84}
      40%: {and: 0.81, neg: 0.43, or: 0.69, single: 0.87}
  - source: Figure 6
    measure: fit
    where: frames
    rows: omitted
    columns: phrase_type
    values:
      10%: {and: 0.82, neg: 0.75, or: 0.76, single: 0.88}
      20%: {and: 0.60, neg: 0.66, or: 0.76, single: 0.43}
      30%: {and: 0.71, neg: 0.45, or: 0.71, single: 0.73}
      40%: {and: 0.81, neg: 0.30, or: 0.64, single: 0.84}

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
  - The paper does not score the end of the sentence. The end-scored conditions are ours.

sizes:
  quick:
    subjects.per_condition: 2
    spatial.templates: geometric
    factors.sentences.frames.training.epochs: 12
  desk: {}
  paper:                          # Experiment 1 is plain, and Experiment 2 has frames
    subjects: {kind: spatial-lm, per_condition: 8, end_tag: $scored, batch_size: $training.batch_size}
    phases.study.until: $training.until
    factors.sentences.plain.training: {batch_size: 8, until: {at_most: {epochs: 64}}}
    factors.sentences.end-scored.training: {batch_size: 8, until: {at_most: {epochs: 64}}}
    factors.sentences.frames.training:
      batch_size: 256
      until: {validation_loss: {rises_to: training_loss}, at_most: {epochs: 1024}}
