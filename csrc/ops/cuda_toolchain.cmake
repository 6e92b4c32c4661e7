# Decides whether the CUDA kernels can be built, before enable_language(CUDA), whose errors are fatal.

# Sets `architectures` to the requested ones that have TF32 tensor cores (sm_80 or newer), or sets
# `disabled_reason` if there are none. `nvcc` is the compiler's command line.
function(select_cuda_architectures nvcc probe_source)
  set(requested "${CMAKE_CUDA_ARCHITECTURES}")
  if(NOT requested)
    set(requested "$ENV{CUDAARCHS}")
  endif()
  if(NOT requested OR requested MATCHES "^all(-major)?$")
    # A cubin runs on its whole major version, and the PTX of sm_90 on every later one.
    set(requested 80-real 90)
    if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
      list(APPEND requested 100-real 120-real)
    endif()
  elseif(requested STREQUAL native)
    execute_process(COMMAND ${nvcc} -arch=native --dryrun -c "${probe_source}"
                    OUTPUT_VARIABLE output ERROR_VARIABLE output)
    if(output MATCHES "Cannot find valid GPU")
      set(disabled_reason "CUDAARCHS is native, but nvcc found no GPU")
      return(PROPAGATE disabled_reason)
    elseif(output MATCHES "__CUDA_ARCH_LIST__=([0-9,]+)")
      string(REGEX REPLACE "0(,|$)" "-real;" requested "${CMAKE_MATCH_1}") # 750,900: 75-real;90-real
    endif()
  endif()

  set(architectures ${requested})
  set(unsupported ${requested})
  set(below_80 "^[1-7][0-9]([^0-9]|$)")
  list(FILTER architectures EXCLUDE REGEX "${below_80}")
  list(FILTER unsupported INCLUDE REGEX "${below_80}")
  list(TRANSFORM unsupported REPLACE "-.*" "")
  list(JOIN unsupported ", " unsupported)
  set(requirement "the kernels require architecture 80 or newer, but CUDAARCHS selects ${unsupported}")
  if(NOT architectures)
    set(disabled_reason "${requirement}")
  elseif(unsupported)
    message(WARNING "rgfast: ${requirement}. Building for the other architectures only.")
  endif()
  return(PROPAGATE architectures disabled_reason)
endfunction()

# Sets `disabled_reason` if `nvcc` cannot compile C++20 with its host compiler.
function(check_host_compiler nvcc probe_source)
  execute_process(COMMAND ${nvcc} -std=c++20 -c "${probe_source}" -o "${probe_source}.o"
                  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(status EQUAL 0)
    return()
  endif()
  message(STATUS "rgfast: nvcc failed (${status}):\n${output}")
  string(REGEX MATCH "(error|fatal) *:[^\n]*" first_error "${output}")
  if(NOT first_error)
    set(first_error "exit status ${status}")
  endif()
  string(CONCAT disabled_reason "nvcc ${CUDAToolkit_VERSION} cannot compile with the host compiler "
                "(${first_error}). Set CUDAHOSTCXX to a compiler that it supports")
  return(PROPAGATE disabled_reason)
endfunction()

# Sets either `architectures` or `disabled_reason`. Requires find_package(CUDAToolkit).
function(check_cuda_toolchain)
  if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
    set(disabled_reason "no nvcc 12 or newer was found on the PATH")
    return(PROPAGATE disabled_reason)
  endif()

  # The command line that enable_language(CUDA) will use.
  if(CMAKE_CUDA_COMPILER)
    set(nvcc "${CMAKE_CUDA_COMPILER}")
  else()
    separate_arguments(nvcc NATIVE_COMMAND "$ENV{CUDACXX}")
  endif()
  if(NOT "$ENV{CUDAHOSTCXX}" STREQUAL "")
    list(APPEND nvcc "-ccbin=$ENV{CUDAHOSTCXX}")
  elseif(CMAKE_CUDA_HOST_COMPILER)
    list(APPEND nvcc "-ccbin=${CMAKE_CUDA_HOST_COMPILER}")
  endif()
  if(DEFINED CMAKE_CUDA_FLAGS)
    separate_arguments(flags NATIVE_COMMAND "${CMAKE_CUDA_FLAGS}")
  else()
    separate_arguments(flags NATIVE_COMMAND "$ENV{CUDAFLAGS}")
  endif()
  list(APPEND nvcc ${flags})

  set(probe_source "${CMAKE_CURRENT_BINARY_DIR}/toolchain_probe.cu")
  file(WRITE "${probe_source}"
       "#include <cuda_bf16.h>\n#include <cmath>\n#include <string>\n__global__ void probe() {}\n")
  select_cuda_architectures("${nvcc}" "${probe_source}")
  if(NOT disabled_reason)
    check_host_compiler("${nvcc}" "${probe_source}")
  endif()
  return(PROPAGATE architectures disabled_reason)
endfunction()
