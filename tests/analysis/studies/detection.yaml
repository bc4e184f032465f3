# An observer reads the frame's grey level, adds Gaussian noise with SD 10, and says yes above 112.
name: detection
subjects: {kind: "observer:NoisyObserver", per_condition: 3}
sets:
  patches: {directory: patches, pattern: "{answer}-{grey:d}.png"}
  extremes: {from: patches, where: {grey: [100, 120]}}
trials:
  detection: &detection
    each: {p: extremes}
    show: {patch: {shape: $p}}
    keys: [yes, no]
    correct: $p.answer
  levels: {<<: *detection, each: {p: patches}}
  n-back:
    show: {patch: {shape: patches}}
    keys: [match, other]
    sequence: {length: 8, back: 2, targets: 0.3, lures: 0.4}
  rating:
    each: {p: patches}
    steps:
      - {show: {patch: {shape: $p}}, scale: [1, 2]}
      - {scale: [6, 7]}
phases:
  - {name: rating, task: point, display: flat, learning: false, trials: [rating], count: 50}
  - name: levels
    task: point
    display: flat
    trials: [levels]
    count: 2400
    probes: [{name: probe, trials: [detection], count: 40, every: 1000}]
  - {name: n-back, task: point, display: flat, learning: false, trials: [n-back], count: 60}
  - {name: detection, task: point, display: flat, learning: false, trials: [detection], count: 2000}
analysis:
  rating: {rating: {phase: rating, step: 0, by: p.answer}}
  detection: {signal_detection: {signal: yes}}
  n-back: {signal_detection: {phase: n-back, signal: match}}
  curve: {psychometric: {phase: levels, over: p.grey, response: yes}}
