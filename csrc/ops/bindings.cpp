// rgfast._ops. Tensors arrive as Python objects and only their data pointers are read, so nothing
// here depends on torch's ABI. rgfast/ops validates their shapes, dtypes, devices and layout first.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "operators.h"

namespace py = pybind11;
using namespace rgfast;

namespace {

// A Python int or torch.SymInt, with the arithmetic that the saved-buffer layouts use.
struct PythonInt {
  py::object value;

  PythonInt(int constant = 0) : value(py::int_(constant)) {}
  PythonInt(py::object object) : value(std::move(object)) {}

  PythonInt operator+(const PythonInt& other) const { return value + other.value; }
  PythonInt operator*(const PythonInt& other) const { return value * other.value; }
  PythonInt operator/(int divisor) const { return py::object(value.attr("__floordiv__")(divisor)); }
};

template <class T = void>
T* get_data_pointer(py::handle tensor) {
  static const py::handle data_ptr = PyUnicode_InternFromString("data_ptr");
  return reinterpret_cast<T*>(tensor.attr(data_ptr)().cast<uintptr_t>());
}

// Returns null if `index` is past the end of `tensors`.
template <class T = void>
T* get_optional_data_pointer(const py::tuple& tensors, size_t index) {
  return index < tensors.size() ? get_data_pointer<T>(tensors[index]) : nullptr;
}

// shape: (B, N, L, S, H). inputs: (q, k, v, source_mask[, query_mask, w_s]).
AlignmentParams make_alignment_params(const std::tuple<int64_t, int64_t, int, int, int>& shape,
                                      const py::tuple& inputs, py::handle saved) {
  const auto [batch_size, source_count, query_count, key_count, hidden_size] = shape;
  if (hidden_size > AlignmentParams::kMaxHiddenSize) {
    throw py::value_error(py::str("the alignment kernels require hidden_size <= {}, got {}")
                              .format(AlignmentParams::kMaxHiddenSize, hidden_size));
  }
  const void* w_s = get_optional_data_pointer(inputs, 5);
  const AlignmentSavedLayout<int64_t> layout(batch_size, source_count, query_count, hidden_size,
                                             w_s != nullptr);
  float* buffer = get_data_pointer<float>(saved);
  return {.batch_size = batch_size,
          .source_count = source_count,
          .query_count = query_count,
          .key_count = key_count,
          .hidden_size = hidden_size,
          .q = get_data_pointer(inputs[0]),
          .k = get_data_pointer(inputs[1]),
          .v = get_data_pointer(inputs[2]),
          .source_mask = get_data_pointer<uint8_t>(inputs[3]),
          .query_mask = get_optional_data_pointer<uint8_t>(inputs, 4),
          .w_s = w_s,
          .source_outputs = buffer,
          .logsumexp = buffer + layout.logsumexp,
          .source_scores = buffer + layout.source_scores,
          .weights = buffer + layout.weights};
}

// gradients: (out, q, k, v[, w_s]).
AlignmentGradients make_alignment_gradients(const py::tuple& gradients, py::handle workspace) {
  return {get_data_pointer(gradients[0]),          get_data_pointer(gradients[1]),
          get_data_pointer(gradients[2]),          get_data_pointer(gradients[3]),
          get_optional_data_pointer(gradients, 4), get_data_pointer<float>(workspace)};
}

// Defines `name`_forward and `name`_backward. The latter calls allocate_workspace(float_count).
template <class ContextArgument, class Context, class Shape, class Params, class Gradients>
void define_operator(py::module_& module, const std::string& name,
                     Context (*make_context)(const ContextArgument&),
                     Params (*make_params)(const Shape&, const py::tuple&, py::handle),
                     Gradients (*make_gradients)(const py::tuple&, py::handle),
                     void (*forward)(const Context&, const Params&, void*),
                     void (*backward)(const Context&, const Params&, const Gradients&),
                     int64_t (*get_workspace_size)(const Params&)) {
  module.def((name + "_forward").c_str(), [=](const ContextArgument& context, const Shape& shape,
                                              py::tuple inputs, py::handle saved, py::handle out) {
    const Params params = make_params(shape, inputs, saved);
    void* output = get_data_pointer(out);
    py::gil_scoped_release released;
    forward(make_context(context), params, output);
  });
  module.def((name + "_backward").c_str(),
             [=](const ContextArgument& context, const Shape& shape, py::tuple inputs,
                 py::handle saved, py::tuple gradients, py::function allocate_workspace) {
               const Params params = make_params(shape, inputs, saved);
               const py::object workspace = allocate_workspace(get_workspace_size(params));
               const Gradients pointers = make_gradients(gradients, workspace);
               py::gil_scoped_release released;
               backward(make_context(context), params, pointers);
             });
}

#ifdef RGFAST_WITH_CPU
cpu::LaunchContext make_cpu_context(const int& thread_count) { return {thread_count}; }
#endif

#ifdef RGFAST_CUDA_BUILD
// context: (device index, stream, Dtype).
cuda::LaunchContext make_cuda_context(const std::tuple<int, uintptr_t, int>& context) {
  const auto [device, stream, dtype] = context;
  return {device, reinterpret_cast<void*>(stream), static_cast<Dtype>(dtype)};
}

// shape: (R, D, P, E). inputs: (g, weight, bias, table).
PositionParams make_position_params(const std::tuple<int64_t, int, int, int>& shape,
                                    const py::tuple& inputs, py::handle saved) {
  const auto [row_count, input_size, position_count, output_size] = shape;
  if (position_count > PositionParams::kMaxPositionCount || input_size % 8 || output_size % 8) {
    throw py::value_error(
        py::str("weighted_position requires position_count <= {} and input_size and output_size "
                "divisible by 8, got {}, {} and {}")
            .format(PositionParams::kMaxPositionCount, position_count, input_size, output_size));
  }
  return {row_count,
          input_size,
          position_count,
          output_size,
          get_data_pointer(inputs[0]),
          get_data_pointer(inputs[1]),
          get_data_pointer(inputs[2]),
          get_data_pointer(inputs[3]),
          get_data_pointer(saved)};
}

// gradients: (out, g, weight, bias, table).
PositionGradients make_position_gradients(const py::tuple& gradients, py::handle workspace) {
  return {get_data_pointer(gradients[0]), get_data_pointer(gradients[1]),
          get_data_pointer(gradients[2]), get_data_pointer(gradients[3]),
          get_data_pointer(gradients[4]), get_data_pointer<float>(workspace)};
}
#endif

}  // namespace

PYBIND11_MODULE(_ops, module) {
  module.attr("MAX_HIDDEN_SIZE") = AlignmentParams::kMaxHiddenSize;
  module.attr("MAX_POSITION_COUNT") = PositionParams::kMaxPositionCount;
  module.def("get_alignment_saved_size",
             [](py::object batch_size, py::object source_count, py::object query_count,
                py::object hidden_size, bool has_w_s) {
               return AlignmentSavedLayout<PythonInt>(batch_size, source_count, query_count,
                                                      hidden_size, has_w_s)
                   .size.value;
             });
  module.def("get_position_saved_size", [](py::object row_count, py::object input_size,
                                           py::object position_count, py::object output_size) {
    return PositionSavedLayout<PythonInt>(row_count, input_size, position_count, output_size)
        .size.value;
  });

#ifdef RGFAST_WITH_CPU
  module.def("get_cpu_instruction_set", cpu::get_instruction_set);
  define_operator(module, "cpu_alignment", make_cpu_context, make_alignment_params,
                  make_alignment_gradients, cpu::alignment_forward, cpu::alignment_backward,
                  cpu::get_alignment_workspace_size);
#endif

#ifdef RGFAST_CUDA_BUILD
  module.attr("CUDA_BUILD") = RGFAST_CUDA_BUILD;
  module.attr("CUDA_DISABLED_REASON") = py::none();
  define_operator(module, "cuda_alignment", make_cuda_context, make_alignment_params,
                  make_alignment_gradients, cuda::alignment_forward, cuda::alignment_backward,
                  cuda::get_alignment_workspace_size);
  define_operator(module, "cuda_position", make_cuda_context, make_position_params,
                  make_position_gradients, cuda::position_forward, cuda::position_backward,
                  cuda::get_position_workspace_size);
#else
  module.attr("CUDA_BUILD") = py::none();
  module.attr("CUDA_DISABLED_REASON") = RGFAST_CUDA_DISABLED_REASON;
#endif
}
