"""No encoder to speak of, so that the head is a linear probe of the word vectors."""

from torch import Tensor

from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import Encoder, EncoderConfig, lookup
from treeprobe.models.encoders.focus import focus_or_mean


class LinearEncoder(Encoder):
    """The focus word's vector, or else the mean of the words' vectors: a linear probe."""

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        self.output_size = config.input_size

    def node_states(self, batch: Batch) -> Tensor:
        return lookup(batch.vectors, batch.tokens)

    def forward(self, batch: Batch) -> Tensor:
        return focus_or_mean(batch, batch.vectors, batch.tokens)
