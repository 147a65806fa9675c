#include "cpu/row_loader.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "cpu/across.hpp"
#include "cpu/conversion.hpp"
#include "cpu/staging.hpp"

namespace jagreduce::detail::cpu {
namespace {

constexpr int kMask = kMostInputs;  // The mask is loaded after the inputs.
constexpr int kWidestCell = 8;
constexpr int kLargestElement = 16;

// The loops read this in place of a missing row.
alignas(
    kCacheLine) constinit char zero_row[(tuning::kWidestWindow + kWidestCell) * kLargestElement];
// This array of zeros serves as Rows::Input::shared when all cells read a row's first number.
constinit int32_t at_row_start[tuning::kWidestWindow];

}  // namespace

RowLoader::RowLoader(const Job& job, int cell_width)
    : job_(job), cell_width_(cell_width), is_across_(job.across != nullptr) {
  const Args& args = job.args;
  for (int k = 0; k < job.kernel->op->inputs; ++k)
    lists_are_runs_ &= job.is_per_sample(k) || (args.strides[k] == args.columns &&
                                                (args.columns == 1 || args.has_columns(k)));
  lists_are_runs_ &= args.gather.data == nullptr &&
                     (args.where.data == nullptr || (!args.where.is_bitmap && args.columns == 1));
  const int64_t span = args.sample_span;
  splits_cells_ = span > 1 && span < args.columns && span % cell_width != 0;
  const bool moves_elements = (is_across_ && !lists_are_runs_) || splits_cells_;
  copies_ = args.converts || moves_elements;
  const OperatorFacts& op = *job.kernel->op;
  can_widen_ = !moves_elements && widens_dense_rows(op.dtype, op.inputs) &&
               args.input_dtypes[0] == JAGREDUCE_FLOAT32 && args.input_dtypes[1] == op.dtype;
  rows_.widths = widths_;
}

bool RowLoader::are_full(const ItemRange& range, int64_t width) const {
  const Args& args = job_.args;
  const Index& index = job_.index;
  const int64_t last = range.first + range.count;
  const bool may_lack = args.where.data != nullptr || args.gather.data != nullptr;
  if (is_across_) {
    return !may_lack && index.kind == JAGREDUCE_OFFSETS &&
           (index.at(last) - index.at(range.first)) * args.columns == width * range.count;
  }
  for (int64_t item = range.first; may_lack && item < last; ++item) {
    if (args.row_of(item) < 0) return false;
  }
  return true;
}

// Appends the stored row and the width of each value in the range to `places_` and `widths_`.
void RowLoader::locate_values(const ItemRange& range) {
  const Args& args = job_.args;
  int64_t* places = places_ + rows_.count;
  const auto [first, count] = range;
  std::fill_n(widths_ + rows_.count, count, window_.width);
  int64_t signs = 0;  // This becomes negative if an entry of the gather is out of range.
  const auto copy_gather = [&, last_row = args.gather.rows - 1](const auto* entries) {
    for (int i = 0; i < range.count; ++i) {
      const int64_t entry = places[i] = entries[range.first + i];
      signs |= entry | wrapping_sub(last_row, entry);
    }
  };
  if (args.gather.data == nullptr) {
    for (int i = 0; i < count; ++i) places[i] = first + i;
  } else if (args.gather.dtype == JAGREDUCE_INT64) {
    copy_gather(static_cast<const int64_t*>(args.gather.data));
  } else if (args.gather.dtype == JAGREDUCE_INT32) {
    copy_gather(static_cast<const int32_t*>(args.gather.data));
  } else {
    copy_gather(static_cast<const uint32_t*>(args.gather.data));
  }
  if (signs >= 0 && args.where.data == nullptr) return;
  const Where where = args.where;
  const int width = window_.width;
  int32_t* widths = widths_ + rows_.count;
  int64_t missing = 0;
  for (int i = 0; i < count; ++i) {
    const int64_t is_excluded = -int64_t{where.excludes(first + i)};
    const int64_t place = args.gather.row_of(places[i] | is_excluded);
    places[i] = place | place >> 63;
    widths[i] = width & ~static_cast<int32_t>(place >> 63);
    missing |= place;
  }
  has_missing_ |= missing < 0;
}

// Across lists, appends to `places_` and `widths_` the part of each list that lies in the window.
void RowLoader::locate_lists(const ItemRange& range) {
  int64_t* __restrict places = places_ + rows_.count;
  int32_t* __restrict widths = widths_ + rows_.count;
  const int64_t columns = job_.args.columns;
  const int count = range.count;
  with_bounds(job_.index, range.first, [&](const auto* starts, const auto* stops) {
    prefetch_next(stops, count);
    // In the first window of a flat column, a list's start and length serve as they are. The
    // general loop below is needed only if a list is very long, or is empty and starts outside the
    // values.
    if (window_.column == 0 && columns == 1) {
      const int64_t values = job_.index.values;
      int64_t signs = 0;
      for (int k = 0; k < count; ++k) {
        const int64_t length = wrapping_sub(stops[k], starts[k]);
        signs |= starts[k] | wrapping_sub(values, stops[k]) | (INT32_MAX - length);
        places[k] = starts[k];
        widths[k] = static_cast<int32_t>(length);
      }
      if (signs >= 0) return;
    }
    for (int k = 0; k < count; ++k) {
      const int64_t left = wrapping_sub(stops[k], starts[k]) * columns - window_.column;
      places[k] = left > 0 ? starts[k] * columns + window_.column : -1;
      widths[k] = static_cast<int32_t>(std::clamp<int64_t>(left, 0, window_.width));
    }
    has_missing_ = true;
  });
}

RowLoader::Source RowLoader::source_of(int k) {
  const Args& args = job_.args;
  const auto [column, width] = window_;
  const int padding = -width & (cell_width_ - 1);
  if (k == kMask) {
    const char* bytes = reinterpret_cast<const char*>(args.where.data) + args.where.offset;
    return {bytes, 1, args.value_count, places_, 1, 0, width, padding};
  }
  const auto* data = static_cast<const char*>(args.inputs[k]);
  const int size = job_.input_size(k);
  rows_.inputs[k].shared = nullptr;
  if (is_across_ && job_.is_per_sample(k)) {
    rows_.inputs[k].shared = at_row_start;
    return {data, size, job_.index.lists, items_, 1, 0, 1, 0};
  }
  if (is_across_)
    return {data, size, args.value_count * args.columns, places_, 1, 0, width, padding};

  const bool is_per_sample = job_.is_per_sample(k);
  const int64_t span = is_per_sample ? args.sample_span : args.has_columns(k) ? 1 : args.columns;
  const int64_t rows = is_per_sample ? args.value_count : args.gather.rows;
  Source source{data,
                size,
                (rows - 1) * args.strides[k] + args.columns / span,
                is_per_sample ? items_ : places_,
                args.strides[k],
                column,
                width,
                padding};
  if (span == 1) return source;
  source.first = column / span;
  source.length = static_cast<int>((column + width - 1) / span - source.first + 1);
  source.padding = 0;
  rows_.inputs[k].shared = source.length == 1 ? at_row_start : shared_;
  for (int cell = 0; source.length > 1 && cell * cell_width_ < width; ++cell)
    shared_[cell] = static_cast<int32_t>((column + cell * cell_width_) / span - source.first);
  return source;
}

// Points the loops at the rows where they are stored. Rows so near the input's end that the loops
// would read past it are copied to a padded buffer.
void RowLoader::point_in_place(const Source& source, Loaded& loaded) {
  const int count = rows_.count;
  const int64_t* __restrict places = source.places;
  const void** __restrict rows = loaded.rows;
  const auto step = static_cast<uint64_t>(source.stride * source.size);
  const char* first = origin_of(source.data, -source.first * source.size);
  const int64_t last_safe = source.last_safe_place();
  int64_t signs = 0;
  const auto point = [&](auto bytes_to) {
    for (int i = 0; i < count; ++i) {
      signs |= last_safe - places[i];
      rows[i] = origin_of(first, -static_cast<int64_t>(bytes_to(static_cast<uint64_t>(places[i]))));
    }
  };
  // The baseline instruction set can shift vectors of 64 bits, but cannot multiply them.
  if (const int shift = std::countr_zero(step); std::has_single_bit(step)) {
    point([shift](uint64_t place) { return place << shift; });
  } else {
    point([step](uint64_t place) { return place * step; });
  }
  for (int i = 0; has_missing_ && i < count; ++i) rows[i] = places[i] < 0 ? zero_row : rows[i];
  if (signs >= 0) return;

  const int64_t tail = lesser((last_safe + 1) * source.stride + source.first, source.elements);
  const int64_t bytes = greater<int64_t>(source.elements - tail, 0) * source.size;
  char* copy = loaded.room.reserve(bytes + (source.length + source.padding) * source.size);
  if (bytes > 0) std::memcpy(copy, source.data + tail * source.size, bytes);
  for (int i = 0; i < count; ++i) {
    if (places[i] > last_safe)
      rows[i] = copy + (places[i] * source.stride + source.first - tail) * source.size;
  }
}

// Converts the rows of input k to the operator's type in a scratch buffer, and points the loops
// there.
void RowLoader::convert_rows(int k, const Source& source) {
  const int dtype = job_.kernel->op->dtype;
  const Converter convert = converter_for(job_.args.input_dtypes[k], dtype);
  const int count = rows_.count;
  const int64_t size = facts(dtype).size;
  const int64_t padded = source.length + source.padding;
  const int64_t* places = source.places;
  Loaded& loaded = loaded_[k];
  const auto element_at = [&](int64_t place) { return place * source.stride + source.first; };
  const auto stored = [&](int64_t element) {
    return origin_of(source.data, -element * source.size);
  };

  // The minimum is taken as unsigned, so that it ignores the -1 of a missing row.
  uint64_t least = INT64_MAX;
  int64_t greatest = -1;
  for (int i = 0; i < count; ++i) {
    least = lesser(least, static_cast<uint64_t>(places[i]));
    greatest = greater(greatest, places[i]);
  }
  const int64_t first = greatest < 0 ? 0 : element_at(static_cast<int64_t>(least));
  const int64_t reach = greatest < 0 ? 0 : element_at(greatest) + source.length - first;
  // Rows that lie close together are converted as one run, with the gaps between them.
  if (reach <= 2 * count * padded) {
    char* room = loaded.room.reserve((reach + padded) * size);
    convert(stored(first), lesser(reach, source.elements - first), room);
    for (int i = 0; i < count; ++i)
      loaded.rows[i] = places[i] < 0 ? zero_row : room + (element_at(places[i]) - first) * size;
    return;
  }
  char* room = loaded.room.reserve(count * padded * size);
  for (int i = 0; i < count; ++i, room += padded * size) {
    const char* later = stored(element_at(places[lesser(i + Rows::kPadding, count - 1)]));
    for (int at = 0; at < source.length * source.size; at += kCacheLine) prefetch(later, at);
    loaded.rows[i] = room;
    if (places[i] >= 0)
      convert(stored(element_at(places[i])), lesser(widths_[i], source.length), room);
  }
}

// Copies input k one element at a time, which serves any layout. For k == kMask, it writes whether
// each element is present.
void RowLoader::copy_by_elements(int k) {
  const Args& args = job_.args;
  const int64_t size = k == kMask ? 1 : facts(job_.kernel->op->dtype).size;
  int64_t total = window_.width + cell_width_;
  for (int i = 0; i < rows_.count; ++i) total += lesser(widths_[i], window_.width);
  char* room = loaded_[k].room.reserve(total * size);
  int64_t elements[2 * tuning::kWidestWindow];
  int waiting = 0;
  const auto flush = [&] {
    if (k != kMask && args.gather.rows > 0) stage_elements(job_, k, elements, waiting, room);
    room += std::exchange(waiting, 0) * size;
  };
  for (int i = 0; i < rows_.count; ++i) {
    if (waiting > tuning::kWidestWindow) flush();
    loaded_[k].rows[i] = room + waiting * size;
    int64_t value = !is_across_         ? items_[i]
                    : args.columns == 1 ? places_[i]
                                        : places_[i] / args.columns;
    int64_t column = is_across_ ? places_[i] - value * args.columns : window_.column;
    for (const int stop = waiting + lesser(widths_[i], window_.width); waiting < stop; ++waiting) {
      if (!is_across_) {
        elements[waiting] = value * args.strides[k] + column / args.sample_span;
      } else if (const int64_t row = args.row_of(value); k == kMask) {
        room[waiting] = row >= 0 ? 1 : 0;
      } else {
        elements[waiting] = args.element_of(k, greater<int64_t>(row, 0), column);
      }
      if (++column < args.columns) continue;
      column = 0;
      ++value;
    }
  }
  flush();
}

const Rows& RowLoader::load_pointers(std::span<const ItemRange> ranges, const Window& window) {
  const Args& args = job_.args;
  window_ = window;
  has_missing_ = false;
  rows_.count = 0;
  rows_.width = window.width;
  for (const ItemRange& range : ranges) {
    for (int i = 0; args.sample_span > 0 && i < range.count; ++i)
      items_[rows_.count + i] = range.first + i;
    is_across_ ? locate_lists(range) : locate_values(range);
    rows_.count += range.count;
  }
  const bool by_elements = is_across_ && !lists_are_runs_;
  const auto pad = [&](Loaded& loaded) {
    std::fill_n(loaded.rows + rows_.count, 2 * Rows::kPadding, zero_row);
    return loaded.rows;
  };
  std::fill_n(widths_ + rows_.count, Rows::kPadding, 0);
  for (int k = 0; k < job_.kernel->op->inputs; ++k) {
    if (job_.is_per_sample(k) ? splits_cells_ : by_elements) {
      copy_by_elements(k);
    } else if (converts(k)) {
      convert_rows(k, source_of(k));
    } else {
      point_in_place(source_of(k), loaded_[k]);
    }
    rows_.inputs[k].rows = pad(loaded_[k]);
  }
  if (is_across_ && (args.where.data != nullptr || args.gather.data != nullptr)) {
    by_elements ? copy_by_elements(kMask) : point_in_place(source_of(kMask), loaded_[kMask]);
    rows_.present = pad(loaded_[kMask]);
  }
  const bool is_stream = args.gather.data == nullptr && (!args.converts || rows_.has_narrow_values);
  const int64_t row_bytes = is_across_ ? 0 : args.strides[0] * job_.input_size(0);
  rows_.prefetch_bytes =
      is_stream && row_bytes * Rows::kPadding < tuning::kPrefetchBytes ? tuning::kPrefetchBytes : 0;
  return rows_;
}

// Describes consecutive rows of input k by a pointer and a stride, converting them if necessary.
// Returns false if they are near the input's end, or need converting and have wide gaps between
// them.
bool RowLoader::point_at_run(int k, const ItemRange& range) {
  const bool is_converted = converts(k);
  const Source source = source_of(k);
  const int dtype = job_.kernel->op->dtype;
  const int64_t size = is_converted ? facts(dtype).size : source.size;
  const char* first = source.data + (range.first * source.stride + source.first) * source.size;
  if (is_converted) {
    const int64_t padded = source.length + source.padding;
    if (source.stride > 2 * padded) return false;
    char* room =
        loaded_[k].room.reserve(((range.count + Rows::kPadding) * source.stride + padded) * size);
    converter_for(job_.args.input_dtypes[k], dtype)(
        first, (range.count - 1) * source.stride + source.length, room);
    first = room;
  } else if (range.first + range.count + Rows::kPadding > source.last_safe_place()) {
    return false;
  }
  rows_.inputs[k] = {nullptr, first, source.stride * size, rows_.inputs[k].shared};
  return true;
}

const Rows& RowLoader::load_dense(std::span<const ItemRange> ranges, const Window& window) {
  const Args& args = job_.args;
  window_ = window;
  rows_.has_narrow_values = can_widen_;
  bool is_run = ranges.size() == 1 && ranges[0].count > 0 && !is_across_ && !splits_cells_ &&
                args.where.data == nullptr && args.gather.data == nullptr;
  for (int k = 0; k < job_.kernel->op->inputs && is_run; ++k) is_run = point_at_run(k, ranges[0]);
  if (!is_run) return load_pointers(ranges, window);
  has_missing_ = false;
  rows_.count = ranges[0].count;
  rows_.width = window.width;
  const int64_t ahead =
      greater<int64_t>(Rows::kPadding * rows_.inputs[0].stride, tuning::kPrefetchBytes);
  rows_.prefetch_bytes = args.converts && !can_widen_ ? 0 : ahead;
  return rows_;
}

}  // namespace jagreduce::detail::cpu
