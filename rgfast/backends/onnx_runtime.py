"""The only module that imports ONNX Runtime.

Its official builds keep an identifier on disk and report usage to Microsoft, unless this variable
is set before they load.
"""

import os
from typing import Any

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

__all__ = ["onnxruntime", "quantize_dynamic"]


def quantize_dynamic(*arguments: Any, **options: Any) -> None:
    """Call ONNX Runtime's quantizer, whose module is imported lazily because it loads torch."""
    from onnxruntime import quantization

    quantization.quantize_dynamic(*arguments, **options)
