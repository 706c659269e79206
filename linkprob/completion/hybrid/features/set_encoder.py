"""The candidate's probability under a neural set model."""

from typing import Any

import torch
from torch import Tensor

from linkprob.completion.hybrid.features.base import ShortlistExtractor
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.completion.hybrid.sources import SourceData, Sources
from linkprob.completion.set_encoder import SetEncoder
from linkprob.core.features import Features
from linkprob.ops.module import State
from linkprob.ops.pair_products import compute_pair_products
from linkprob.ops.seeding import use_global_seed
from linkprob.serialization.json_tensor import decode_json, encode_json

MIN_LOG_PROBABILITY = -30.0


class SetEncoderFeatures(ShortlistExtractor):
    """The log-probability that `set_encoder` gives each candidate among the shortlist."""

    group = "set_encoder"
    structure = "higher order"

    encoded_settings: Tensor  # of the encoder, which loading needs before its state

    def __init__(self) -> None:
        super().__init__()
        self.declare("encoded_settings")

    @classmethod
    def is_applicable(cls, data: SourceData) -> bool:
        return data.set_encoder_settings is not None

    def _create_encoder(self) -> None:
        self.encoder = SetEncoder(**decode_json(self.encoded_settings), device=self.encoded_settings.device)

    def _load_from_state_dict(self, state_dict: State, prefix: str, *args: Any) -> None:  # type: ignore[override]
        if len(settings := state_dict.get(f"{prefix}encoded_settings", ())):
            self.encoded_settings = torch.as_tensor(settings, device=self.encoded_settings.device)
            self._create_encoder()
        super()._load_from_state_dict(state_dict, prefix, *args)

    def fit(self, data: SourceData, sources: Sources) -> None:
        self.encoded_settings = encode_json(data.set_encoder_settings, sources.device)
        self._create_encoder()
        with use_global_seed(self.encoder.seed, sources.device):  # a resumed fit skips earlier folds' draws
            self.encoder.fit_as_numbered(data.links)

    def forward(self, shortlist: Shortlist) -> Features:
        encoder = self.encoder.eval()
        query_vectors = encoder.encode_queries(shortlist.queries)
        query_indices = torch.arange(len(query_vectors), device=query_vectors.device)
        pairs = torch.stack(torch.broadcast_tensors(query_indices[:, None], shortlist.candidates))
        products = compute_pair_products(query_vectors, encoder.output.weight, pairs.flatten(1))
        logits = products.view(shortlist.candidates.shape) + encoder.output.bias[shortlist.candidates]
        log_probabilities = logits.masked_fill(~shortlist.is_valid, -torch.inf).log_softmax(1)
        # Padding and rows without a candidate get the minimum.
        log_probabilities = log_probabilities.nan_to_num(nan=MIN_LOG_PROBABILITY).clamp(min=MIN_LOG_PROBABILITY)
        return {"set_encoder.log_probability": log_probabilities.detach()}
