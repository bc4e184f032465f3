"""The protocol settings of a `spatial-lm` subject. The defaults are the paper's, except for `end_tag`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from wuglab.subjects.device_settings import DeviceSettings

UnitFraction = Annotated[float, Field(ge=0, lt=1)]


class SpatialSettings(DeviceSettings):
    hidden: int = Field(15, ge=1, le=1024)
    """Units in the LSTM."""
    embedding: int = Field(15, ge=1, le=1024)
    """The size of a word embedding."""
    embedding_dropout: UnitFraction = 0.3
    """The dropout rate of word embeddings."""
    input_dropout: UnitFraction = 0.1
    """The dropout rate of the LSTM's word and location inputs, with one mask per sentence."""
    shared_dropout: bool = False
    """Use the same dropout masks for a batch's sentences about one cell, so that common prefixes are computed once."""
    batch_size: int = Field(8, ge=1)
    """Instances per update."""
    batches: int | None = Field(None, ge=1)
    """Updates per epoch, whatever the number of instances. Overrides `batch_size`."""
    learning_rate: float = Field(1e-3, gt=0, le=1)
    """Adam's learning rate."""
    betas: tuple[UnitFraction, UnitFraction] = (0.9, 0.999)
    """Adam's decay rates for the mean gradient and the mean squared gradient."""
    schedule: Literal["constant", "anneal"] = "constant"
    """`anneal` lowers the learning rate linearly to zero over the second half of the phase's epochs."""
    validation: UnitFraction = 0.1
    """The fraction of instances that is held out to measure the validation loss."""
    end_tag: bool = True
    """Whether a rating includes the probability of the end tag. Without it, "above" also counts "above and ..."."""
    place: Literal["cell", "picture"] = "cell"
    """The location input: a one-hot cell, or an image of target and landmark with a convolutional encoder."""
    resolution: int = Field(32, ge=16, le=128)
    """With `place: picture`, the height and width of the image in pixels."""
    binding: Literal["concatenate", "multiply"] = "concatenate"
    """What is appended to each word embedding: the location vector, or its dot product with that word's weights."""
    read_out: Literal["words", "count"] = "words"
    """The output: the probability of each next word, or the whole sentence's number of instances at the location."""

    def estimate_step_seconds(self, learning: bool) -> float:
        """A step is 100 instances or ratings. An update costs about a millisecond, however small its batch."""
        update_count = 0 if self.batches or not learning else 100 / self.batch_size
        forward_seconds = 8e-4 if learning and not self.shared_dropout else 2e-4
        return forward_seconds * max(1, self.hidden / 24) + 1e-3 * update_count

    @model_validator(mode="after")
    def _validate_count_read_out(self) -> Self:
        if self.read_out == "count" and not (self.batches == 1 and self.shared_dropout):
            raise ValueError(
                "read_out: count trains on zero counts too, in one batch; set batches: 1 and shared_dropout: true"
            )
        return self
