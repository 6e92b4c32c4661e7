cmake_minimum_required(VERSION 3.26)
project(rgfast LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

# Two modules, so that searching never loads the CUDA runtime. Neither links libtorch.
add_subdirectory(csrc/index)
add_subdirectory(csrc/ops)
