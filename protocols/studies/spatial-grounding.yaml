# Ghanimifard and Dobnik (2017), Experiment 3.
format: 1
name: spatial-grounding
question: Does a model's grasp of where phrases apply go on growing after its loss has nearly stopped falling?
seed: 1

subjects:
  kind: spatial-lm
  per_condition: 8
  end_tag: false                  # a rating omits the end-of-sentence token, as in the authors' code
  batches: 16
  shared_dropout: true
  learning_rate: 0.01

spatial:
  templates: logan-sadler-1996
  grammar: [single, neg, and]     # 110 phrases

sets:
  every:
    from: phrases
    split: {held: 0.2, seen: rest}
    within: type
    together: none                # "b and a" can be trained when "a and b" is held out, as in the paper
    counterbalance: random

phases:
  - name: study
    task: study
    phrases: every.seen
    instances: {floor: 5}
    until: {at_most: {epochs: 64}}
    probes: [{name: probe, phrases: phrases, every: 2}]

analysis:
  fit: {template_fit: {title: Fit over training, phase: probe}}

learned: {measure: fit.seen, at_least: 0.4}

predictions:
  - {claim: Training grounds the phrases, measure: fit, where: {trained: 64}, greater_than: {trained: 0}}
  - {claim: Grounding still grows in the second half of training, measure: fit, where: {trained: 64}, greater_than: {trained: 32}}

published:
  - source: Figure 7
    measure: fit
    says: Mean ρ keeps rising after the training and validation losses have nearly levelled off.

departures:
  - The quick size uses geometric templates, which are not human data, so its values do not compare with the published ones.
  - >-
    Except at the paper size, training takes larger batches at a higher learning rate, and a batch's sentences about
    one cell share their dropout masks.
  - >-
    The paper does not say which phrases make up the omitted 20%, or how this experiment was trained. Here 20% of each
    type are omitted, and the paper size trains as Experiment 1 did.
  - As in the paper, "b and a" may be studied when "a and b" is held out.

sizes:
  quick: {subjects.per_condition: 4, spatial.templates: geometric}
  desk: {}
  paper:
    subjects: {kind: spatial-lm, per_condition: 8, end_tag: false}
