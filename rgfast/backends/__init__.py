"""The runtimes that serve a model: torch, CUDA graphs and ONNX Runtime, with its export."""
