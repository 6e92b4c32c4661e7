"""Settings, presets and the registry of replaceable parts. Imports no torch."""

from rgfast.config.presets import Config, ResolvedConfig
from rgfast.config.registry import register_generator, register_keyword_scorer
from rgfast.config.settings import GenerationSettings, ModelSettings, TrainingSettings

__all__ = [
    "Config",
    "GenerationSettings",
    "ModelSettings",
    "ResolvedConfig",
    "TrainingSettings",
    "register_generator",
    "register_keyword_scorer",
]
