// Arrays from the buffer protocol, from DLPack and from GPU addresses, without a copy.
#include <nanobind/stl/optional.h>

#include <jagreduce/detail/dtype.hpp>

#include <bit>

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
  if (format == "?") return Family::kBool;
  if (format.size() != 1) return Family::kNone;
  if (format.find_first_of("bhilq") == 0) return Family::kSigned;
  return format.find_first_of("BHILQ") == 0 ? Family::kUnsigned : Family::kNone;
}

Family family_of(nb::dlpack::dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  for (const auto& [code, family] : {std::pair{Code::Int, Family::kSigned},
                                     {Code::UInt, Family::kUnsigned},
                                     {Code::Float, Family::kFloat},
                                     {Code::Complex, Family::kComplex},
                                     {Code::Bool, Family::kBool}}) {
    if (dtype.code == static_cast<uint8_t>(code) && dtype.lanes == 1) return family;
  }
  return Family::kNone;
}

std::optional<View> usable(View view) {
  if (view.dtype == JAGREDUCE_NONE) return std::nullopt;
  const auto alignment = static_cast<uintptr_t>(facts(detail::part_dtype(view.dtype)).size);
  if (reinterpret_cast<uintptr_t>(view.data) % alignment != 0) return std::nullopt;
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
  if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  if (buffer.ndim != 1 || buffer.format == nullptr) return std::nullopt;
  return usable({buffer.buf, buffer.shape[0], dtype_of(family_of(buffer.format), buffer.itemsize),
                 buffer.readonly == 0, std::move(held)});
}

std::optional<View> from_dlpack(const nb::ndarray<nb::ro>& array) {
  if (array.ndim() != 1 || (array.shape(0) > 1 && array.stride(0) != 1)) return std::nullopt;
  const int device = array.device_type();
  const bool on_gpu =
      device == nb::device::cuda::value || device == nb::device::cuda_managed::value;
  if (!on_gpu && device != nb::device::cpu::value && device != nb::device::cuda_host::value) {
    throw nb::type_error("the array is neither on the CPU nor on a CUDA device");
  }
  return usable({const_cast<void*>(array.data()), static_cast<int64_t>(array.shape(0)),
                 dtype_of(family_of(array.dtype()), array.dtype().bits / 8), true,
                 std::make_shared<nb::ndarray<nb::ro>>(array)});
}

std::optional<View> from_gpu_address(uintptr_t address, int64_t length, int dtype, bool writable,
                                     nb::object owner) {
  return usable({reinterpret_cast<void*>(address),  // NOLINT(performance-no-int-to-ptr)
                 length, dtype, writable, std::make_shared<nb::object>(std::move(owner))});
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
      .def("reinterpreted", reinterpreted);
  module.def("from_buffer", from_buffer, nb::arg("array").none());
  module.def("from_gpu_address", from_gpu_address);
  module.def("from_dlpack", from_dlpack, nb::arg("capsule").noconvert());
}

}  // namespace jagreduce::python
