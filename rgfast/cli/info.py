"""`rgfast info`: what was built, and which backend will run."""

import argparse
import importlib.metadata
import platform


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("info", help="show what was built and which backend will run")
    parser.set_defaults(run=_print_info)


def _print_info(args: argparse.Namespace) -> None:
    import torch

    from rgfast.ops.kernels import extension

    versions = {item.name: item.version for item in importlib.metadata.distributions()}
    print(f"rgfast {versions.get('rgfast', '(not installed)')}, Python {platform.python_version()}")
    print(f"torch {torch.__version__}, transformers {versions['transformers']}")
    print("index: C++")
    cuda_build = extension.CUDA_BUILD or f"not built, because {extension.CUDA_DISABLED_REASON}"
    print(f"CUDA kernels: {cuda_build}")
    print(
        f"on the CPU: C++ alignment and keyword weights ({extension.get_cpu_instruction_set()}), "
        "torch for weighted position"
    )
    # torch counts GPUs through NVML, so the count includes those that it cannot initialize.
    device_count = torch.cuda.device_count()
    if device_count == 0:
        print("on a GPU: torch sees none, so the CPU backend will run")
    for device_index in range(device_count):
        print(_describe_gpu(device_index))


def _describe_gpu(device_index: int) -> str:
    import torch

    from rgfast.ops import backend_for

    device = torch.device("cuda", device_index)
    label = f"on {device}"
    try:
        label += f" ({torch.cuda.get_device_name(device)})"
        torch.ones(1, device=device).item()  # fails if torch has no kernels for this architecture
        uses_kernels = backend_for(device) == "cuda"
    except Exception as error:  # CUDA initialization raises several unrelated exception types
        first_line = str(error).partition("\n")[0]
        return f"{label}: torch cannot use this GPU: {first_line}"
    return f"{label}: {'fused CUDA kernels' if uses_kernels else 'plain torch'}"
