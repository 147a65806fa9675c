// The few structs of XLA's foreign function interface that our handler touches, so that building
// needs no jaxlib. Each stops at the last member that we use. tests/python/test_jax.py compares the
// layout with the header of the installed jaxlib.
#pragma once

#include <cstddef>
#include <cstdint>

namespace jagreduce::python::xla {

// The structs below have this layout in versions 0.1 to 0.4 of the interface.
inline constexpr int kMajorVersion = 0;
inline constexpr int kOldestMinorVersion = 1;
inline constexpr int kNewestMinorVersion = 4;

enum Dtype { kPred = 1, kS32 = 4, kS64 = 5, kF16 = 10, kF32 = 11, kF64 = 12, kBf16 = 16 };
inline constexpr int kInvalidArgument = 3;    // an error code
inline constexpr int kMetadataExtension = 1;  // a kind of extension

struct Metadata;

// XLA attaches one of these to a call frame to ask about the handler, instead of running it.
struct Extension {
  size_t size;
  int kind;
  Extension* next;
  Metadata* metadata;
};

// The first members of most structs.
struct Head {
  size_t size;
  Extension* extension = nullptr;
};

struct Version {
  Head head;
  int major;
  int minor;
};

struct Metadata {
  size_t size;
  Version version;
  uint32_t traits;
};

struct Buffer {
  Head head;
  Dtype dtype;
  void* data;
  int64_t rank;
  const int64_t* shape;
};

struct Buffers {
  Head head;
  int64_t count;
  const void* kinds;
  const Buffer* const* each;
};

struct TextAttribute {
  const char* data;
  size_t length;
};

struct ArrayAttribute {
  Dtype dtype;
  size_t length;
  const void* data;
};

struct Attributes {
  Head head;
  int64_t count;
  const void* kinds;
  const void* names;
  const void* const* each;  // sorted by the attributes' names
};

// The arguments of the functions in Api. Each of those returns an error, or null.
struct NewError {
  Head head{sizeof(NewError)};
  const char* message;
  int code;
};

struct OldError {
  Head head{sizeof(OldError)};
  void* error;
};

struct StreamRequest {
  Head head{sizeof(StreamRequest)};
  void* context;
  void* stream = nullptr;
};

struct Allocation {
  Head head{sizeof(Allocation)};
  void* context;
  size_t bytes;
  size_t alignment;
  void* data = nullptr;
};

struct Release {
  Head head{sizeof(Release)};
  void* context;
  size_t bytes;
  void* data;
};

struct Api {
  Head head;
  Version version;
  const void* unused_before_create;
  void* (*create_error)(NewError*);
  const void* unused_before_destroy;
  void (*destroy_error)(OldError*);
  const void* unused_before_stream;
  void* (*get_stream)(StreamRequest*);
  const void* unused_before_allocate[4];
  void* (*allocate)(Allocation*);
  void* (*release)(Release*);
};

struct CallFrame {
  Head head;
  const Api* api;
  void* context;
  int stage;
  Buffers operands;
  Buffers results;
  Attributes attributes;
};

}  // namespace jagreduce::python::xla
