"""The declaration of every setting: its type, default, valid range and help text."""

import math
from dataclasses import Field, dataclass, field, fields
from typing import Any

from rgfast.config.registry import GENERATORS, KEYWORD_SCORERS


def _declare(help: str, default: Any = None, low: float = 0, high: float = math.inf) -> Any:
    """A default of None comes from the preset, or else from `rgfast.config.defaults`."""
    return field(default=default, metadata={"help": help, "range": (low, high)})


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """What the network computes. An export is valid only for the values that it was made with."""

    layers: int = _declare("keep only the BERT's first layers; 0 keeps all", 0)
    k: int = _declare("pairs retrieved for each query", low=1)
    eta: float = _declare("η, the fraction of a sentence's tokens that become keywords", high=1)
    whole_words: bool = _declare("exclude punctuation, ## tokens and repeats from the keywords")
    stop_words: str = _declare("space-separated words that never become keywords", "")
    keyword_scorer: str = _declare("the registered module that scores keywords", "sake")
    invert_diffkey: bool = _declare("negate SAKE's DIFFKEY scores, so unaligned words rank first")
    alignment_width: int = _declare("H, the size of SAKE's Q, K and V", low=1)
    encoder_width: int = _declare("the hidden size of SAKE's encoder", low=1)
    encoder_feed_forward: int = _declare("the feed-forward size of SAKE's encoder", low=1)
    writer: str = _declare("stage 2: left_to_right, one_pass or another registered generator")
    max_tokens: int = _declare("P: a sentence is truncated to P - 2 tokens", low=4)
    diffkey: bool = _declare("give DIFFKEY to the BERTs", True)
    simkey: bool = _declare("give SIMKEY to the BERTs", True)
    stage1: bool = _declare("predict the keywords' positions with stage 1", True)

    @property
    def max_length(self) -> int:
        """The most tokens in a sentence, which leaves room for a start and an end token."""
        return self.max_tokens - 2


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """How the weights are initialized, trained and saved."""

    bert: str = _declare("a BERT's name on the Hugging Face hub, or its directory")
    max_words: int = _declare("drop pairs with a side of more words; 0 keeps all")
    delexicalize: bool = _declare("train on responses with placeholders for private values")
    history_dropout: float = _declare("the fraction of pairs retrieved without history", high=1)
    supervision: float = _declare("the weight of the keyword and position losses")
    dropout: float = _declare("dropout in SAKE's encoder and stage 2", high=1)
    batch_size: int = _declare("pairs in a step, over all processes", low=1)
    micro_batch_size: int = _declare("pairs in a forward pass, to save memory; 0 for all")
    epochs: int = _declare("passes over the corpus", low=1)
    learning_rate: float = _declare("AdamW's peak learning rate")
    decay: bool = _declare("warm the learning rate up, then decay it linearly to zero")
    weight_decay: float = _declare("AdamW's weight decay, applied to matrices", 0.01)
    sampled_softmax: int = _declare("tokens sampled beside the batch's own; 0 for the full softmax")
    compile: bool = _declare("compile the transformer layers for training on a GPU", True)
    export: bool = _declare("on saving, export int8 graphs for inference on a CPU", True)


@dataclass(frozen=True, kw_only=True)
class GenerationSettings:
    """Retrieval and decoding. These can change after training."""

    band: tuple[float, float] = _declare("the Jaccard scores to retrieve", (0.5, 0.9))
    fill_band: bool = _declare("also use the nearest pairs above and below the band")
    use_history: bool = _declare("retrieve by the previous turn as well as the utterance")
    min_confidence: float = _declare("abstain below this confidence; 0 never abstains", high=1)
    fallback: str = _declare("the text of a reply that abstains", "")
    max_generator_loss: float = _declare(
        "above this validation loss, prefer any retrieved response to a generated one", 3.5
    )
    restrict_words: bool = _declare("generate only words of the query or of the pool")
    seed: int = _declare("for initial weights, the order of pairs, and decoding", 0, high=2**32 - 1)
    candidates: int = _declare("replies sampled for each query by left_to_right", 12, low=1)
    retrieved_candidates: int = _declare("retrieved responses that compete with them", 4, low=1)
    pool: int = _declare("nearest responses that the candidates are compared with")
    restraint: float = _declare("the penalty on a reply's overlap with the query")
    temperature: float = _declare("the sampling temperature", 0.55, low=0.01)
    min_p_log_margin: float = _declare("mask tokens this many nats below the likeliest", 4.0)
    greedy_threshold: float = _declare("take a token above this probability", 0.8, 0.01, 1)
    pool_bias: float = _declare("the logit bias of a word that the whole pool uses", 1.5)
    repetition_penalty: float = _declare("the logit penalty on a repeated word", 1.5)
    rare_repetition_penalty: float = _declare("the further penalty, times its rarity", 4.0)
    repetition_window: int = _declare("the recent tokens that those penalties cover", 16, low=1)
    early_stop_fraction: float = _declare(
        "stop sampling once at most this fraction of the candidates is unfinished", 0.25, high=0.99
    )

    @property
    def search_band(self) -> tuple[float, float]:
        """The band to search. A filled band is simply the nearest pairs in order of score."""
        return (0.0, 1.0) if self.fill_band else self.band


SETTINGS: dict[str, Field] = {
    setting.name: setting
    for group in (ModelSettings, TrainingSettings, GenerationSettings)
    for setting in fields(group)
}


def validate_setting(name: str, value: Any) -> Any:
    """Return `value` in its canonical type, or raise an error that names the setting."""
    if name not in SETTINGS:
        raise TypeError(f"{name} is not a setting; `rgfast train --help` lists them")
    setting = SETTINGS[name]
    low, high = setting.metadata["range"]
    if name == "band":
        value = tuple(value)
        if len(value) != 2 or not 0 <= value[0] <= value[1] <= 1:
            raise ValueError(f"band must be (low, high) with 0 ≤ low ≤ high ≤ 1, got {value}")
    if name == "writer":
        GENERATORS.check_name(value)
    if name == "keyword_scorer":
        KEYWORD_SCORERS.check_name(value)
    if setting.type is int and not isinstance(value, int):
        raise ValueError(f"{name} must be an integer, got {value!r}")
    if setting.type in (int, float) and not low <= value <= high:
        limits = f"at least {low}" if high == math.inf else f"in [{low}, {high}]"
        raise ValueError(f"{name} must be {limits}, got {value}")
    return value
