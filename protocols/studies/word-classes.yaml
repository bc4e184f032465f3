# Hill, Hermann, Blunsom and Clark (2017), section 4.4.
format: 1
name: word-classes
question: Are words of some classes learned before others, and does the size of a class change that?
seed: 1

factors:
  classes:
    fixed:                        # two words each. The paper names all but the second pattern and the categories.
      shape_list: [chair, suitcase]
      colour_list: [blue, brown]
      pattern_list: [diagonal-striped, chequered]
      category_list: [animal, tool]
    variable:
      shape_list: shapes
      colour_list: colours
      pattern_list: patterns
      category_list: [animal, tool, vegetation, clothing, container]

subjects:
  kind: a3c
  per_condition: 6
  resolution: 63
  kernels: [6, 4, 3]
  strides: [4, 2, 1]
  channels: [16, 32, 32]
  hidden: 128
  embedding: 32
  embed_init: 2
  core: none
  pointing: {unroll: 1, entropy_cost: 0.2, learning_rate: 0.001}

sets:
  members: {from: shapes, where: {category: $category_list}}

trials:
  shape:
    each: {word: $shape_list}
    say: "{word}"
    tags: {class: shape}
    options:
      target: {shape: $word}
      foil:   {shape: {from: $shape_list, except: $word}}
    correct: target
  colour:
    each: {word: $colour_list}
    say: "{word}"
    tags: {class: colour}
    options:
      target: {colour: $word}
      foil:   {colour: {from: $colour_list, except: $word}}
    correct: target
  pattern:
    each: {word: $pattern_list}
    say: "{word}"
    tags: {class: pattern}
    options:
      target: {pattern: $word}
      foil:   {pattern: {from: $pattern_list, except: $word}}
    correct: target
  category:
    each: {word: $category_list}
    say: "{word}"
    means: {category: $word}
    tags: {class: category}
    options:
      target: {shape: {from: shapes, where: {category: $word}}}
      foil:   {shape: {from: members, where: {category: {not: $word}}}}
    correct: target
  # These four are relations between two objects that are otherwise alike.
  larger:
    say: larger
    means: {size: greatest}
    tags: {class: size, word: larger}
    options:
      target: {size: sizes}
      foil:   {size: sizes, shape: {same_as: target}, colour: {same_as: target}}
    correct: target
  smaller:
    say: smaller
    means: {size: least}
    tags: {class: size, word: smaller}
    options:
      target: {size: sizes}
      foil:   {size: sizes, shape: {same_as: target}, colour: {same_as: target}}
    correct: target
  lighter:
    say: lighter
    means: {shade: greatest}
    tags: {class: shade, word: lighter}
    options:
      target: {shade: shades}
      foil:   {shade: shades, shape: {same_as: target}, colour: {same_as: target}}
    correct: target
  darker:
    say: darker
    means: {shade: least}
    tags: {class: shade, word: darker}
    options:
      target: {shade: shades}
      foil:   {shade: shades, shape: {same_as: target}, colour: {same_as: target}}
    correct: target

phases:
  - name: training
    task: point
    trials: &all [shape, colour, pattern, category, larger, smaller, lighter, darker]
    balance: items                # evenly over words, not over classes
    count: 300000
    record: embeddings
  - {name: test, task: point, learning: false, trials: *all, balance: types, count: 3840}

analysis:
  by-class: {learning_curve: {phase: training, by: class, title: Learning by class}}
  by-word: {learning_curve: {phase: training, by: word, title: Learning by word}}
  acquired: {age_of_acquisition: {phase: training, word: word, by: class, title: Order of acquisition}}
  final: {accuracy: {phase: test, by: class, title: Accuracy at the end}}
  size: {accuracy: {phase: test, where: {class: size}, by: target.size, title: Size words by the target's size}}
  shade: {accuracy: {phase: test, where: {class: shade}, by: target.shade, title: Shade words by the target's shade}}
  clusters: {embeddings: {phase: training, title: Word embeddings by class}}

predictions:
  - claim: With two words a class, colours are learned before shapes
    measure: acquired
    where: {classes: fixed, class: colour}
    less_than: {class: shape}
  - claim: With two words a class, categories are learned after shapes
    measure: acquired
    where: {classes: fixed, class: category}
    greater_than: {class: shape}
  - claim: With 40 shapes and 12 colours, shapes are learned before colours
    measure: acquired
    where: {classes: variable, class: shape}
    less_than: {class: colour}
  - {claim: Embeddings cluster by class, measure: clusters, where: variable, greater_than: 0}

published:
  - {measure: acquired, where: fixed, source: Figure 5, says: "blue and diagonal-striped first; categories after shapes"}
  - {measure: acquired, where: variable, source: Figure 5, says: all 40 shapes well before the 12 colours}
  - {measure: clusters, source: Figure 6, says: words cluster by class}

departures:
  - The room and its objects are wuglab's own models, and not DeepMind Lab's.
  - Agents point and do not walk.
  - The network is smaller than the paper's, sees smaller frames and has no recurrent core.
  - It learns with Adam in one process, with a larger entropy cost and larger first embeddings.
  - All subjects are analysed, and not the five fastest of 16.
  - The paper lists eleven colours of twelve; orange is the twelfth. Tomato counts as vegetation, and not as an animal.
  - The category of plants is called vegetation, as plant is also a shape.

sizes:
  quick: {subjects.per_condition: 2}
  desk: {}
  paper:
    subjects:                     # the paper's Tables 1 and 2
      kind: a3c
      per_condition: 16
      preset: paper
    world: {action_repeat: 4, time_limit: 100}
    departures:
      - The room and its objects are wuglab's own models, and not DeepMind Lab's.
      - The paper gives no time limit, hidden width or resolution in its tables; these are 100 decisions, 256 and 84 pixels.
      - Its 640 million steps are counted as decisions.
    phases.training.task: navigate
    phases.test.task: navigate
    phases.training.reward: {correct: 10, wrong: -10}
    phases.training.count:
    phases.training.until: {at_most: {steps: 640e6}}
    analysis.acquired.age_of_acquisition.fastest: 5
