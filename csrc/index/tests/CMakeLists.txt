# The C++ tests, as a project of their own that needs neither pybind11 nor CUDA:
#   cmake -S csrc/index/tests -B build/index-tests -DSANITIZE=address,undefined
cmake_minimum_required(VERSION 3.24)
project(rgfast_index_tests LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(SANITIZE "" CACHE STRING "The value of -fsanitize")
if(SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=${SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${SANITIZE})
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)
include(../core.cmake)

foreach(program search_test fuzz_loader)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE rgfast_index)
endforeach()
