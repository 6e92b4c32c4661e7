"""`Config`, a preset with the user's overrides, and the complete form that it resolves to."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from rgfast.config.settings import (
    SETTINGS,
    GenerationSettings,
    ModelSettings,
    TrainingSettings,
    validate_setting,
)

PRESETS: dict[str, dict[str, Any]] = {
    "default": {
        "k": 4,
        "fill_band": True,
        "whole_words": True,
        "max_words": 0,
        "dropout": 0.1,
        "eta": 0.2,
        "alignment_width": 32,
        "writer": "left_to_right",
        "supervision": 1.0,
        "decay": True,
        "pool": 96,
        "use_history": True,
        "min_confidence": 0.5,
    },
    "paper": {
        "k": 2,
        "fill_band": False,
        "whole_words": False,
        "max_tokens": 64,
        "max_words": 50,
        "eta": 0.2,
        "alignment_width": 5,
        "encoder_width": 512,
        "encoder_feed_forward": 1024,
        "writer": "one_pass",
        "supervision": 0.0,
        "dropout": 0.3,
        "batch_size": 512,
        "epochs": 30,
        "sampled_softmax": 0,
        "decay": False,
        "pool": 0,
        "use_history": False,
        "min_confidence": 0.0,
        "delexicalize": False,
    },
}


@dataclass(frozen=True, init=False, repr=False)
class Config(ModelSettings, TrainingSettings, GenerationSettings):
    """A preset, and any settings that override it.

    A setting that depends on the device, the BERT or the corpus is None until `Model` or `train`
    resolves the config.
    """

    preset: str
    overrides: Mapping[str, Any] = field(init=False, compare=False)

    def __init__(self, preset: str = "default", **settings: Any) -> None:
        if preset not in PRESETS:
            raise ValueError(f"preset must be one of {', '.join(PRESETS)}, got {preset!r}")
        overrides = {
            name: validate_setting(name, value)
            for name, value in settings.items()
            if value is not None
        }
        vars(self).update(PRESETS[preset] | overrides, preset=preset, overrides=overrides)

    def __repr__(self) -> str:
        return f"Config({', '.join(f'{k}={v!r}' for k, v in self.to_dict().items())})"

    def to_dict(self) -> dict[str, Any]:
        """Return the preset's name and every setting that has a value."""
        values = {name: getattr(self, name) for name in ("preset", *SETTINGS)}
        return {name: value for name, value in values.items() if value is not None}

    def with_settings(self, **settings: Any) -> "Config":
        """Return an unresolved config with more overrides. A new preset replaces the old whole."""
        return Config(**{"preset": self.preset, **self.overrides, **settings})


@dataclass(frozen=True, init=False, repr=False)
class ResolvedConfig(Config):
    """A config in which every setting has a value, with its BERT's architecture and tokenizer."""

    architecture: Mapping[str, Any] = field(hash=False)
    tokenizer_json: str = field(compare=False)

    def __init__(
        self,
        *,
        architecture: Mapping[str, Any],
        tokenizer_json: str,
        overrides: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        """`overrides` defaults to the `settings` that differ from the preset's."""
        super().__init__(**settings)
        if missing := [name for name in SETTINGS if getattr(self, name) is None]:
            raise ValueError(f"settings have no value: {', '.join(missing)}")
        if self.max_tokens > (limit := architecture["max_position_embeddings"]):
            raise ValueError(
                f"max_tokens must be at most the BERT's {limit} positions, got {self.max_tokens}"
            )
        if overrides is None:
            preset = PRESETS[self.preset]
            overrides = {k: v for k, v in self.overrides.items() if v != preset.get(k)}
        vars(self).update(
            architecture=architecture, tokenizer_json=tokenizer_json, overrides=overrides
        )

    def get_model_settings(self) -> dict[str, Any]:
        return {setting.name: getattr(self, setting.name) for setting in fields(ModelSettings)}
