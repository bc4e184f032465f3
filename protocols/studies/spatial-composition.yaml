# Ghanimifard and Dobnik (2017), Table 1.
format: 1
name: spatial-composition
question: Does a language model learn where composed spatial phrases apply, from hearing them said of places?
seed: 1

factors:
  taught:
    and: {types: and}
    neg: {types: neg}
    or: {types: or}
    single: {types: single}
    all: {types: [single, neg, and, or]}
  sentences:
    plain: {frames: "{phrase}", training: {batches: 8, epochs: 70, dropout: 0.1}}
    frames:
      training: {batches: 64, epochs: 30, dropout: 0}
      frames:
        - "{phrase}"
        - it is {phrase}
        - it is {phrase} the box
        - the ball is {phrase} the box
        - the object is {phrase} the box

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
  chosen: {from: phrases, where: {type: $types}}

phases:
  - {name: before, task: rate, phrases: chosen, frames: $frames}
  - name: study
    task: study
    phrases: chosen
    frames: $frames
    instances: {floor: 5}
    until: {at_most: {epochs: $training.epochs}}
  - {name: test, task: rate, phrases: chosen, frames: $frames}

analysis:
  fit: {template_fit: {title: Fit of bare phrases, where: {frame: "{phrase}"}}}
  by_type: {template_fit: {title: Each type when all are taught, figures: 0, where: {taught: all, frame: "{phrase}"}, by: phrase_type}}
  in_frames: {template_fit: {title: Fit in all five frames, figures: 0, where: {taught: all, sentences: frames}}}
  untrained: {template_fit: {title: Before training, rater: untrained}}
  connectives: {composition: {title: OR less AND, where: {taught: all, frame: "{phrase}"}}}

learned: {measure: fit.seen, at_least: 0.4}

predictions:
  - {claim: Plain phrases are learned to within .05 of the published .83, measure: fit, where: all/plain, greater_than: 0.78}
  - {claim: So are phrases among distractor words, measure: fit, where: all/frames, greater_than: 0.78}
  - {claim: Untrained models know nothing, measure: untrained, where: {taught: all}, equivalent_to: 0, within: 0.1}
  - {claim: The model tells OR from AND, measure: connectives, where: all/plain, greater_than: chance}

published:
  - source: Table 1
    measure: fit
    rows: taught
    columns: sentences
    values:
      and: {plain: 0.87, frames: 0.85}
      neg: {plain: 0.72, frames: 0.82}
      or: {plain: 0.79, frames: 0.80}
      single: {plain: 0.92, frames: 0.91}
      all: {plain: 0.83, frames: 0.83}
  - source: Table 1, read as one model taught all types
    measure: by_type
    rows: phrase_type
    columns: sentences
    values:
      and: {plain: 0.87, frames: 0.85}
      neg: {plain: 0.72, frames: 0.82}
      or: {plain: 0.79, frames: 0.80}
      single: {plain: 0.92, frames: 0.91}
  - {source: "Table 1, all with distractors", measure: in_frames, where: all/frames, value: 0.84}
  - source: Table 1, untrained
    measure: untrained
    values: {and/plain: 0.00, neg/plain: 0.03, or/plain: -0.03, single/plain: -0.05, all/plain: -0.01, all/frames: -0.03}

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

sizes:
  quick:
    subjects.per_condition: 3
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
