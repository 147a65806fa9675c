// What the package needs of the CUDA driver: ordering two libraries' streams, and tying arrays to
// a graph.
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "common/driver.hpp"
#include "python/bindings.hpp"

namespace jagreduce::python {
namespace {

using Handle = uintptr_t;  // of a stream, an event, a context or a graph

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

// The legacy default stream cannot be captured, and asking about it fails while another stream is.
bool is_capturing(Handle stream) {
  int status = 0;
  return stream != 0 && try_driver("cuStreamIsCapturing", stream, &status) == 0 && status != 0;
}

// This thread may not have used the GPU yet, and then has no context of its own.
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

// Makes later work on `then` wait for the work so far on `first`. A graph cannot wait for work
// outside it: whoever launches the graph orders it.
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

// CUDA reports the end of a graph on a thread of its own, which may not call CUDA, as freeing an
// array does. So the arrays wait here. This is never destroyed, because a graph may outlive it.
struct Released {
  std::mutex lock;
  std::vector<PyObject*> objects;
};
Released& released = *new Released;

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
