# Pretrained models against the templates of Logan and Sadler (1996). It needs wuglab[pretrained].
format: 1
name: spatial-pretrained
question: Do pretrained models apply spatial phrases where people do?
seed: 1

factors:
  input:
    coordinates:
      model: HuggingFaceTB/SmolLM2-135M-Instruct
      method: likelihood
      prompt: >-
        On a wall, x increases to the right and y increases upwards. A box is at x = 0, y = 0.
        Say where the ball is, relative to the box. The ball is at x = {x}, y = {y}.
    diagram:
      model: HuggingFaceTB/SmolLM2-135M-Instruct
      method: likelihood
      prompt: |-
        In this diagram of a wall, L is a box and T is a ball. Say where the ball is, relative to the box.
        {grid}
    picture:
      model: google/siglip-base-patch16-224
      method: similarity
      prompt: "{sentence}"

subjects:
  kind: pretrained
  per_condition: 1                # a second subject would give the same ratings
  model: $model
  method: $method
  prompt: $prompt

spatial:
  templates: logan-sadler-1996
  words:
    above: above
    below: below
    over: over
    under: under
    next to: next_to
    away from: away_from
    near to: near_to
    far from: far_from
    to the left of: left_of
    to the right of: right_of
  grammar: [single, neg]

phases:
  - {name: test, task: rate, phrases: phrases, frames: "The ball is {phrase} the box."}

analysis:
  fit: {template_fit: {title: Fit of each type of phrase, by: phrase_type}}

departures:
  - The quick size uses geometric templates, which are not human data.
  - People rated a sentence beside a picture of two letters. A model's rating is a log-probability or a cosine.
  - Each condition is one model with one prompt, so the study describes these models and tests no prediction.

sizes:
  quick:
    spatial.templates: geometric
    spatial.grammar: [single]
  desk: {}
  paper:                          # the four types of phrase of Ghanimifard and Dobnik (2017)
    spatial.grammar: [single, neg, and, or]
