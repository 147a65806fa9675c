// Runs a kernel for XLA's foreign function interface. _training/in_jax.py makes the calls.
#include <nanobind/stl/string.h>

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string>

#include "c_api/deferred.h"
#include "engine/slots.hpp"
#include "python/bindings.hpp"
#include "python/xla_abi.hpp"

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
  detail::Check check;
};

int dtype_of(const xla::Buffer& buffer) {
  for (const auto& [theirs, ours] : {std::pair{xla::kPred, JAGREDUCE_BOOL},
                                     {xla::kS32, JAGREDUCE_INT32},
                                     {xla::kS64, JAGREDUCE_INT64},
                                     {xla::kF16, JAGREDUCE_FLOAT16},
                                     {xla::kBf16, JAGREDUCE_BFLOAT16},
                                     {xla::kF32, JAGREDUCE_FLOAT32},
                                     {xla::kF64, JAGREDUCE_FLOAT64}}) {
    if (buffer.dtype == theirs) return ours;
  }
  throw std::runtime_error("a buffer has a dtype that jagreduce.jax never passes");
}

// The product of the dimensions from this one on.
int64_t elements_from(const xla::Buffer& buffer, int64_t first) {
  return std::reduce(buffer.shape + first, buffer.shape + buffer.rank, int64_t{1},
                     std::multiplies());
}

template <class Described>
Described described(const xla::Buffer* buffer) {
  return {buffer->data, elements_from(*buffer, 0), dtype_of(*buffer)};
}

jagreduce_rows rows_of(const xla::Buffer* buffer) {
  return {buffer->rank > 1 ? elements_from(*buffer, 1) : 0, 0};
}

template <class T>
const T* array_attribute(const xla::CallFrame& frame, int position) {
  return static_cast<const T*>(
      static_cast<const xla::ArrayAttribute*>(frame.attributes.each[position])->data);
}

// Whether there was an error, which it disposes of.
bool failed(const xla::CallFrame& frame, void* error) {
  xla::OldError destroyed{.error = error};
  if (error != nullptr) frame.api->destroy_error(&destroyed);
  return error != nullptr;
}

// XLA hands freed memory only to later work on the same stream.
void* allocate(void* context, int64_t bytes, void* /*stream*/) {
  const auto& frame = *static_cast<xla::CallFrame*>(context);
  xla::Allocation block{
      .context = frame.context, .bytes = static_cast<size_t>(bytes), .alignment = 1};
  return failed(frame, frame.api->allocate(&block)) ? nullptr : block.data;
}

void release(void* context, void* data, int64_t bytes, void* /*stream*/) {
  const auto& frame = *static_cast<xla::CallFrame*>(context);
  xla::Release block{.context = frame.context, .bytes = static_cast<size_t>(bytes), .data = data};
  failed(frame, frame.api->release(&block));
}

void* stream_of(const xla::CallFrame& frame) {
  xla::StreamRequest request{.context = frame.context};
  if (failed(frame, frame.api->get_stream(&request)))
    throw std::runtime_error("XLA gave no stream");
  return request.stream;
}

// The operands are the inputs, the parameters per list, the index, and any mask and gather. The
// results are the first output, and perhaps the mask of empty lists. The attributes are `kernel`,
// `numbers`, which has a jagreduce_scalar for each slot, and `settings`.
void run(xla::CallFrame& frame, int device) {
  const auto& key = *static_cast<const xla::TextAttribute*>(frame.attributes.each[0]);
  const auto* numbers = array_attribute<jagreduce_scalar>(frame, 1);
  const Settings& settings = *array_attribute<Settings>(frame, 2);
  const jagreduce_kernel* kernel = Kept::at({key.data, key.length});

  const xla::Buffer* const* operand = frame.operands.each;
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
    } else if (numbers[k].dtype != JAGREDUCE_NONE) {
      arguments.push_back({slots[k].name, {}, numbers[k], {}, {}});
    }
  }
  call.arguments = arguments.data();
  call.argument_count = std::ssize(arguments);
  call.index_kind = static_cast<int32_t>(settings.index_kind);
  call.length = settings.lists;
  call.index = described<jagreduce_input>(*operand++);
  if (settings.has_where != 0) call.where = described<jagreduce_input>(*operand++);
  if (settings.has_gather != 0) call.gather = described<jagreduce_input>(*operand);
  call.out = described<jagreduce_output>(frame.results.each[0]);
  if (frame.results.count > 1) call.empty = described<jagreduce_output>(frame.results.each[1]);
  call.clears_outside = 1;

  const jagreduce_allocator allocator{allocate, release, &frame};
  call.device = device;
  if (device == JAGREDUCE_CUDA) {
    call.stream = stream_of(frame);
    call.allocator = &allocator;
  }
  jagreduce_error error;
  if (jagreduce_detail_run_checked(kernel, &call, settings.check, &error) != JAGREDUCE_OK)
    throw std::runtime_error(error.message);
}

// The version of the interface that the handler claims: XLA's own if we know that one, and else the
// newest that we know, so that XLA can refuse us. Releases that do not state theirs speak 0.1.
xla::Version version_for(const xla::Api* api) {
  const int theirs = api == nullptr ? xla::kOldestMinorVersion : api->version.minor;
  const bool is_known = api == nullptr || (api->version.major == xla::kMajorVersion &&
                                           theirs <= xla::kNewestMinorVersion);
  return {{sizeof(xla::Version)}, xla::kMajorVersion, is_known ? theirs : xla::kNewestMinorVersion};
}

template <int kDevice>
void* handle(xla::CallFrame* frame) try {
  if (const xla::Extension* question = frame->head.extension;
      question != nullptr && question->kind == xla::kMetadataExtension) {
    question->metadata->version = version_for(frame->api);
    question->metadata->traits = 0;
  } else {
    run(*frame, kDevice);
  }
  return nullptr;
} catch (const std::exception& failure) {
  xla::NewError error{.message = failure.what(), .code = xla::kInvalidArgument};
  return frame->api->create_error(&error);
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
