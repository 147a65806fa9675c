// Arrays from the buffer protocol, from DLPack and from addresses, without a copy.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <jagreduce/detail/dtype.hpp>

#include <bit>
#include <span>

#include "python/bindings.hpp"

namespace jagreduce::python {
namespace {

using detail::dtype_of, detail::facts, detail::Family;

// A format of the struct module. h5py and ctypes spell the native byte order out.
Family family_of(std::string_view format) {
  static_assert(std::endian::native == std::endian::little);
  if (format.find_first_of("@=<") == 0) format.remove_prefix(1);
  if (format == "Zf" || format == "Zd") return Family::kComplex;
  if (format == "f" || format == "d") return Family::kFloat;
  if (format == "e") return Family::kFloat16;
  if (format == "?") return Family::kBool;
  if (format.size() != 1) return Family::kNone;
  if (format.find_first_of("bhilq") == 0) return Family::kSigned;
  return format.find_first_of("BHILQ") == 0 ? Family::kUnsigned : Family::kNone;
}

Family family_of(nb::dlpack::dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  for (const auto& [code, family] :
       {std::pair{Code::Int, Family::kSigned},
        {Code::UInt, Family::kUnsigned},
        {Code::Float, dtype.bits == 16 ? Family::kFloat16 : Family::kFloat},
        {Code::Bfloat, Family::kBfloat16},
        {Code::Complex, Family::kComplex},
        {Code::Bool, Family::kBool}}) {
    if (dtype.code == static_cast<uint8_t>(code) && dtype.lanes == 1) return family;
  }
  return Family::kNone;
}

// Completes a view whose array has this shape, if the kernels can read that. Strides count
// `unit`s to an element, and an array without them is contiguous.
template <class Size>
std::optional<View> usable(View view, std::span<const Size> shape, const Size* strides,
                           int64_t unit) {
  if (view.dtype == JAGREDUCE_NONE || shape.empty()) return std::nullopt;
  const auto alignment = static_cast<uintptr_t>(facts(detail::part_dtype(view.dtype)).size);
  if (reinterpret_cast<uintptr_t>(view.data) % alignment != 0) return std::nullopt;
  view.length = shape[0];
  int64_t columns = 1;
  for (size_t k = shape.size() - 1; k > 0; columns *= shape[k--]) {
    if (strides != nullptr && view.length > 0 && shape[k] > 1 && strides[k] != columns * unit)
      return std::nullopt;
  }
  const int64_t stride = strides == nullptr || view.length <= 1 ? columns * unit : strides[0];
  if (shape.size() == 1) return stride == unit ? std::optional(std::move(view)) : std::nullopt;
  if (columns == 0 || stride <= 0 || stride % unit != 0) return std::nullopt;
  view.rows = {columns, stride / unit};
  return view;
}

struct HeldBuffer {
  Py_buffer buffer{};
  HeldBuffer() = default;
  HeldBuffer(const HeldBuffer&) = delete;
  HeldBuffer& operator=(const HeldBuffer&) = delete;
  ~HeldBuffer() { PyBuffer_Release(&buffer); }
};

std::optional<View> from_buffer(nb::handle object) {
  auto held = std::make_shared<HeldBuffer>();
  Py_buffer& buffer = held->buffer;
  if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  if (buffer.format == nullptr) return std::nullopt;
  return usable<Py_ssize_t>({buffer.buf, 0, dtype_of(family_of(buffer.format), buffer.itemsize),
                             buffer.readonly == 0, std::move(held)},
                            {buffer.shape, static_cast<size_t>(buffer.ndim)}, buffer.strides,
                            buffer.itemsize);
}

std::optional<View> from_dlpack(nb::handle capsule) {
  // Since DLPack 1.0 a capsule can be read-only. A failed cast does not consume it.
  nb::ndarray<> mutable_array;
  const bool is_writable = nb::try_cast(capsule, mutable_array, false);
  const auto array = is_writable ? nb::ndarray<nb::ro>(mutable_array)
                                 : nb::cast<nb::ndarray<nb::ro>>(capsule, false);
  const int device = array.device_type();
  const bool on_gpu =
      device == nb::device::cuda::value || device == nb::device::cuda_managed::value;
  if (!on_gpu && device != nb::device::cpu::value && device != nb::device::cuda_host::value) {
    throw nb::type_error("the array is neither on the CPU nor on a CUDA device");
  }
  return usable<int64_t>({const_cast<void*>(array.data()), 0,
                          dtype_of(family_of(array.dtype()), array.dtype().bits / 8), is_writable,
                          std::make_shared<nb::ndarray<nb::ro>>(array)},
                         {array.shape_ptr(), array.ndim()}, array.stride_ptr(), 1);
}

std::optional<View> from_address(uintptr_t address, int dtype, const std::vector<int64_t>& shape,
                                 const std::optional<std::vector<int64_t>>& strides, int64_t unit,
                                 bool writable, nb::object owner) {
  if (strides && strides->size() != shape.size())
    throw nb::value_error("the array's strides do not match its shape");
  return usable<int64_t>({reinterpret_cast<void*>(address),  // NOLINT(performance-no-int-to-ptr)
                          0, dtype, writable, std::make_shared<nb::object>(std::move(owner))},
                         shape, strides ? strides->data() : nullptr, unit);
}

// For a type that the buffer protocol cannot name.
View with_dtype(View view, int dtype) {
  if (facts(dtype).size != facts(view.dtype).size)
    throw nb::value_error("the sizes of the dtypes differ");
  view.dtype = dtype;
  return view;
}

View reinterpreted(const View& view, int dtype, int64_t length) {
  if (!detail::is_dtype(dtype)) throw nb::value_error("unknown dtype");
  const int64_t held = view.length * facts(view.dtype).size / facts(dtype).size;
  if (length < 0 || length > held) {
    throw nb::value_error(("an array holds " + std::to_string(held) +
                           " values, but its kernel was told of " + std::to_string(length) +
                           "; check the index, with ak.validity_error")
                              .c_str());
  }
  return {view.data, length, dtype, view.writable, view.owner};
}

}  // namespace

void bind_views(nb::module_& module) {
  nb::class_<View>(module, "View")
      .def_ro("length", &View::length)
      .def_ro("dtype", &View::dtype)
      .def_prop_ro("columns", [](const View& view) { return view.rows.columns; })
      .def_prop_ro("has_gaps",
                   [](const View& view) { return view.rows.stride != view.rows.columns; })
      .def("with_dtype", with_dtype)
      .def("reinterpreted", reinterpreted);
  module.def("from_buffer", from_buffer, nb::arg("array").none());
  using namespace nb::literals;
  module.def("from_address", from_address, "address"_a, "dtype"_a, "shape"_a, "strides"_a.none(),
             "unit"_a, "writable"_a, "owner"_a);
  module.def("from_dlpack", from_dlpack, "capsule"_a);
}

}  // namespace jagreduce::python
