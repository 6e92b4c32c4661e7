"""CMake's configure step for the operators, with a fake CUDA toolkit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE_DIRECTORY = Path(__file__).parents[2] / "csrc" / "ops"
CMAKE = shutil.which("cmake", path=Path(sys.executable).parent) or shutil.which("cmake")
pytestmark = pytest.mark.skipif(CMAKE is None, reason="needs CMake")

# It rejects every host compiler except one named supported-g++.
FAKE_NVCC = """#!/bin/sh
case "$*" in
  *--version*) echo "Cuda compilation tools, release 13.0, V13.0.88" ;;
  *-arch=native*) echo "$NATIVE_DRY_RUN_OUTPUT" >&2 ;;
  *-ccbin=supported-g++*) ;;
  *) echo 'host_config.h:137:2: error: #error -- unsupported GNU version! "gcc"; 15' >&2; exit 1 ;;
esac
"""
# Replaces the slow parts of the real project, and reports the decision instead of compiling.
PROJECT = """
cmake_minimum_required(VERSION 3.26)
project(configure_test LANGUAGES CXX)
set(CMAKE_DISABLE_FIND_PACKAGE_OpenMP ON)
function(pybind11_add_module name option)
  add_library(${name} MODULE ${ARGN})
endfunction()
macro(enable_language language)
  message(STATUS "enabled ${language} for [${CMAKE_CUDA_ARCHITECTURES}]")
  return()
endmacro()
add_subdirectory(${OPS_DIRECTORY} ops)
get_target_property(definitions _ops COMPILE_DEFINITIONS)
message(STATUS "${definitions}")
"""
SM_75_MESSAGE = "the kernels require architecture 80 or newer, but CUDAARCHS selects 75"
FAILURES = {
    "host_compiler": (
        {},
        "nvcc 13.0.88 cannot compile with the host compiler (error: ",
    ),
    "sm_75": ({"CUDAARCHS": "75"}, SM_75_MESSAGE),
    "native_sm_75": (
        {"CUDAARCHS": "native", "NATIVE_DRY_RUN_OUTPUT": "gcc -D__CUDA_ARCH_LIST__=750 -E"},
        SM_75_MESSAGE,
    ),
    "native_without_gpu": (
        {"CUDAARCHS": "native", "NATIVE_DRY_RUN_OUTPUT": "nvcc warning : Cannot find valid GPU"},
        "CUDAARCHS is native, but nvcc found no GPU",
    ),
}


@pytest.fixture(scope="module")
def configure(tmp_path_factory):
    """Return a function that runs CMake and returns (exit status, output on one line)."""
    root = tmp_path_factory.mktemp("configure")
    files = {"bin/nvcc": FAKE_NVCC, "include/cuda_runtime.h": "", "lib64/libcudart.so": ""}
    for name, text in {**files, "CMakeLists.txt": PROJECT}.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    (root / "bin/nvcc").chmod(0o755)
    command = [CMAKE, "-S", root, "-B", root / "build", f"-DCUDAToolkit_ROOT={root}"]
    environment = {name: value for name, value in os.environ.items() if "CUDA" not in name}

    def run_cmake(mode, variables):
        process = subprocess.run(
            [*command, f"-DOPS_DIRECTORY={SOURCE_DIRECTORY}", f"-DRGFAST_CUDA={mode}"],
            env=environment | variables,
            capture_output=True,
            text=True,
        )
        return process.returncode, " ".join((process.stdout + process.stderr).split())

    return run_cmake


@pytest.mark.parametrize(("variables", "reason"), FAILURES.values(), ids=FAILURES)
def test_auto_builds_for_cpu_and_records_reason(configure, variables, reason):
    status, output = configure("AUTO", variables)
    assert status == 0, output
    assert f"building without CUDA kernels: {reason}" in output
    assert f'RGFAST_CUDA_DISABLED_REASON="{reason}' in output
    assert "enabled CUDA" not in output


@pytest.mark.parametrize(("variables", "reason"), FAILURES.values(), ids=FAILURES)
def test_on_fails_with_reason(configure, variables, reason):
    status, output = configure("ON", variables)
    assert status != 0
    assert f"RGFAST_CUDA is ON, but the CUDA kernels cannot be built: {reason}" in output


def test_off_records_reason(configure):
    status, output = configure("OFF", {})
    assert status == 0, output
    assert 'RGFAST_CUDA_DISABLED_REASON="RGFAST_CUDA was OFF"' in output


@pytest.mark.parametrize(
    ("requested", "expected"),
    [
        ("", "80-real;90;100-real;120-real"),
        ("all-major", "80-real;90;100-real;120-real"),
        ("75-real;86;120", "86;120"),
        ("native", "90-real;100-real"),
    ],
)
def test_supported_architectures_are_selected(configure, requested, expected):
    variables = {
        "CUDAARCHS": requested,
        "CUDAHOSTCXX": "supported-g++",
        "NATIVE_DRY_RUN_OUTPUT": "gcc -D__CUDA_ARCH_LIST__=900,1000 -E",
    }
    status, output = configure("ON", variables)
    assert status == 0, output
    assert f"enabled CUDA for [{expected}]" in output
    assert (SM_75_MESSAGE in output) == ("75" in requested)
