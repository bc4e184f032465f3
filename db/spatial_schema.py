"""The tables of `study` and `rate`. A template is a JSON array over a subject's cells, null where one was left out."""

from sqlalchemy import JSON, Float, Integer, Text

from wuglab.db.schema import define_table

cell_log = define_table("cell_log", "subject cell", subject=Integer, cell=Integer, row=Integer, col=Integer)

# Each word's own template, and where it came from.
word_log = define_table("word_log", "subject word", subject=Integer, word=Text, source=Text, expected=JSON)

phrase_log = define_table(
    "phrase_log",
    "subject phrase",
    subject=Integer,
    phrase=Text,
    phrase_type=Text,
    words=JSON,
    expected=JSON,
)

# Every sentence of a `study` block, even one that has no instance.
study_log = define_table(
    "study_log",
    "subject phrase frame block",
    subject=Integer,
    phrase=Text,
    frame=Text,
    block=Integer,
    instances=Integer,
    taught=Integer,  # those that were not set aside for validation
    training=JSON,
    validation=JSON,
)

loss_log = define_table(
    "loss_log",
    "subject block epoch",
    subject=Integer,
    block=Integer,
    epoch=Integer,  # from 1
    training_loss=Float,
    validation_loss=Float,
)

rating_log = define_table(
    "rating_log",
    "subject block phrase frame",
    subject=Integer,
    block=Integer,
    phrase=Text,
    frame=Text,
    ratings=JSON,
)
