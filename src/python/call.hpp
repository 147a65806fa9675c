// Converts Python arguments for one call of jagreduce_apply, jagreduce_apply_arrow or
// jagreduce_compute, makes the call, and converts its results back to Python objects.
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
  // can be read in place. Returns false for any other value. `name` and `value` must outlive the
  // call.
  bool add_plain(const char* name, nb::handle value);
  // Adds a keyword as add_plain does, but also accepts a Column, an object that exports to Arrow,
  // or a tuple. For `out`, the tuple holds Columns. For other keywords, it holds a rounded number
  // and the text of the exact one.
  void add(const char* name, nb::handle value);
  void add_integer(const char* name, int64_t integer);

  // Chooses the allocator and the device. Unless `allocate` is None, memory comes from
  // `allocate(dtype, count)`, which returns an array and its address, and not from NumPy. Unless
  // `stream` is None, the call runs on the GPU.
  void place(nb::handle allocate, nb::handle stream);

  // Runs the call, and returns a tree of arrays for each result. See `Tree` in _core.pyi.
  nb::list apply();
  // Runs the call, and returns each result as Arrow capsules: a stream if `as_streams` is set, and
  // otherwise a pair of a schema and an array.
  nb::list apply_arrow(bool as_streams);
  // Computes expressions. Keyword k, which must be a column, is bound to inputs[k]. Returns a tree
  // for each expression, or Arrow capsules for those that `as_arrow` marks.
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
  // The exception that the allocator or a signal handler raised inside a callback.
  std::optional<nb::python_error> failure_;
  bool scratch_has_failed_ = false;
  // Whether the call is short enough to run without releasing the GIL.
  bool is_small_ = true;
  // Whether the function is min_by or max_by.
  bool is_min_or_max_by_;
  int given_outputs_ = 0;
};

}  // namespace jagreduce::python
