set(RGFAST_CUDA AUTO CACHE STRING "Build the CUDA kernels: AUTO (where nvcc works), ON or OFF")

pybind11_add_module(_ops NO_EXTRAS bindings.cpp cpu/alignment.cpp)
target_include_directories(_ops PRIVATE .)
target_compile_definitions(_ops PRIVATE RGFAST_WITH_CPU)
find_package(OpenMP COMPONENTS CXX)
# Only GCC's OpenMP runtime is shared with torch. With another compiler the CPU path is serial.
if(OpenMP_CXX_FOUND AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_link_libraries(_ops PRIVATE OpenMP::OpenMP_CXX)
endif()
install(TARGETS _ops DESTINATION rgfast)

# cpu/alignment.cpp selects one of these builds of cpu/attention.cpp at run time.
function(add_attention_library name)
  add_library(attention_${name} OBJECT cpu/attention.cpp)
  set_target_properties(attention_${name} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_include_directories(attention_${name} PRIVATE .)
  target_compile_options(attention_${name} PRIVATE -ffp-contract=fast -fno-math-errno ${ARGN})
  target_compile_definitions(attention_${name} PRIVATE RGFAST_ATTENTION=kAttention_${name}
                                                       RGFAST_INSTRUCTION_SET="${name}")
  target_link_libraries(_ops PRIVATE attention_${name})
endfunction()

add_attention_library(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_attention_library(avx2 -mavx2 -mfma)
  add_attention_library(avx512 -mavx512f -mfma)
  target_compile_definitions(_ops PRIVATE RGFAST_X86)
endif()

if(RGFAST_CUDA)
  find_package(CUDAToolkit 12 QUIET)
  if(NOT DEFINED CMAKE_CUDA_COMPILER AND "$ENV{CUDACXX}" STREQUAL "" AND CUDAToolkit_NVCC_EXECUTABLE)
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  include(cuda_toolchain.cmake)
  check_cuda_toolchain()
else()
  set(disabled_reason "RGFAST_CUDA was OFF")
endif()

if(disabled_reason)
  if(RGFAST_CUDA AND NOT RGFAST_CUDA STREQUAL AUTO)
    message(FATAL_ERROR "rgfast: RGFAST_CUDA is ${RGFAST_CUDA}, but the CUDA kernels cannot be "
                        "built: ${disabled_reason}.")
  elseif(RGFAST_CUDA AND CUDAToolkit_FOUND)
    message(WARNING "rgfast: building without CUDA kernels: ${disabled_reason}.")
  else()
    message(STATUS "rgfast: building without CUDA kernels: ${disabled_reason}.")
  endif()
  # `rgfast info` prints the reason. Remove the characters that a string literal would have to escape.
  string(REGEX REPLACE "[^-A-Za-z0-9 .,:!=/()+_]" "" disabled_reason "${disabled_reason}")
  target_compile_definitions(_ops PRIVATE RGFAST_CUDA_DISABLED_REASON="${disabled_reason}")
  return()
endif()

set(CMAKE_CUDA_ARCHITECTURES ${architectures})
enable_language(CUDA)

add_library(kernels OBJECT cuda/alignment_forward.cu cuda/alignment_backward.cu cuda/position.cu)
set_target_properties(kernels PROPERTIES CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden)
target_include_directories(kernels PRIVATE . cuda/platform)
target_compile_options(kernels PRIVATE --threads=2)
target_link_libraries(_ops PRIVATE kernels CUDA::cudart_static)
list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
target_compile_definitions(
  _ops PRIVATE RGFAST_CUDA_BUILD="CUDA ${CUDAToolkit_VERSION}, architectures ${architectures}")
