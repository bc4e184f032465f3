# The future work that Ghanimifard and Dobnik (2017) propose: pictures in place of one-hot cells.
format: 1
name: spatial-pixels
question: Can a model that sees the scene tell which phrases fit a place where it has never seen the target?
seed: 1

factors:
  model:
    decoder:                      # as in the paper
      {read_out: words, binding: concatenate, instances: {floor: 5}, batches: 8, validation: 0.1, rate: 0.01, epochs: 120}
    variant:                      # the variant of spatial-beyond
      {read_out: count, binding: multiply, instances: {sample: 100}, batches: 1, validation: 0, rate: 0.02, epochs: 400}
  place: [cell, picture]

subjects:
  kind: spatial-lm
  per_condition: 8
  place: $place
  read_out: $read_out
  binding: $binding
  batches: $batches
  validation: $validation
  learning_rate: $rate
  shared_dropout: true
  betas: [0.9, 0.95]
  schedule: anneal
  embedding_dropout: 0
  input_dropout: 0

spatial:
  templates: logan-sadler-1996

sets:
  places: {from: cells, split: {new: 0.25, studied: rest}}

phases:
  - {name: before, task: rate, phrases: phrases}
  - {name: study, task: study, phrases: phrases, cells: places.studied, instances: $instances, until: {at_most: {epochs: $epochs}}}
  - {name: test, task: rate, phrases: phrases}

analysis:
  new: {template_fit: {title: Fit on the 12 cells never studied, cells: new}}
  studied: {template_fit: {title: Fit on the 36 studied cells, figures: 0, cells: studied}}

learned: {measure: studied.seen, at_least: 0.4}

predictions:
  - {claim: Pictures let the decoder reach new cells, measure: new, where: decoder/picture, greater_than: decoder/cell}
  - {claim: So they do the variant, measure: new, where: variant/picture, greater_than: variant/cell}

published:
  - {source: Section 5, measure: new, says: Images are left to future work. No value was published.}

departures:
  - The paper has no such experiment. The eye, the held-out cells and the variant are ours, and there is no dropout.
  - The quick size uses geometric templates, which are not human data.

sizes:
  quick: {subjects.per_condition: 4, spatial.templates: geometric}
  desk: {}
  paper: {subjects.per_condition: 32}             # the paper has no settings for this
