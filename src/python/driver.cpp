// The CUDA driver calls that the package needs: ordering the streams of two array libraries,
// keeping arrays alive for a CUDA graph, and copying results to the host.
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "common/driver.hpp"
#include "python/bindings.hpp"

namespace jagreduce::python {
namespace {

using Handle = uintptr_t;  // a CUDA stream, event, context or graph

template <class... Arguments>
int try_driver(const char* name, Arguments... arguments) {
  auto* function = detail::from_driver<int(Arguments...)>(name);
  if (function == nullptr) {
    raise(JAGREDUCE_CUDA_UNAVAILABLE, "no NVIDIA driver was found, or it is older than CUDA 12");
  }
  return function(arguments...);
}

template <class... Arguments>
void driver(const char* name, Arguments... arguments) {
  if (const int code = try_driver(name, arguments...)) {
    const char* reason = "an unknown error";
    try_driver("cuGetErrorString", code, &reason);
    raise(JAGREDUCE_CUDA_FAILED, (std::string("CUDA failed in ") + name + ": " + reason).c_str());
  }
}

int gpu_of_address(uintptr_t address) {
  constexpr int kDeviceOrdinalAttribute = 9;
  int gpu = 0;
  driver("cuPointerGetAttribute", &gpu, kDeviceOrdinalAttribute, address);
  return gpu;
}

// Returns whether the stream is being captured into a CUDA graph. The legacy default stream is not
// queried: it cannot be captured, and the query fails while another stream is being captured.
bool is_capturing(Handle stream) {
  int status = 0;
  return stream != 0 && try_driver("cuStreamIsCapturing", stream, &status) == 0 && status != 0;
}

// Makes a GPU's primary context current for a scope. A thread that has not used the GPU yet has no
// current context.
class InPrimaryContext {
 public:
  explicit InPrimaryContext(int gpu) {
    Handle context = 0;
    driver("cuDeviceGet", &device_, gpu);
    driver("cuDevicePrimaryCtxRetain", &context, device_);
    driver("cuCtxPushCurrent_v2", context);
  }
  ~InPrimaryContext() {  // NOLINT(bugprone-exception-escape): the constructor has found the driver
    Handle context = 0;
    try_driver("cuCtxPopCurrent_v2", &context);
    try_driver("cuDevicePrimaryCtxRelease_v2", device_);
  }
  InPrimaryContext(const InPrimaryContext&) = delete;
  InPrimaryContext& operator=(const InPrimaryContext&) = delete;

 private:
  int device_ = 0;
};

// Makes later work on `then` wait for the work queued so far on `first`. Does nothing if only one
// of them is being captured: a graph cannot wait for work outside it, so whoever launches the graph
// must order the two.
void order_streams(int gpu, Handle first, Handle then) {
  constexpr unsigned kWithoutTiming = 2;
  const InPrimaryContext context(gpu);
  if (is_capturing(first) != is_capturing(then)) return;
  Handle event = 0;
  driver("cuEventCreate", &event, kWithoutTiming);
  const std::shared_ptr<void> destroyer(nullptr,
                                        [&](void*) { try_driver("cuEventDestroy_v2", event); });
  driver("cuEventRecord", event, first);
  driver("cuStreamWaitEvent", then, event, 0U);
}

// The arrays of destroyed CUDA graphs, which wait here until release_after_graphs frees them. CUDA
// reports a graph's destruction on an internal thread that must not call CUDA, and freeing an array
// would. The list itself is never destroyed, because a graph may outlive static objects.
struct PendingFrees {
  std::mutex lock;
  std::vector<PyObject*> objects;
};
PendingFrees& released = *new PendingFrees;

void keep_while_graph_lives(Handle stream, nb::handle arrays) {
  constexpr unsigned kDestructorIsUnordered = 1;
  constexpr unsigned kMoveReference = 1;
  void (*const on_end)(void*) = [](void* object) {
    const std::lock_guard guard(released.lock);
    released.objects.push_back(static_cast<PyObject*>(object));
  };
  int status = 0;
  Handle graph = 0;
  Handle user_object = 0;
  driver("cuStreamGetCaptureInfo_v2", stream, &status, nullptr, &graph, nullptr, nullptr);
  if (graph == 0) return;  // the capture has failed
  driver("cuUserObjectCreate", &user_object, arrays.ptr(), on_end, 1U, kDestructorIsUnordered);
  arrays.inc_ref();
  driver("cuGraphRetainUserObject", graph, user_object, 1U, kMoveReference);
}

void release_after_graphs() {
  std::vector<PyObject*> objects;
  {
    const std::lock_guard guard(released.lock);
    objects.swap(released.objects);
  }
  for (PyObject* object : objects) Py_DECREF(object);
}

}  // namespace

void copy_from_gpu(void* to, const void* from, int64_t bytes, void* stream) {
  if (bytes == 0) return;
  const InPrimaryContext context(gpu_of_address(reinterpret_cast<uintptr_t>(from)));
  driver("cuMemcpyDtoHAsync_v2", to, from, bytes, stream);
  driver("cuStreamSynchronize", stream);
}

void bind_driver(nb::module_& module) {
  module.def("gpu_of_address", gpu_of_address);
  module.def("is_capturing", is_capturing);
  module.def("order_streams", order_streams);
  module.def("keep_while_graph_lives", keep_while_graph_lives);
  module.def("release_after_graphs", release_after_graphs);
}

}  // namespace jagreduce::python
