"""The tables of what a subject reports beside its responses: scores, generated text and the identity of its model."""

from sqlalchemy import Float, Integer, Text

from wuglab.db.schema import define_table

# The values of `Subject.describe_model`, such as `revision`.
model_log = define_table("model_log", "subject name", subject=Integer, name=Text, value=Text)

# One row for each key or option of a response.
score_log = define_table(
    "score_log",
    "subject block serial step rank",
    subject=Integer,
    block=Integer,
    serial=Integer,  # as in `trial_log`
    step=Integer,  # the number of earlier observations in the trial
    rank=Integer,
    key=Text,  # NULL for an option
    position=Integer,  # NULL for a key
    label=Text,  # the text that stood for it in the prompt
    list_position=Integer,  # its index in the prompt's list of choices
    score=Float,
    chosen=Integer,
)

reply_log = define_table(
    "reply_log",
    "subject block serial step",
    subject=Integer,
    block=Integer,
    serial=Integer,
    step=Integer,
    reply=Text,
    unparsable=Integer,
)

rating_reply_log = define_table(
    "rating_reply_log",
    "subject block phrase frame cell",
    subject=Integer,
    block=Integer,
    phrase=Text,
    frame=Text,
    cell=Integer,
    reply=Text,
    unparsable=Integer,
)
