# A small study to start from. `wuglab check` validates it; `wuglab preview` renders sample trials.
format: 1
name: first-words
question: Are colour words learned sooner than shape words?
seed: 1                           # all random streams derive from this

factors:                          # between subjects. Each level sets variables, used below as $name.
  words:
    colours: {dimension: colour, pool: colours}
    shapes:  {dimension: shape,  pool: shapes}

subjects:
  kind: a3c                       # or random, oracle, planted, human, my_module:MyAgent
  per_condition: 6
  preset: fast                    # or paper; any setting written beside it overrides it

sets:                             # lists of items, sampled for each subject
  taught: {from: $pool, shuffle: true, first: 6}

trials:
  naming:
    each: {w: taught}             # one item for each word; $w and {w} are the item's word
    say: "{w}"
    options:                      # an unspecified shape or colour is sampled at random
      target: {$dimension: $w}
      foil:   {$dimension: {from: taught, except: $w}}
    correct: target

phases:
  - name: training
    task: point                   # or navigate
    trials: [naming]
    until: {accuracy: 0.9, over: 500, at_most: {trials: 60000}}
  - {name: test, task: point, learning: false, trials: [naming], count: 240}

analysis:
  curve: {learning_curve: {phase: training}}
  time: {trials_to_criterion: {phase: training}}
  accuracy: {accuracy: {phase: test}}

predictions:                      # written before the run; the report gives each a verdict
  - {claim: Colour words are learned sooner, measure: time, where: colours, less_than: shapes}

sizes:                            # named overrides, for --size
  quick: {}
  desk: {subjects.per_condition: 16}
