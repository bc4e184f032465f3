# After Geirhos et al. (2019): each picture has the shape of one category and the texture of another.
# The size `paper` needs their 1,280 pictures (CC BY 4.0) in WUGLAB_DATA; docs/items.md says how to get them.
format: 1
name: cue-conflict
question: Is a picture classified by its shape or by its texture?
seed: 1

subjects:
  kind: pretrained
  per_condition: 1
  model: timm/resnet50.a1_in1k
  method: classify
  classes:                        # the ImageNet classes of each category, as Geirhos et al. assign them
    airplane: [404]
    bear: [294, 295, 296, 297]
    bicycle: [444, 671]
    bird: [8, 10, 11, 12, 13, 14, 15, 16, 18, 19, 20, 22, 23, 24, 80, 81, 82, 83, 87, 88, 89, 90, 91, 92, 93, 94, 95,
      96, 98, 99, 100, 127, 128, 129, 130, 131, 132, 133, 135, 136, 137, 138, 139, 140, 141, 142, 143, 144, 145]
    boat: [472, 554, 625, 814, 914]
    bottle: [440, 720, 737, 898, 899, 901, 907]
    car: [436, 511, 817]
    cat: [281, 282, 283, 284, 285, 286]
    chair: [423, 559, 765, 857]
    clock: [409, 530, 892]
    dog: [152, 153, 154, 155, 156, 157, 158, 159, 160, 161, 162, 163, 164, 165, 166, 167, 168, 169, 170, 171, 172,
      173, 174, 175, 176, 177, 178, 179, 180, 181, 182, 183, 184, 185, 186, 187, 188, 189, 190, 191, 193, 194, 195,
      196, 197, 198, 199, 200, 201, 202, 203, 205, 206, 207, 208, 209, 210, 211, 212, 213, 214, 215, 216, 217, 218,
      219, 220, 221, 222, 223, 224, 225, 226, 228, 229, 230, 231, 232, 233, 234, 235, 236, 237, 238, 239, 240, 241,
      243, 244, 245, 246, 247, 248, 249, 250, 252, 253, 254, 255, 256, 257, 259, 261, 262, 263, 265, 266, 267, 268]
    elephant: [385, 386]
    keyboard: [508, 878]
    knife: [499]
    oven: [766]
    truck: [555, 569, 656, 675, 717, 734, 864, 867]

sets:
  pictures:
    directory: WUGLAB_DATA/style-transfer-preprocessed-512
    pattern: "{object}/{object}{object_number:d}-{texture}{texture_number:d}.png"

trials:
  classify:
    each: {p: pictures}
    show: {picture: {shape: $p}}
    keys: [airplane, bear, bicycle, bird, boat, bottle, car, cat, chair, clock, dog, elephant, keyboard, knife, oven, truck]
    correct: $p.object
    tags: {stimulus: "{p.object}{p.object_number}-{p.texture}{p.texture_number}"}

phases:
  - {name: test, task: point, display: flat, learning: false, trials: [classify], count: 1280, scenes: shared}

display_names: {shape-bias: shape bias}

analysis:
  shape-bias: {choice_share: {title: Shape bias, toward: p.object, against: p.texture}}
  accuracy: {accuracy: {title: Choices of the shape}}
  consistency: {error_consistency: {title: Error consistency}}

predictions:
  - {claim: Choices follow texture more than shape, measure: shape-bias, less_than: 0.5}

published:
  - {measure: shape-bias, source: "Geirhos et al., ResNet-50", value: 0.221}
  - {measure: shape-bias, source: "Geirhos et al., people", value: 0.959}

departures:
  - The ResNet-50 weights are timm's, which were trained by a later recipe than the paper's.

sizes:
  paper: {}
  quick:                          # patterned objects that wuglab draws, to try the pipeline; not a replication
    subjects.model: timm/resnet18.a1_in1k
    subjects.classes:
      {bottle: [440, 720, 737, 898, 899, 901, 907], car: [436, 511, 817], chair: [423, 559, 765, 857], knife: [499],
        zebra: [340], leopard: [288], crossword: [918]}
    sets:
      coats:
        - {pattern: diagonal-striped, texture: zebra}
        - {pattern: spotted, texture: leopard}
        - {pattern: chequered, texture: crossword}
    trials.classify:
      each: {s: [bottle, car, chair, knife], coat: coats}
      say: what is this
      show: {picture: {shape: $s, pattern: $coat.pattern, size: large}}
      keys: [bottle, car, chair, knife, zebra, leopard, crossword]
      correct: $s
    phases.test.display: room
    phases.test.count: 48
    analysis.shape-bias.choice_share: {title: Shape bias, toward: s, against: coat.texture}
    published: []
    departures: ["The pictures are drawn by wuglab, and the model is ResNet-18."]
