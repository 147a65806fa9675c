// Runs a kernel for XLA's foreign function interface. _training/in_jax.py makes the calls.
//
// It uses the C interface, and only the parts of it that every release has had, so one build serves
// all releases of JAX. The C++ interface would tie it to the version that it was compiled with.
#include <nanobind/stl/string.h>
#include <xla/ffi/api/c_api.h>

#include <functional>
#include <map>
#include <mutex>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string>

#include "engine/slots.hpp"
#include "python/bindings.hpp"

namespace jagreduce::python {
namespace {

// A compiled program names its kernel by a key, because an address means nothing to another
// process.
class Kept {
 public:
  static void add(const std::string& key, const Kernel& kernel) {
    const std::scoped_lock held(mutex);
    kernels[key] = kernel.kernel;
  }

  static const jagreduce_kernel* at(std::string_view key) {
    const std::scoped_lock held(mutex);
    const auto found = kernels.find(key);
    if (found == kernels.end())
      throw std::runtime_error("this process has not traced the call " + std::string(key));
    return found->second;
  }

 private:
  inline static std::mutex mutex;
  inline static std::map<std::string, const jagreduce_kernel*, std::less<>> kernels;
};

// The attribute `settings`.
struct Settings {
  int64_t index_kind;
  int64_t lists;
  int64_t has_where;
  int64_t has_gather;
  int64_t waits;
  int64_t given;  // bit k says whether the attribute `numbers` has one for slot k
};

int dtype_of(const XLA_FFI_Buffer& buffer) {
  switch (buffer.dtype) {
    case XLA_FFI_DataType_PRED:
      return JAGREDUCE_BOOL;
    case XLA_FFI_DataType_S32:
      return JAGREDUCE_INT32;
    case XLA_FFI_DataType_S64:
      return JAGREDUCE_INT64;
    case XLA_FFI_DataType_F16:
      return JAGREDUCE_FLOAT16;
    case XLA_FFI_DataType_BF16:
      return JAGREDUCE_BFLOAT16;
    case XLA_FFI_DataType_F32:
      return JAGREDUCE_FLOAT32;
    case XLA_FFI_DataType_F64:
      return JAGREDUCE_FLOAT64;
    default:
      throw std::runtime_error("a buffer has a dtype that jagreduce.jax never passes");
  }
}

// The product of the dimensions from this one on.
int64_t elements_from(const XLA_FFI_Buffer& buffer, int64_t first) {
  return std::reduce(buffer.dims + first, buffer.dims + buffer.rank, int64_t{1}, std::multiplies());
}

template <class Described>
Described described(const void* argument) {
  const auto& buffer = *static_cast<const XLA_FFI_Buffer*>(argument);
  return {buffer.data, elements_from(buffer, 0), dtype_of(buffer)};
}

jagreduce_rows rows_of(const void* argument) {
  const auto& buffer = *static_cast<const XLA_FFI_Buffer*>(argument);
  return {buffer.rank > 1 ? elements_from(buffer, 1) : 0, 0};
}

// Whether there was an error, which it disposes of.
bool failed(const XLA_FFI_CallFrame& frame, XLA_FFI_Error* error) {
  XLA_FFI_Error_Destroy_Args destroyed{sizeof(destroyed), nullptr, error};
  if (error != nullptr) frame.api->XLA_FFI_Error_Destroy(&destroyed);
  return error != nullptr;
}

// XLA hands freed memory only to later work on the same stream.
void* allocate(void* context, int64_t bytes, void* /*stream*/) {
  const auto& frame = *static_cast<XLA_FFI_CallFrame*>(context);
  XLA_FFI_DeviceMemory_Allocate_Args block{
      sizeof(block), nullptr, frame.ctx, static_cast<size_t>(bytes), 1, nullptr};
  return failed(frame, frame.api->XLA_FFI_DeviceMemory_Allocate(&block)) ? nullptr : block.data;
}

void release(void* context, void* data, int64_t bytes, void* /*stream*/) {
  const auto& frame = *static_cast<XLA_FFI_CallFrame*>(context);
  XLA_FFI_DeviceMemory_Free_Args block{sizeof(block), nullptr, frame.ctx,
                                       static_cast<size_t>(bytes), data};
  failed(frame, frame.api->XLA_FFI_DeviceMemory_Free(&block));
}

void* stream_of(const XLA_FFI_CallFrame& frame) {
  XLA_FFI_Stream_Get_Args asked{sizeof(asked), nullptr, frame.ctx, nullptr};
  if (failed(frame, frame.api->XLA_FFI_Stream_Get(&asked)))
    throw std::runtime_error("XLA gave no stream");
  return asked.stream;
}

// The operands are the inputs, the parameters per list, the index, and any mask and gather. The
// results are the first output, and perhaps the mask of empty lists.
void run(XLA_FFI_CallFrame& frame, int device) {
  // XLA sorts the attributes by name: kernel, numbers, settings.
  const auto& key = *static_cast<XLA_FFI_ByteSpan*>(frame.attrs.attrs[0]);
  const auto* numbers =
      static_cast<double*>(static_cast<XLA_FFI_Array*>(frame.attrs.attrs[1])->data);
  const auto& settings =
      *static_cast<Settings*>(static_cast<XLA_FFI_Array*>(frame.attrs.attrs[2])->data);
  const jagreduce_kernel* kernel = Kept::at({key.ptr, key.len});

  void** operand = frame.args.args;
  jagreduce_call call{};
  call.struct_size = sizeof(call);
  call.rows = rows_of(*operand);
  call.values = described<jagreduce_input>(*operand++);
  std::vector<jagreduce_argument> arguments;
  const auto slots =
      detail::slots_of(*jagreduce_describe(kernel), JAGREDUCE_INPUT, JAGREDUCE_PER_LIST);
  for (size_t k = 1; k < slots.size(); ++k) {
    if (slots[k].kind != JAGREDUCE_NUMBER) {
      const jagreduce_rows rows =
          slots[k].kind == JAGREDUCE_INPUT ? rows_of(*operand) : jagreduce_rows{};
      arguments.push_back({slots[k].name, described<jagreduce_input>(*operand++), {}, {}, rows});
    } else if ((settings.given >> k & 1) != 0) {
      arguments.push_back({slots[k].name, {}, {0, 0, numbers[k], 0, JAGREDUCE_FLOAT64}, {}, {}});
    }
  }
  call.arguments = arguments.data();
  call.argument_count = std::ssize(arguments);
  call.index_kind = static_cast<int32_t>(settings.index_kind);
  call.length = settings.lists;
  call.index = described<jagreduce_input>(*operand++);
  if (settings.has_where != 0) call.where = described<jagreduce_input>(*operand++);
  if (settings.has_gather != 0) call.gather = described<jagreduce_input>(*operand);
  call.out = described<jagreduce_output>(frame.rets.rets[0]);
  if (frame.rets.size > 1) call.empty = described<jagreduce_output>(frame.rets.rets[1]);
  call.clears_outside = 1;

  const jagreduce_allocator allocator{allocate, release, &frame};
  call.device = device;
  if (device == JAGREDUCE_CUDA) {
    call.stream = stream_of(frame);
    call.allocator = &allocator;
    call.discard_status = settings.waits != 0 ? 0 : 1;
  }
  jagreduce_error error;
  if (jagreduce_run(kernel, &call, &error) != JAGREDUCE_OK) throw std::runtime_error(error.message);
}

template <int kDevice>
XLA_FFI_Error* handle(XLA_FFI_CallFrame* frame) try {
  // XLA first asks for the version that the handler speaks, and is told its own. The releases
  // that do not state theirs here speak 0.1.
  if (auto* asked = frame->extension_start;
      asked != nullptr && asked->type == XLA_FFI_Extension_Metadata) {
    XLA_FFI_Metadata& metadata = *reinterpret_cast<XLA_FFI_Metadata_Extension*>(asked)->metadata;
    metadata.api_version = frame->api != nullptr
                               ? frame->api->api_version
                               : XLA_FFI_Api_Version{sizeof(XLA_FFI_Api_Version), nullptr, 0, 1};
    metadata.traits = 0;
  } else {
    run(*frame, kDevice);
  }
  return nullptr;
} catch (const std::exception& failure) {
  XLA_FFI_Error_Create_Args error{sizeof(error), nullptr, failure.what(),
                                  XLA_FFI_Error_Code_INVALID_ARGUMENT};
  return frame->api->XLA_FFI_Error_Create(&error);
}

}  // namespace

void bind_xla(nb::module_& module) {
  module.def("keep_for_xla", Kept::add);
  module.def("xla_handler", [](bool on_gpu) {
    return nb::capsule(
        reinterpret_cast<void*>(on_gpu ? handle<JAGREDUCE_CUDA> : handle<JAGREDUCE_CPU>));
  });
}

}  // namespace jagreduce::python
