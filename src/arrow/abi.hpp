// The structs of Arrow's C data, stream and device interfaces, whose layouts are frozen. The
// library declares them itself so that building it needs no Arrow. A test compares them with
// Arrow's header.
#pragma once

#include <cstdint>

// In each struct, `release` is null once it has been released or moved.
extern "C" {

struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  int64_t flags;
  int64_t n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  int64_t length;
  int64_t null_count;  // -1 if nobody has counted
  int64_t offset;
  int64_t n_buffers;
  int64_t n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowDeviceArray {
  ArrowArray array;
  int64_t device_id;
  int32_t device_type;
  void* sync_event;  // for CUDA, the address of a cudaEvent_t to wait for
  int64_t reserved[3];
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

struct ArrowDeviceArrayStream {
  int32_t device_type;
  int (*get_schema)(ArrowDeviceArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowDeviceArrayStream*, ArrowDeviceArray*);
  const char* (*get_last_error)(ArrowDeviceArrayStream*);
  void (*release)(ArrowDeviceArrayStream*);
  void* private_data;
};
}

namespace jagreduce::detail::arrow {

inline constexpr int64_t kNullable = 2;  // a bit of a schema's flags

enum DeviceType : int32_t { kCpu = 1, kCuda = 2, kCudaHost = 3, kCudaManaged = 13 };

// Holds one of Arrow's structs, and releases it on destruction unless a consumer has moved it.
template <class Struct>
struct Owned : Struct {
  Owned() : Struct{} {}
  ~Owned() {
    if (this->release != nullptr) this->release(this);
  }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
};

}  // namespace jagreduce::detail::arrow
