"""Loads a pretrained BERT, and resolves a `Config` against it."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from transformers.models.bert.modeling_bert import BertForMaskedLM

from rgfast.config import Config, ResolvedConfig, defaults
from rgfast.config.registry import GENERATORS
from rgfast.corpus import Pair
from rgfast.corpus.language import is_chinese
from rgfast.tokenization.wordpiece import WordPieceTokenizer
from rgfast.utils.devices import resolve_device

# The fields of a BertConfig that determine its shapes and arithmetic.
_ARCHITECTURE_FIELDS = (
    "vocab_size",
    "hidden_size",
    "num_hidden_layers",
    "num_attention_heads",
    "intermediate_size",
    "hidden_act",
    "max_position_embeddings",
    "type_vocab_size",
    "layer_norm_eps",
)
_LENGTH_SAMPLE_SIZE, _LENGTH_QUANTILE = 10_000, 0.95


def resolve_config(
    config: Config, device: torch.device | None = None, pairs: Sequence[Pair] = ()
) -> ResolvedConfig:
    """Give every setting a value, for training on `device` with the training set `pairs`."""
    if isinstance(config, ResolvedConfig):
        return config
    settings = defaults.resolve_device_defaults((device or resolve_device(None)).type == "cuda")
    settings |= defaults.resolve_language_defaults(is_chinese(pairs)) | config.to_dict()
    architecture = load_architecture(settings["bert"], config.layers)
    tokenizer_json = load_tokenizer_json(settings["bert"])
    batch_size = settings["batch_size"]
    derived = {
        "invert_diffkey": GENERATORS.get_module_class(config.writer).invert_diffkey,
        "max_tokens": defaults.resolve_max_tokens(_measure_response_length(tokenizer_json, pairs)),
        "epochs": defaults.resolve_epoch_count(len(pairs), batch_size) if pairs else 1,
        "learning_rate": defaults.resolve_learning_rate(
            architecture["hidden_size"], architecture["num_hidden_layers"], batch_size
        ),
    }
    return ResolvedConfig(
        architecture=architecture,
        tokenizer_json=tokenizer_json,
        overrides=config.overrides,
        **(defaults.TEMPLATE_DEFAULTS | derived | settings),
    )


def load_architecture(name: str, layer_count: int) -> dict[str, Any]:
    """Return the sizes of the BERT `name`, cut to its first `layer_count` layers unless 0."""
    config = _load_bert_config(name, layer_count)
    return {field: getattr(config, field) for field in _ARCHITECTURE_FIELDS}


def load_pretrained_bert(name: str, layer_count: int) -> BertForMaskedLM:
    config = _load_bert_config(name, layer_count)
    with _translate_hub_errors(name):
        return BertForMaskedLM.from_pretrained(name, config=config, dtype=torch.float32)


def create_random_bert(architecture: Mapping[str, Any]) -> BertForMaskedLM:
    return BertForMaskedLM(transformers.BertConfig(**architecture))


def load_tokenizer_json(name: str) -> str:
    with _translate_hub_errors(name):
        tokenizer = transformers.BertTokenizer.from_pretrained(name).backend_tokenizer
    if tokenizer.token_to_id("A") is None:  # bert-base-chinese has no capitals, yet keeps case
        tokenizer.normalizer.lowercase = True
    return tokenizer.to_str()


def _load_bert_config(name: str, layer_count: int) -> Any:
    with _translate_hub_errors(name):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    if config.model_type != "bert":
        raise ValueError(f"{name} is a {config.model_type} model: choose a BERT")
    if layer_count > config.num_hidden_layers:
        raise ValueError(f"{name} has only {config.num_hidden_layers} layers, not {layer_count}")
    config.num_hidden_layers = layer_count or config.num_hidden_layers
    return config


def _measure_response_length(tokenizer_json: str, pairs: Sequence[Pair]) -> int:
    """Return the 95th percentile of the responses' token counts, or 0 with no pairs."""
    if not pairs:
        return 0
    sample = [pair.response for pair in pairs[:: 1 + len(pairs) // _LENGTH_SAMPLE_SIZE]]
    lengths = list(map(len, WordPieceTokenizer(tokenizer_json).encode(sample)))
    return math.ceil(np.quantile(lengths, _LENGTH_QUANTILE))


@contextlib.contextmanager
def _translate_hub_errors(name: str) -> Iterator[None]:
    """Also suppresses transformers' report of the weights left out on purpose, like the pooler."""
    logging = transformers.utils.logging
    verbosity, had_progress_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except OSError as error:
        raise OSError(
            f"cannot load the BERT {name}: check its name and the connection to huggingface.co, "
            f"or give its directory ({str(error).splitlines()[0]})"
        ) from error
    except ValueError as error:  # its own message may advise running the checkpoint's code
        raise ValueError(
            f"{name} is not a standard model of transformers: choose a BERT"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bar:
            logging.enable_progress_bar()
