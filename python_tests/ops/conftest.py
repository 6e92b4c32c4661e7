"""Runs each operator test on the C++ kernels, on a GPU, and in the CUDA emulator."""

import hashlib
import importlib.util
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pybind11
import pytest
import torch

from rgfast.ops import backends, kernels
from rgfast.utils.threads import get_cpu_count

SOURCE_DIRECTORY = Path(__file__).parents[2] / "csrc" / "ops"
EMULATOR_DIRECTORY = Path(__file__).parent / "cuda_emulator"


@pytest.fixture(scope="session")
def emulator(pytestconfig):
    """The extension, with its .cu files compiled as C++ against cuda_emulator/device.cuh."""
    directories = (SOURCE_DIRECTORY, EMULATOR_DIRECTORY)
    paths = sorted(
        path
        for directory in directories
        for path in directory.rglob("*")
        if path.suffix in (".cpp", ".h", ".cu", ".cuh")
    )
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]
    build_directory = pytestconfig.cache.mkdir(f"emulator-{digest}")
    library = build_directory / f"_ops{sysconfig.get_config_var('EXT_SUFFIX')}"
    includes = (*directories, pybind11.get_include(), sysconfig.get_path("include"))
    flags = ["-std=c++20", "-O1", "-fPIC", "-fno-strict-aliasing", "-fvisibility=hidden"]
    flags += ["-fsanitize=alignment,bounds", "-fsanitize-undefined-trap-on-error"]
    flags += ['-DRGFAST_CUDA_BUILD="emulator"', *(f"-I{path}" for path in includes)]

    def compile_source(source):
        output = build_directory / f"{source.stem}.o"
        subprocess.run(["c++", *flags, "-xc++", "-c", source, "-o", output], check=True)
        return output

    if not library.exists():
        sources = [SOURCE_DIRECTORY / "bindings.cpp", *SOURCE_DIRECTORY.glob("*/*.cu")]
        with ThreadPoolExecutor(get_cpu_count()) as pool:
            objects = list(pool.map(compile_source, sources))
        subprocess.run(["c++", "-shared", *objects, "-o", library], check=True)
    spec = importlib.util.spec_from_file_location("emulator._ops", library)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def emulated_kernels(emulator, monkeypatch):
    """Send every kernel launch to the emulator, and return that module."""

    def get_entry_point(name, tensor):
        return getattr(emulator, "cuda_" + name), (0, 0, kernels.DTYPE_CODES[tensor.dtype])

    monkeypatch.setattr(kernels, "get_entry_point", get_entry_point)
    return emulator


@pytest.fixture(params=["cpu", "emulator", "cuda"])
def device(request, monkeypatch):
    """The device for a test's tensors. New buffers contain NaN, which exposes unwritten values."""
    if request.param == "cuda":
        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")
        # Bypass the self-check, so that a faulty kernel fails only the tests that use it.
        assert kernels.extension.CUDA_BUILD, kernels.extension.CUDA_DISABLED_REASON
        monkeypatch.setattr(backends, "_fallback_reasons", {torch.cuda.current_device(): None})
    if request.param == "emulator":
        request.getfixturevalue("emulated_kernels")
        monkeypatch.setattr(backends, "backend_for", lambda device: "cuda")
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)  # which also fills torch.empty with NaN
    yield torch.device("cuda" if request.param == "cuda" else "cpu")
    torch.use_deterministic_algorithms(False)
