# Hill, Hermann, Blunsom and Clark (2017), section 4.4: layerwise attention.
format: 1
name: attention
question: Do colour words draw on lower layers of the eye than shape words do?
seed: 1

factors:
  words:
    colours: {dimension: colour}
    shapes:  {dimension: shape}

subjects:
  kind: a3c
  per_condition: 8
  mixing: attention
  resolution: 42
  channels: [16, 32, 32]
  hidden: 128
  embedding: 32
  embed_init: 2
  core: none
  pointing: {unroll: 1, entropy_cost: 0.2, learning_rate: 0.001}

sets:
  taught: {from: $words, shuffle: true, first: 12}

trials:
  word:
    each: {w: taught}
    say: "{w}"
    options:
      target: {$dimension: $w}
      foil:   {$dimension: {from: taught, except: $w}}
    correct: target

phases:
  - {name: training, task: point, trials: [word], until: {accuracy: 0.95, over: 1000, at_most: {trials: 200000}}}
  - {name: test, task: point, learning: false, trials: [word], count: 960, record: attention}

analysis:
  curve: {learning_curve: {phase: training}}
  fresh: {accuracy: {phase: test, title: Accuracy on fresh trials}}
  layers: {attention: {phase: test, title: Attention on each layer}}

predictions:
  # Depth weights each layer by its attention per location, which corrects for the layers' sizes.
  - {claim: Shape words attend to higher layers than colour words, measure: layers.depth, where: shapes, greater_than: colours}

published:
  - {measure: layers, where: colours, source: Figure 6, says: relies on the first and second layers}
  - {measure: layers, where: shapes, source: Figure 6, says: relies on the second and top layers}

departures:
  - The room and its objects are wuglab's own models, and not DeepMind Lab's.
  - Agents point and do not walk.
  - The network is smaller than the paper's, sees smaller frames and has no recurrent core.
  - It learns with Adam in one process, with a larger entropy cost and larger first embeddings.
  - All subjects are analysed, and not the five fastest of 16.
  - The paper does not give the pooling after attention. Each layer is averaged to the top layer's grid.
  - The paper does not say how many words its agents knew. Each learns twelve.

sizes:
  quick: {subjects.per_condition: 2}
  desk: {}
  paper:
    subjects:                     # the paper's Tables 1 and 2
      kind: a3c
      per_condition: 16
      mixing: attention
      preset: paper
    world: {action_repeat: 4, time_limit: 100}
    departures:
      - The room and its objects are wuglab's own models, and not DeepMind Lab's.
      - The paper gives no time limit, hidden width or resolution in its tables; these are 100 decisions, 256 and 84 pixels.
      - Its 640 million steps are counted as decisions.
    phases.training.task: navigate
    phases.test.task: navigate
    phases.training.reward: {correct: 10, wrong: -10}
    phases.training.until: {at_most: {steps: 640e6}}
    analysis.layers.attention.fastest: 5
