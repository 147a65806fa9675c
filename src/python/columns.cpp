// Describes NumPy arrays, DLPack tensors and raw addresses as columns, and builds nested columns
// from them. Nothing is copied.
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <jagreduce/detail/dtype.hpp>

#include <span>
#include <string>

#include "python/bindings.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

namespace jagreduce::python {
namespace {

using detail::dtype_of, detail::facts, detail::Family;

Family family_of(char numpy_kind) {
  constexpr std::string_view kKinds = "?biufc";  // in the order of Family
  const size_t place = kKinds.find(numpy_kind);
  return place != std::string_view::npos ? static_cast<Family>(place) : Family::kNone;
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

jagreduce_column node_of(int kind, int64_t length) {
  jagreduce_column node{};
  node.struct_size = sizeof(node);
  node.kind = kind;
  node.length = length;
  return node;
}

// Describes a strided array as a column, or returns nullopt if it cannot be read in place. A flat
// array becomes a node of values, and each further dimension adds a node of regular lists above it.
// Only the first dimension may have gaps. `unit` is the stride of one element: its size if strides
// are in bytes, and 1 if they are in elements. Null `strides` mean a contiguous array.
template <class Size>
std::optional<Column> describe(void* data, int dtype, std::span<const Size> shape,
                               const Size* strides, int64_t unit) {
  if (!detail::is_dtype(dtype) || shape.empty()) return std::nullopt;
  const int64_t length = shape[0];
  int64_t columns = 1;
  for (size_t k = shape.size() - 1; k > 0; columns *= shape[k--]) {
    if (strides != nullptr && length > 0 && columns > 0 && shape[k] > 1 &&
        strides[k] != columns * unit)
      return std::nullopt;
  }
  const int64_t stride =
      strides == nullptr || length <= 1 || columns == 0 ? columns * unit : strides[0];
  const bool is_aligned =
      reinterpret_cast<uintptr_t>(data) % facts(detail::part_dtype(dtype)).size == 0 &&
      stride % unit == 0;
  if (!is_aligned || (columns > 0 && (stride == 0 || (stride < 0 && shape.size() > 1))))
    return std::nullopt;
  Column column{node_of(JAGREDUCE_COLUMN_VALUES, length)};
  if (shape.size() == 1) {
    column.node.data = {data, length, dtype};
    column.node.step = stride == unit ? 0 : stride / unit * facts(dtype).size;
    return column;
  }
  // With three or more dimensions, the row stride is counted in inner lists. A stride that is not a
  // whole number of those cannot be described.
  if (shape.size() > 2 && columns > 0 && stride / unit % (columns / shape[1]) != 0)
    return std::nullopt;
  column.inner.resize(shape.size() - 1);
  jagreduce_column* node = &column.node;
  for (size_t k = 1; k < shape.size(); ++k) {
    node->kind = JAGREDUCE_COLUMN_REGULAR;
    node->size = shape[k];
    node->step = k == 1 && columns > 0 ? stride / unit / (columns / shape[1]) : shape[k];
    const int64_t entries = node->length == 0 ? 0 : (node->length - 1) * node->step + node->size;
    node->content = &column.inner[k - 1];
    *(node = &column.inner[k - 1]) = node_of(JAGREDUCE_COLUMN_VALUES, entries);
  }
  node->data = {data, node->length, dtype};
  return column;
}

std::optional<Column> holding(std::optional<Column> column, nb::handle array, bool is_writable) {
  if (!column) return column;
  column->array = nb::borrow(array);
  column->is_writable = is_writable;
  return column;
}

std::optional<Column> describe(const nb::dlpack::dltensor& tensor) {
  const int device = tensor.device.device_type;
  const bool on_gpu =
      device == nb::device::cuda::value || device == nb::device::cuda_managed::value;
  if (!on_gpu && device != nb::device::cpu::value && device != nb::device::cuda_host::value)
    throw nb::type_error("the array is neither on the CPU nor on a CUDA device");
  return describe<int64_t>(static_cast<char*>(tensor.data) + tensor.byte_offset,
                           dtype_of(family_of(tensor.dtype), tensor.dtype.bits / 8),
                           {tensor.shape, static_cast<size_t>(tensor.ndim)}, tensor.strides, 1);
}

std::optional<Column> from_dlpack(nb::handle capsule) {
  // Since DLPack 1.0 a capsule can be read-only. A failed cast does not consume it.
  nb::ndarray<> mutable_array;
  const bool is_writable = nb::try_cast(capsule, mutable_array, false);
  using Array = nb::ndarray<nb::ro>;
  auto* array = new Array(is_writable ? Array(mutable_array) : nb::cast<Array>(capsule, false));
  const nb::capsule owner(array, [](void* held) noexcept { delete static_cast<Array*>(held); });
  const nb::dlpack::dltensor tensor{
      const_cast<void*>(array->data()),         {array->device_type(), array->device_id()},
      static_cast<int32_t>(array->ndim()),      array->dtype(),
      const_cast<int64_t*>(array->shape_ptr()), const_cast<int64_t*>(array->stride_ptr())};
  return holding(describe(tensor), owner, is_writable);
}

// The part that we use of DLPack 1.3's exchange API, a table of C functions that an array library
// publishes.
struct ExchangeApi {
  uint32_t major;
  uint32_t minor;
  const ExchangeApi* older;
  void* owning_functions[3];
  int (*describe)(void* array, nb::dlpack::dltensor* described);
};

// Describes a tensor through DLPack's exchange API. This takes a tenth of the time of asking the
// tensor for its address, dtype, shape and strides.
std::optional<Column> from_exchange_api(nb::handle capsule, nb::handle array) {
  const auto* api =
      static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  while (api != nullptr && api->major != 1) api = api->older;
  nb::dlpack::dltensor tensor;
  if (api != nullptr && api->describe != nullptr && api->describe(array.ptr(), &tensor) == 0 &&
      tensor.data != nullptr)
    return holding(describe(tensor), array, true);
  PyErr_Clear();
  return std::nullopt;
}

std::optional<Column> from_address(uintptr_t address, int dtype, const std::vector<int64_t>& shape,
                                   const std::optional<std::vector<int64_t>>& strides, int64_t unit,
                                   bool is_writable, nb::handle array) {
  if (strides && strides->size() != shape.size())
    throw nb::value_error("the array's strides do not match its shape");
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return holding(describe<int64_t>(reinterpret_cast<void*>(address), dtype, shape,
                                   strides ? strides->data() : nullptr, unit),
                 array, is_writable);
}

jagreduce_input buffer_of(nb::handle given, Column& user) {
  if (given.is_none()) return {};
  const jagreduce_column& node = nb::cast<const Column&>(given).node;
  if (node.kind != JAGREDUCE_COLUMN_VALUES || node.step != 0)
    throw nb::value_error("offsets, an index or a mask is not contiguous");
  user.parts.push_back(nb::borrow(given));
  return node.data;
}

const char* text_of(nb::handle text, Column& user) {
  return nb::cast<const char*>(user.parts.emplace_back(nb::borrow(text)));
}

// `content` is a Column, or for records a dict of them.
void construct(Column* self, int kind, int64_t length, nb::handle content, nb::handle data,
               nb::handle ends, int64_t size, uint32_t flags, nb::handle format) {
  Column column{node_of(kind, length)};
  column.parts.reserve(3);
  column.node.data = buffer_of(data, column);
  column.node.ends = buffer_of(ends, column);
  column.node.size = size;
  column.node.flags = flags;
  if (!format.is_none()) column.node.format = text_of(format, column);
  if (kind == JAGREDUCE_COLUMN_RECORDS) {
    column.inner.reserve(nb::len(content));
    const jagreduce_column** link = &column.node.content;
    for (const auto [name, field] : nb::cast<nb::dict>(content)) {
      jagreduce_column& own = column.inner.emplace_back(
          nb::cast<const Column&>(column.parts.emplace_back(nb::borrow(field))).node);
      own.name = text_of(name, column);
      *std::exchange(link, &own.next) = &own;
    }
  } else if (!content.is_none()) {
    column.node.content =
        &nb::cast<const Column&>(column.parts.emplace_back(nb::borrow(content))).node;
  }
  new (self) Column(std::move(column));
}

jagreduce_column& values_of(Column& array) {
  return array.inner.empty() ? array.node : array.inner.back();
}

// Changes an array's dtype to another of the same size. NumPy's bfloat16 and time arrays are passed
// as integer views, and then relabelled here. A `format` marks times, whose NaT is null.
void set_dtype(Column& array, int dtype, nb::handle format) {
  jagreduce_column& values = values_of(array);
  if (facts(dtype).size != facts(values.data.dtype).size)
    throw nb::value_error("the sizes of the dtypes differ");
  values.data.dtype = dtype;
  if (format.is_none()) return;
  values.format = text_of(format, array);
  values.flags = JAGREDUCE_LOWEST_IS_NULL;
}

// Reinterprets the start of a flat, contiguous array as `length` values of `dtype`.
void reinterpret(Column& array, int dtype, int64_t length) {
  jagreduce_column& node = array.node;
  if (!detail::is_dtype(dtype) || node.kind != JAGREDUCE_COLUMN_VALUES || node.step != 0)
    throw nb::value_error("the array is not flat and contiguous");
  const int64_t held = node.length * facts(node.data.dtype).size / facts(dtype).size;
  if (length < 0 || length > held) {
    throw nb::value_error(("an array holds " + std::to_string(held) +
                           " values, but its kernel was told of " + std::to_string(length) +
                           "; check the index, with ak.validity_error")
                              .c_str());
  }
  node.data = {node.data.data, node.length = length, dtype};
}

}  // namespace

bool is_plain_numpy(nb::handle object) { return PyArray_CheckExact(object.ptr()); }

std::optional<Column> from_numpy(nb::handle object) {
  if (!PyArray_Check(object.ptr())) return std::nullopt;
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  const int code = PyArray_TYPE(array);
  if (code >= NPY_USERDEF || !PyArray_ISNOTSWAPPED(array)) return std::nullopt;
  const int64_t size = PyArray_ITEMSIZE(array);
  const int dtype =
      code == NPY_HALF ? JAGREDUCE_FLOAT16 : dtype_of(family_of(PyArray_DESCR(array)->kind), size);
  const std::span<const npy_intp> shape(PyArray_DIMS(array), PyArray_NDIM(array));
  return holding(describe(PyArray_DATA(array), dtype, shape, PyArray_STRIDES(array), size), object,
                 PyArray_ISWRITEABLE(array));
}

std::pair<nb::object, void*> new_numpy(int dtype, int64_t count) {
  // NumPy's type for each of our dtype codes. NumPy has no bfloat16, so that is allocated as uint16
  // and viewed through ml_dtypes, which any caller with bfloat16 arrays has installed.
  constexpr std::array kCodes{NPY_UINT8,     NPY_BOOL,       NPY_INT8,    NPY_INT16,
                              NPY_INT32,     NPY_INT64,      NPY_UINT8,   NPY_UINT16,
                              NPY_UINT32,    NPY_UINT64,     NPY_FLOAT32, NPY_FLOAT64,
                              NPY_COMPLEX64, NPY_COMPLEX128, NPY_HALF,    NPY_UINT16};
  const npy_intp length = count;
  nb::object array = nb::steal(PyArray_SimpleNew(1, &length, kCodes.at(dtype)));
  if (!array.is_valid()) throw nb::python_error();
  void* data = PyArray_DATA(reinterpret_cast<PyArrayObject*>(array.ptr()));
  if (dtype == JAGREDUCE_BFLOAT16)
    array = array.attr("view")(nb::module_::import_("ml_dtypes").attr("bfloat16"));
  return {std::move(array), data};
}

void bind_columns(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  using namespace nb::literals;
  nb::class_<Column>(module, "Column")
      .def("__init__", construct, "kind"_a, "length"_a, "content"_a = nb::none(),
           "data"_a = nb::none(), "ends"_a = nb::none(), "size"_a = 0, "flags"_a = 0,
           "format"_a = nb::none())
      .def("set_dtype", set_dtype, "dtype"_a, "format"_a = nb::none())
      .def("reinterpret", reinterpret)
      .def_prop_ro("is_contiguous", [](const Column& own) { return own.node.step == 0; })
      .def_ro("is_writable", &Column::is_writable);
  module.def("from_numpy", from_numpy, "array"_a.none());
  module.def("from_address", from_address, "address"_a, "dtype"_a, "shape"_a, "strides"_a.none(),
             "unit"_a, "is_writable"_a, "array"_a.none());
  module.def("from_exchange_api", from_exchange_api);
  module.def("from_dlpack", from_dlpack, "capsule"_a);
}

}  // namespace jagreduce::python
