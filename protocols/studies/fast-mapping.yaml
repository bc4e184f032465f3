# Hill et al. suggest that a bias speeds later word learning. At intervals during training, a copy of each
# subject is taught four new shape words briefly, and tested immediately and after a delay.
format: 1
name: fast-mapping
question: Does a vocabulary of shape words make new shape words quicker to learn, and are they retained?
seed: 1

factors:
  vocabulary:
    shapes:  {dimension: shape,  pool: things.familiar}
    colours: {dimension: colour, pool: colours}

subjects:
  kind: a3c
  per_condition: 6
  resolution: 42
  kernels: [6, 3, 3]
  strides: [3, 2, 1]
  channels: [16, 32, 32]
  hidden: 128
  embedding: 32
  core: none
  mixing: gate
  pointing: {unroll: 1, entropy_cost: 0.2, learning_rate: 0.001}

sets:
  things: {from: shapes, split: {familiar: 12, novel: rest}}
  referents: {from: things.novel, shuffle: true, first: 4, redraw: block}     # resampled for each probe
  pairs: {zip: {word: [fep, toma, zav, modi], shape: referents}}

trials:
  known-word:
    each: {w: $pool}
    say: "{w}"
    options:
      target: {<<: &any {shape: things.familiar}, $dimension: $w}
      foil:   {<<: *any, $dimension: {from: $pool, except: $w}}
    correct: target
  new-word:
    each: {p: pairs}
    say: "{p.word}"
    options:
      target: {shape: $p.shape}
      foil:   {shape: {from: referents, except: $p.shape}}
    correct: target

phases:
  - name: development
    task: point
    trials: [known-word]
    never_shows: [things.novel]
    count: 48000
    probes:
      - every: 12000
        phases:
          - {name: naming, task: point, trials: [new-word], count: 1280}
          - {name: immediate, task: point, learning: false, trials: [new-word], count: 320}
          - {name: delay, task: point, trials: [known-word], count: 1920}
          - {name: retention, task: point, learning: false, trials: [new-word], count: 320}

learned: {phase: development}

analysis:
  curve: {learning_curve: {phase: development}}
  mapped: {accuracy: {phase: immediate, by: due, title: New words just after naming}}
  retained: {accuracy: {phase: retention, by: due, title: New words after a delay}}

predictions:
  - claim: Shape words speed the learning of new shape words
    measure: mapped
    where: {vocabulary: shapes, due: 48000}
    greater_than: {vocabulary: colours}
  - {claim: Mapping improves with development, measure: mapped, where: {vocabulary: shapes, due: 48000}, greater_than: {due: 0}}
  - {claim: The new words outlast a delay, measure: retained, where: {vocabulary: shapes, due: 48000}, greater_than: 0.5}

departures:
  - Children map a word in one or two exposures. Here each new word is heard 320 times, with reward.

sizes:
  quick: {}
  desk: {subjects.per_condition: 24}
