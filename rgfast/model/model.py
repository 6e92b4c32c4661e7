"""The whole network: SAKE, then stage 1, then stage 2."""

import copy
import inspect
import os
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from rgfast.config import Config
from rgfast.config.registry import GENERATORS, KEYWORD_SCORERS
from rgfast.model.batches import RetrievalBatch, TokenBatch
from rgfast.model.bert import Bert, MaskedLMHead
from rgfast.model.generator import GeneratorInputs, ResponseGenerator
from rgfast.model.keywords import (
    append_forced_keywords,
    build_keyword_vocabulary_mask,
    mark_first_occurrences,
)
from rgfast.model.losses import compute_keyword_loss, compute_position_loss
from rgfast.model.position_predictor import PositionPredictor
from rgfast.model.pretrained import create_random_bert, load_pretrained_bert, resolve_config
from rgfast.tokenization.wordpiece import WordPieceTokenizer
from rgfast.utils.devices import copy_to_device
from rgfast.utils.records import KeywordPrediction, PrefillInputs


@dataclass
class Losses:
    """Each loss is a sum over the batch divided by `tokens`."""

    loss: Tensor  # what to minimize: the response loss plus the keyword and position losses
    response_loss: Tensor
    tokens: int  # the number of response tokens, plus one end token for each response


class KeywordExtraction(NamedTuple):
    generator_inputs: GeneratorInputs
    weights: Tensor  # M [B, 2, T]
    candidate_mask: Tensor  # [B, 2, T]: the tokens that M ranges over


class Model(nn.Module):
    """`sake` scores keywords, `position_predictor` is stage 1, and `generator` is stage 2."""

    def __init__(self, config: Config | None = None, *, load_pretrained: bool = True) -> None:
        """With `load_pretrained` off, BERT's weights start at random."""
        super().__init__()
        self.config = config = resolve_config(config or Config())
        self.valid_loss: float | None = None  # measured by `train`, and reset by further training
        self.tokenizer = WordPieceTokenizer(config.tokenizer_json)
        self.keyword_vocabulary_mask = build_keyword_vocabulary_mask(config, self.tokenizer)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
            if load_pretrained:
                source = load_pretrained_bert(config.bert, config.layers)
            else:
                source = create_random_bert(config.architecture)
            bert = Bert(source, config.compile)
            self.sake = self._create_keyword_scorer()
            self.position_predictor = PositionPredictor(copy.deepcopy(bert), config.max_tokens)
            self.generator: ResponseGenerator = GENERATORS.get_module_class(config.writer)(
                config, self.tokenizer, bert, MaskedLMHead(source)
            )
        self.sake.requires_grad_(config.diffkey or config.simkey)
        self.position_predictor.w1.requires_grad_(config.stage1)
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = config.dropout
        self.train()

    def _create_keyword_scorer(self) -> Any:
        scorer_class = KEYWORD_SCORERS.get_module_class(self.config.keyword_scorer)
        available = {
            "config": self.config,
            "embedding_size": self.config.architecture["hidden_size"],
            "tokenizer": self.tokenizer,
        }
        declared = inspect.signature(scorer_class).parameters
        return scorer_class(**{name: available[name] for name in available if name in declared})

    @property
    def device(self) -> torch.device:
        return next(self.generator.parameters()).device

    def forward(
        self, context_ids: Tensor, response_ids: Tensor, inverse_frequency: Tensor
    ) -> Losses:
        """Compute the losses of a batch from `PairDataset.collate`.

        `context_ids` is [B, 1 + 2K, T], `response_ids` [B, T'] and `inverse_frequency` [V]. They
        may be on any device. The CPU is fastest, since the step then never synchronizes a GPU.
        """
        if self.training:
            self.valid_loss = None
        context = RetrievalBatch.from_padded_ids(context_ids, self.device)
        response = TokenBatch.from_padded_ids(response_ids, self.device)
        inputs, weights, candidate_mask = self.extract_keywords(context, for_inference=False)
        token_count = int(response.cpu_mask.sum()) + len(response_ids)
        loss = response_loss = self.generator(inputs, response, inverse_frequency) / token_count
        if self.config.supervision:
            token_weights = copy_to_device(inverse_frequency, self.device)
            total = compute_keyword_loss(weights, candidate_mask, context, response, token_weights)
            if inputs.positions is not None:
                total = total + compute_position_loss(inputs.keywords, inputs.positions, response)
            loss = loss + self.config.supervision * total / token_count
        return Losses(loss, response_loss, token_count)

    def extract_keywords(
        self,
        context: RetrievalBatch,
        for_inference: bool,
        banned_mask: Tensor | None = None,
        forced: TokenBatch | None = None,
    ) -> KeywordExtraction:
        """Equations 1 to 3: score and select the keywords, and predict their positions."""
        config, sources = self.config, context.keyword_sources
        cpu_mask = sources.cpu_mask & self.keyword_vocabulary_mask[sources.cpu_ids]
        cpu_mask = cpu_mask & torch.tensor([config.diffkey, config.simkey])[:, None]
        if config.whole_words:
            cpu_mask = cpu_mask & mark_first_occurrences(sources.cpu_ids)
        if banned_mask is not None:
            cpu_mask = cpu_mask & ~banned_mask
        mask = copy_to_device(cpu_mask, self.device)

        weights = mask.float()
        if config.diffkey or config.simkey:
            weights = self.sake(context, mask, self.position_predictor.bert.word_embeddings)
        keywords = self.generator.select_keywords(context, weights, cpu_mask, for_inference)
        if forced is not None:
            keywords = append_forced_keywords(keywords, forced)
        positions = None
        if config.stage1:
            position_table = self.generator.bert.position_embeddings.weight
            positions = self.position_predictor(keywords, position_table)
        return KeywordExtraction(GeneratorInputs(context, keywords, positions), weights, mask)

    def prefill(self, inputs: PrefillInputs[Tensor]) -> tuple[KeywordPrediction[Tensor], Any]:
        """Run everything before the first decode step. Returns the keywords and the state."""
        context = RetrievalBatch.from_padded_ids(inputs.context_ids, self.device)
        forced = TokenBatch.from_padded_ids(inputs.forced_ids, self.device)
        extraction = self.extract_keywords(context, True, inputs.banned_mask, forced)
        generator_inputs = extraction.generator_inputs
        keywords, positions = generator_inputs.keywords, generator_inputs.positions
        if positions is None:
            shape = -1, -1, self.config.max_tokens
            position_log_probs = keywords.scales[..., None].expand(shape) - torch.inf
        else:
            position_log_probs = positions.logits.log_softmax(-1)
        prediction = KeywordPrediction(
            keywords.ids,
            keywords.token_type_ids,
            keywords.source_positions,
            keywords.mask,
            position_log_probs,
        )
        return prediction, self.generator.prefill(generator_inputs)

    @torch.inference_mode()
    def compute_alignment(self, context_ids: Any) -> tuple[Tensor, Tensor]:
        """Return M [B, 2, T] and Y [B, 2, T, H], for the query and the first retrieved response.

        H is 0 for a keyword scorer that computes no alignment.
        """
        context = RetrievalBatch.from_padded_ids(torch.as_tensor(context_ids), self.device)
        weights = self.extract_keywords(context, for_inference=True).weights
        if not hasattr(self.sake, "compute_alignment"):
            return weights, weights.new_zeros(*weights.shape, 0)
        word_embeddings = self.position_predictor.bert.word_embeddings
        return weights, self.sake.compute_alignment(context, word_embeddings)

    def save_pretrained(self, path: str | os.PathLike[str], *, index: Any) -> None:
        """Write a self-contained model directory, replacing any model there atomically."""
        from rgfast.backends.saving import save_pretrained

        save_pretrained(self, path, index)

    @classmethod
    def from_pretrained(cls, path: str | os.PathLike[str], **settings: Any) -> Self:
        """Load on the CPU, in evaluation mode. `settings` replace those of the saved config."""
        from rgfast.checkpoint.weights import load_pretrained

        return load_pretrained(cls, path, settings)
