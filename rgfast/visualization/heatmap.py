"""The paper's Figure 4: equation 2's output as colours, where darker is weaker."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rgfast.visualization.highlighting import KeywordClasses, get_token_classes

if TYPE_CHECKING:
    from rgfast.inference import Alignment

# Lightness is monotonic, so the scale is readable in greyscale and with colour blindness.
_COLOUR_STOPS = np.array([(20, 24, 56), (52, 92, 150), (72, 170, 160), (250, 240, 170)])
GRADIENT = ", ".join(f"#{bytes(stop).hex()}" for stop in _COLOUR_STOPS.tolist())


@dataclass(frozen=True)
class HeatmapRow:
    token: str
    css_class: str
    weight: float  # M
    relative_weight: float  # M divided by the sentence's maximum
    colours: list[str]  # one for each of the H channels


@dataclass(frozen=True)
class Heatmap:
    rows: list[HeatmapRow]
    max_magnitude: float  # the magnitude that has the lightest colour

    @classmethod
    def from_alignment(cls, alignment: "Alignment", keyword_classes: KeywordClasses) -> "Heatmap":
        magnitudes = np.abs(alignment.output)
        max_magnitude, max_weight = (
            float(magnitudes.max(initial=0)),
            max(alignment.weights, default=0),
        )
        levels = np.linspace(0, max_magnitude or 1, len(_COLOUR_STOPS))
        channels = [np.interp(magnitudes, levels, channel) for channel in _COLOUR_STOPS.T]
        colours = np.stack(channels, -1).round().astype(np.uint8).tolist()  # [tokens, H, 3]
        tokens = alignment.pieces
        columns = zip(
            tokens,
            get_token_classes(tokens, keyword_classes),
            alignment.weights,
            colours,
            strict=True,
        )
        rows = [
            HeatmapRow(
                token,
                css_class,
                weight,
                weight / (max_weight or 1),
                [f"#{bytes(rgb).hex()}" for rgb in row],
            )
            for token, css_class, weight, row in columns
        ]
        return cls(rows, max_magnitude)
