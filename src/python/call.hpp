// One call of jagreduce_apply, jagreduce_apply_arrow or jagreduce_compute, from Python's objects
// and back.
#pragma once

#include <jagreduce/expressions.h>

#include <forward_list>
#include <memory_resource>

#include "python/bindings.hpp"

namespace jagreduce::python {

class Call {
 public:
  Call(const char* function, uintptr_t table);

  // Adds a keyword whose value is a bool, an int, a float, a complex, a str or a NumPy array that
  // can be read in place. Returns false for any other. Both objects must outlive the call.
  bool add_plain(const char* name, nb::handle value);
  // The value may also be a Column, anything that exports to Arrow, or a tuple: of Columns for
  // `out`, and else of a rounded number and its exact text.
  void add(const char* name, nb::handle value);
  void add_integer(const char* name, int64_t integer);

  // Takes memory from allocate(dtype, count), which gives an array and its address, and not from
  // NumPy. With a stream that is not None, the call is on the GPU.
  void place(nb::handle allocate, nb::handle stream);

  // A tree of arrays for each result. `Tree` in _core.pyi has their form.
  nb::list apply();
  // The capsules of each result: of a stream, or of a schema and an array.
  nb::list apply_arrow(bool as_streams);
  // Binds the keywords, which must all be columns, to `inputs` in their order. It gives a tree for
  // each expression, or Arrow's capsules for those that `as_arrow` marks.
  nb::list compute(jagreduce_computation computation,
                   const std::vector<const jagreduce_expression*>& inputs,
                   const std::vector<bool>& as_arrow);

 private:
  struct Block {
    nb::object array;
    const char* data;
    int64_t count;
    int dtype;
  };

  static void* allocate(void* context, int32_t dtype, int64_t count);
  static int32_t has_been_interrupted(void* context);
  void add_arrow(jagreduce_keyword& keyword, nb::handle exporter);
  template <class Run>
  void run(Run run);
  nb::object array_of(const jagreduce_input& buffer);
  nb::object tree_of(const jagreduce_column& node);

  std::byte room_[2048];
  std::pmr::monotonic_buffer_resource arena_{room_, sizeof(room_)};
  jagreduce_request request_{};
  std::pmr::vector<jagreduce_keyword> keywords_{&arena_};
  std::pmr::forward_list<Column> arrays_{&arena_};
  std::pmr::vector<const Column*> columns_{&arena_};
  std::pmr::forward_list<jagreduce_arrow> exported_{&arena_};
  std::pmr::vector<nb::object> capsules_{&arena_};
  std::pmr::vector<Block> blocks_{&arena_};
  nb::handle allocate_;
  std::optional<nb::python_error> failure_;  // of an allocation, or of a signal's handler
  bool scratch_has_failed_ = false;
  bool is_small_ = true;
  bool chooses_;
  int given_outputs_ = 0;
};

}  // namespace jagreduce::python
