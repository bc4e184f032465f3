"""The tables of a study's log. They are compact; users query the views in views.sql."""

from sqlalchemy import JSON, Column, Float, Integer, LargeBinary, MetaData, Table, Text
from sqlalchemy.types import TypeEngine

metadata = MetaData()


def define_table(name: str, key: str, /, **columns: type[TypeEngine]) -> Table:
    """Define a table stored in the order of `key`, the space-separated names of its primary key."""
    return Table(
        name,
        metadata,
        *(
            Column(column, column_type, primary_key=column in key.split(), autoincrement=False)
            for column, column_type in columns.items()
        ),
        sqlite_with_rowid=False,
    )


# Keys: protocol (after sizes and overrides), source (as typed), folder, files (checksums), size, versions, created,
# extensions (each time that subjects were added), plugins (the distribution and version of each task, subject and
# measure) and trial_tasks (the tasks that write to trial_log).
study = define_table("study", "key", key=Text, value=JSON)

# `levels` maps each factor to its level; `design` is protocols.Condition, with variables filled in.
conditions = define_table("conditions", "condition", condition=Text, rank=Integer, levels=JSON, design=JSON)

# Shapes, colours, patterns and relations are stored by code.
labels = define_table("labels", "attribute code", attribute=Text, code=Integer, label=Text, category=Text)

subject_log = define_table(
    "subject_log",
    "subject",
    subject=Integer,
    condition=Text,
    replicate=Integer,  # from 0; one replicate has the same sets and drawn settings in every condition
    kind=Text,
    seed=Integer,
    settings=JSON,
    status=Text,  # waiting, running, complete, failed or, in a browser, abandoned
    reason=Text,  # why it failed
    segments=Integer,  # how many have been ingested
)

# One row for each segment that the writer has committed. Segments committed in format 1 have none.
segment_log = define_table(
    "segment_log",
    "subject segment",
    subject=Integer,
    segment=Integer,  # from 1
    checksum=Text,  # SHA-256 of the previous segment's checksum and this segment's rows, without timings
    save_every=Integer,  # the step count that ended the segment
    versions=JSON,  # of Python and the libraries in the worker process
    code=JSON,  # SHA-256 of each of the user's source files that the subject had imported
)

# The items of each of a subject's sets. A part of a split is named `set.part`.
assignments = define_table(
    "assignments",
    "subject set_name draw rank",
    subject=Integer,
    set_name=Text,
    draw=Integer,  # 0, or the first block with a set that was redrawn or depends on a phase's variables
    rank=Integer,
    item=Text,
    fields=JSON,
)

# One pass of one subject through a phase or a probe.
block_log = define_table(
    "block_log",
    "subject block",
    subject=Integer,
    block=Integer,
    phase=Text,
    task=Text,
    learning=Integer,
    probe=Integer,  # 1 where a disposable copy of the subject took it
    due=Integer,  # the probe's scheduled time on its clock: 0, every, 2 * every, ...
    tags=JSON,  # the phase's variables, and `repeat`
    trained_before=Integer,  # the subject's lifetime count of learning trials (epochs, in `study`)
    trials=Integer,
    steps=Integer,
    outcome=Text,  # NULL while it runs; then count, criterion, or cap (censored)
    criterion_at=Integer,  # trials into the block at which the criterion was met
    action_repeat=Integer,
    seconds=Float,
)

# What a block's `never_shows` forbids: an object with all the attributes that are not NULL, or an instruction.
withheld = define_table(
    "withheld",
    "subject block rank",
    subject=Integer,
    block=Integer,
    rank=Integer,
    shape=Text,
    colour=Text,
    pattern=Text,
    instruction=Text,
)

# One cell of a trial type's `each`: what all trials of one word have in common.
items = define_table(
    "items",
    "subject item",
    subject=Integer,
    item=Integer,
    trial_type=Text,
    instruction=Text,
    tags=JSON,  # declared tags, and each binding under its own name
    meaning=JSON,  # `means`, with bindings filled in
    names=JSON,  # the options, then the other objects, then the main step's labels
    options=Integer,  # how many of `names` are options, or else labels
    answer=Integer,  # index in `names`; -1 where there is no right answer
)

trial_log = define_table(
    "trial_log",
    "subject trial",
    subject=Integer,
    trial=Integer,  # from 1, in order of finishing
    block=Integer,
    serial=Integer,  # from 0, in the order in which the block's trials were started
    item=Integer,
    trained=Integer,
    choice=Integer,  # index in the item's `names`; -1 on a time-out
    side=Integer,  # the chosen option's position; -1 on a time-out
    correct=Integer,  # -1 where there is no right answer
    reward=Integer,  # thousandths
    steps=Integer,
    moves=Text,  # a digit a decision
    milliseconds=Integer,  # people's reaction time; -1 for machines
    x=Integer,  # the start, in centimetres and degrees
    heading=Integer,
    room=Integer,  # half the room's width
)

# The steps of an item. An item of one display with options and no exemplar has no rows.
item_steps = define_table(
    "item_steps",
    "subject item step",
    subject=Integer,
    item=Integer,
    step=Integer,  # from 0, as written
    instruction=Text,
    response=Text,  # options, keys, scale or none
    choices=JSON,  # the names of the options, or the labels
    answer=Integer,  # index in `choices`; -1 where there is none, and in a sequence
    objects=JSON,  # the ranks of the visible objects
    exemplars=JSON,  # those of them that are in `show`
    duration=Integer,  # observations of a passive step; 0 where it was left out
    seconds=Float,
    is_main=Integer,  # 1 for the step whose response is also in trial_log
)

# Each response of a trial whose item has rows in item_steps.
response_log = define_table(
    "response_log",
    "subject trial step",
    subject=Integer,
    trial=Integer,
    step=Integer,
    choice=Integer,  # index in the step's `choices`; -1 on a time-out
    answer=Integer,  # likewise; -1 where there is no right answer
    role=Integer,  # in a sequence: 1 target, 2 other, 3 lure; else 0
    reward=Integer,  # thousandths
    milliseconds=Integer,  # -1 for machines
)

# The version of the room (`stimuli.room.scene.RENDERING_VERSION`) from `first_trial` until the next row.
# Trials before a subject's first row were logged in format 1, and have version 1.
rendering_log = define_table(
    "rendering_log", "subject first_trial", subject=Integer, first_trial=Integer, version=Integer
)

object_log = define_table(
    "object_log",
    "subject trial rank",
    subject=Integer,
    trial=Integer,
    rank=Integer,  # index in the item's `names`
    position=Integer,  # from 0 at the left; -1 for scenery
    shape=Integer,
    colour=Integer,
    pattern=Integer,
    relation=Integer,
    size=Integer,  # size, shade, morph and hue are in hundredths
    shade=Integer,
    morph=Integer,
    hue=Integer,
    rgb=Integer,  # 0xRRGGBB as drawn, noise included; this and `colour` are -1 for a picture card
    x=Integer,
    y=Integer,
    z=Integer,
    angle=Integer,
    spin=Integer,
)

# Vectors read from a subject at the end of a block. `embeddings`: label is a word and part a dimension.
# `attention`: label is an instruction and part a layer, from 0; value is the layer's mean fraction of the attention.
# `locations`: label is empty; value is how many locations that layer has.
recording_log = define_table(
    "recording_log",
    "subject block name label part",
    subject=Integer,
    block=Integer,
    name=Text,
    label=Text,
    part=Integer,
    value=Float,
)

# Each response of a participant in a browser. A walk or a trial with steps has several.
input_log = define_table(
    "input_log",
    "subject response",
    subject=Integer,
    response=Integer,  # from 1
    trial=Integer,
    milliseconds=Integer,  # from the painted frame
    device=Text,  # keyboard, mouse or touch
    focus_losses=Integer,
    resumed=Integer,  # 1 after a reload, when the participant may have seen the frame before
)

# Sample frames as PNG, so that a report needs no renderer.
frames = define_table(
    "frames", "rank", rank=Integer, condition=Text, phase=Text, trial_type=Text, instruction=Text, png=LargeBinary
)
