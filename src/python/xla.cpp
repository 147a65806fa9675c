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
#include "core/products.hpp"
#include "engine/slots.hpp"
#include "python/bindings.hpp"
#include "python/xla_abi.hpp"

namespace jagreduce::python {
namespace {

// The kernels that JAX has traced, by key. A compiled program refers to its kernel by a key,
// because an address would mean nothing in another process.
class TracedKernels {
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

// The layout of the call's `settings` attribute, an array of int64 that in_jax.py fills.
struct Settings {
  int64_t index_kind;
  int64_t lists;
  int64_t has_where;
  int64_t has_gather;
  detail::Check check;
  int64_t is_per_sample;  // Whether the last input is per_sample_weights.
  int64_t positions;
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

// Returns whether an XLA function returned an error, and destroys that error.
bool failed(const xla::CallFrame& frame, void* error) {
  xla::OldError destroyed{.error = error};
  if (error != nullptr) frame.api->destroy_error(&destroyed);
  return error != nullptr;
}

// Allocates scratch memory from XLA. The stream can be ignored, because XLA reuses freed memory
// only for later work on the same stream.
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

// Runs one call from XLA. The call has three attributes: `kernel` (a key), `numbers` (a
// jagreduce_scalar for each slot) and `settings`. Its operands are the float arrays, then the
// index, then the order if the index is prepared, then the mask and the gather if there are any.
class Handler {
 public:
  Handler(xla::CallFrame& frame, int device)
      : frame_(frame),
        settings_(*array_attribute<Settings>(frame, 2)),
        operand_(frame.operands.each),
        allocator_{allocate, release, &frame} {
    call_.struct_size = sizeof(call_);
    call_.device = device;
    if (device != JAGREDUCE_CUDA) return;
    call_.stream = stream_of(frame);
    call_.allocator = &allocator_;
  }

  void run() {
    const auto& text = *static_cast<const xla::TextAttribute*>(frame_.attributes.each[0]);
    const std::string_view key(text.data, text.length);
    const int code = key == "prepare" || key == "transpose" ? prepare(key == "transpose")
                     : key == "products"                    ? multiply()
                                                            : run_kernel(TracedKernels::at(key));
    if (code != JAGREDUCE_OK) throw std::runtime_error(error_.message);
  }

 private:
  jagreduce_input next() { return described<jagreduce_input>(*operand_++); }
  [[nodiscard]] jagreduce_output result(int k) const {
    return k < frame_.results.count ? described<jagreduce_output>(frame_.results.each[k])
                                    : jagreduce_output{};
  }

  void read_index() {
    call_.index_kind = static_cast<int32_t>(settings_.index_kind);
    call_.length = settings_.lists;
    call_.index = next();
    if (call_.index_kind == JAGREDUCE_PREPARED) call_.stops = next();
    if (settings_.has_where != 0) call_.where = next();
    if (settings_.has_gather != 0) call_.gather = next();
    call_.out = result(0);
  }

  // Runs a kernel. The float operands are its inputs, followed by its per-list parameters. The
  // results are its first output, and optionally the mask of empty lists.
  int run_kernel(const jagreduce_kernel* kernel) {
    const auto* numbers = array_attribute<jagreduce_scalar>(frame_, 1);
    call_.rows = rows_of(*operand_);
    call_.values = next();
    std::vector<jagreduce_argument> arguments;
    const jagreduce_kernel_info& info = *jagreduce_describe(kernel);
    const auto slots = detail::slots_of(info, JAGREDUCE_INPUT, JAGREDUCE_PER_LIST);
    for (size_t k = 1; k < slots.size(); ++k) {
      if (slots[k].kind != JAGREDUCE_NUMBER) {
        const bool is_input = slots[k].kind == JAGREDUCE_INPUT;
        const jagreduce_rows rows = is_input ? rows_of(*operand_) : jagreduce_rows{};
        const char* name = settings_.is_per_sample != 0 ? "per_sample_weights" : slots[k].name;
        arguments.push_back({name, next(), {}, {}, rows});
      } else if (numbers[k].dtype != JAGREDUCE_NONE) {
        arguments.push_back({slots[k].name, {}, numbers[k], {}, {}});
      }
    }
    call_.arguments = arguments.data();
    call_.argument_count = std::ssize(arguments);
    read_index();
    call_.empty = result(1);
    call_.clears_outside = 1;
    call_.positions = static_cast<int32_t>(settings_.positions);
    return jagreduce_detail_run_checked(kernel, &call_, settings_.check, &error_);
  }

  int prepare(bool skips_strays) {
    read_index();
    call_.second = result(1);
    return jagreduce_detail_prepare_checked(&call_, settings_.check, skips_strays, &error_);
  }

  // Computes the dot products of core/products.hpp. The two float operands have the shapes
  // [rows, groups, span] and [lists, groups, span].
  int multiply() {
    const int64_t* shape = (*operand_)->shape;
    const jagreduce_input values = next();
    const jagreduce_input per_list = next();
    read_index();
    const detail::Products products{
        .values = values.data,
        .per_list = per_list.data,
        .out = call_.out.data,
        .dtype = call_.out.dtype,
        .rows = shape[0],
        .lists = call_.length,
        .count = call_.index.length,
        .groups = shape[1],
        .span = shape[2],
        .parents = {call_.index.data, call_.index.dtype},
        .gather = {call_.gather.data, call_.gather.dtype},
        .where = {static_cast<const uint8_t*>(call_.where.data), 0, false}};
    return jagreduce_detail_multiply(&products, call_.device, 0, call_.stream, &error_);
  }

  xla::CallFrame& frame_;
  const Settings& settings_;
  const xla::Buffer* const* operand_;
  jagreduce_allocator allocator_;
  jagreduce_call call_{};
  jagreduce_error error_{};
};

// Returns the interface version that the handler reports. That is XLA's own if we support it, and
// otherwise our newest, so that XLA can refuse the handler. Releases of XLA that do not state a
// version use 0.1.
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
    Handler(*frame, kDevice).run();
  }
  return nullptr;
} catch (const std::exception& failure) {
  xla::NewError error{.message = failure.what(), .code = xla::kInvalidArgument};
  return frame->api->create_error(&error);
}

}  // namespace

void bind_xla(nb::module_& module) {
  module.def("keep_for_xla", TracedKernels::add);
  module.def("xla_handler", [](bool on_gpu) {
    return nb::capsule(
        reinterpret_cast<void*>(on_gpu ? handle<JAGREDUCE_CUDA> : handle<JAGREDUCE_CPU>));
  });
}

}  // namespace jagreduce::python
