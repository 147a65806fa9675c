// Copies selected entries of Arrow arrays of any type. This is used to concatenate chunks, and to
// fetch the elements that min_by and max_by chose.
#include <charconv>
#include <optional>
#include <unordered_map>
#include <utility>

#include "arrow/built.hpp"
#include "arrow/formats.hpp"

namespace jagreduce::detail::arrow {
namespace {

// Returns `part` with `first` added to each position, so that it selects from the array `longer`.
Part moved(Space& space, const Part& part, int64_t first, const ArrayView& longer) {
  if (part.is_range()) return {part.first + first, part.count};
  auto* places = space.take<int64_t>(part.count);
  space.each(part.count, Locate{part, {}, {}, false, true, first, space.bad_entries(), places});
  return {0, part.count, int64_buffer(places, part.count), longer.length(), true};
}

// An entry of Arrow's string view layout. A string of up to kLongestInView bytes follows its size
// inline. For a longer one, the view has its first bytes, the number of a data buffer, and its
// offset in that buffer.
struct View {
  int32_t size;
  char prefix[4];
  int32_t buffer;
  int32_t place;
};
constexpr int32_t kLongestInView = 12;

// Returns the bytes of entry i, if it is a string or has a fixed width, and is not null. The array
// must be in host memory.
std::optional<std::string_view> bytes_at(const ArrayView& of, int64_t i) {
  const std::string_view format = of.format();
  const auto text = [&](int64_t buffer, int64_t first, int64_t size) {
    return size > 0 ? std::string_view(static_cast<const char*>(of.buffer(buffer)) + first, size)
                    : "";
  };
  if (of.type->dictionary != nullptr || !of.validity().present(i)) return std::nullopt;
  if (const int64_t width = fixed_width(format); width > 0)
    return text(1, (of.offset() + i) * width, width);
  if (format == "vu" || format == "vz") {
    const int64_t at = of.offset() + i;
    const auto view = load<View>(of.buffer(1), at);
    if (view.size > kLongestInView) return text(2 + int64_t{view.buffer}, view.place, view.size);
    return text(1, at * int64_t{sizeof(View)} + int64_t{sizeof(view.size)}, view.size);
  }
  if (!is_string(format)) return std::nullopt;
  const Buffer offsets = of.elements(1, format[0] < 'a' ? JAGREDUCE_INT64 : JAGREDUCE_INT32, 1);
  return text(2, integer_at(offsets, i), integer_at(offsets, i + 1) - integer_at(offsets, i));
}

class Taker {
 public:
  Taker(Space& space, std::span<const Piece> pieces)
      : space_(space), pieces_(pieces), type_(*pieces[0].of.type), format_(pieces[0].of.format()) {
    built_ = {std::string(format_), type_.name != nullptr ? type_.name : "",
              std::string(metadata_of(type_)), type_.flags};
    for (const Piece& piece : pieces) built_.length += piece.part.count;
  }

  BuiltArray take() && {
    if (format_ == "n") {
      built_.null_count = built_.length;
    } else if (format_ == "+r") {
      take_runs();
    } else if (format_.starts_with("+u")) {
      take_unions();
    } else {
      present_ = bits([](const ArrayView& of) { return of.validity(); });
      built_.add_validity(space_, present_);
      take_contents();
    }
    if (built_.null_count != 0) built_.flags |= kNullable;
    return std::move(built_);
  }

 private:
  // Calls visit(piece, done) for each piece, where `done` is the number of entries before it.
  template <class Visit>
  void for_each_piece(Visit visit) const {
    int64_t done = 0;
    for (const Piece& piece : pieces_) visit(piece, std::exchange(done, done + piece.part.count));
  }

  // Builds a child array and adds it to `children`. piece_of(piece, done) selects the child's
  // entries for each piece.
  template <class PieceOf>
  void add_child(std::vector<BuiltArray>& children, PieceOf piece_of) {
    std::vector<Piece> inner;
    for_each_piece(
        [&](const Piece& piece, int64_t done) { inner.push_back(piece_of(piece, done)); });
    children.push_back(arrow::take(space_, inner));
  }

  template <class MaskOf>
  Mask bits(MaskOf mask_of) {
    auto* bytes = space_.take<uint8_t>(built_.length);
    for_each_piece([&](const Piece& piece, int64_t done) {
      const int64_t count = piece.part.count;
      space_.each(ceil_div(count, 8), MaskToBytes{joined(space_, {}, piece.part, mask_of(piece.of)),
                                                  count, bytes + done});
    });
    return {bytes};
  }

  void copy(const void* from, const Part& part, int64_t width, char* to) {
    const auto* bytes = static_cast<const char*>(from);
    if (part.is_range()) return space_.copy(to, bytes + part.first * width, part.count * width);
    space_.each(part.count, Take{bytes, width, width, part, space_.bad_entries(), to});
  }

  char* add_fixed(int64_t buffer, int64_t width) {
    char* all = space_.take<char>(times(built_.length, width));
    for_each_piece([&](const Piece& piece, int64_t done) {
      copy(static_cast<const char*>(piece.of.buffer(buffer)) + piece.of.offset() * width,
           piece.part, width, all + done * width);
    });
    built_.buffers.push_back(all);
    return all;
  }

  const void* narrowed(const int64_t* integers, int64_t count, int dtype) {
    if (dtype == JAGREDUCE_INT64) return integers;
    char* narrow = space_.take<char>(count * facts(dtype).size);
    space_.each(count, Convert{int64_buffer(integers, count), dtype, space_.new_flag(), narrow});
    return narrow;
  }

  void take_contents() {
    if (type_.dictionary != nullptr) return take_codes();
    if (format_ == "b")
      return built_.buffers.push_back(
          bitmap_of(space_, bits([](const ArrayView& of) { return of.bits(1); }), built_.length));
    if (format_ == "vu" || format_ == "vz") return take_views();
    if (const int64_t width = fixed_width(format_); width > 0 || format_ == "w:0")
      return static_cast<void>(add_fixed(1, width));
    if (format_ != "+s") return take_lists();
    for (int64_t k = 0; k < type_.n_children; ++k)
      add_child(built_.children, [&](const Piece& piece, int64_t /*done*/) {
        return Piece{piece.of.child(k),
                     moved(space_, piece.part, piece.of.offset(), piece.of.child(k))};
      });
  }

  // Copies a dictionary-encoded array. Consumers expect a dictionary without duplicates, so on the
  // CPU equal entries in the dictionaries of several pieces get one code.
  void take_codes() {
    const int own = dtype_of_numbers(format_);
    auto* codes = space_.take<int64_t>(built_.length);
    std::unordered_map<std::string_view, int64_t> known;
    int64_t entries = 0;
    add_child(built_.dictionary, [&](const Piece& piece, int64_t done) {
      const ArrayView dictionary = piece.of.dictionary();
      const int64_t size = dictionary.length();
      Part kept{0, size};
      auto* renumbered = const_cast<int64_t*>(counted(space_, entries, 1, size));
      if (pieces_.size() > 1 && !space_.is_gpu()) {
        auto* firsts = space_.take<int64_t>(size);
        int64_t count = 0;
        for (int64_t k = 0; k < size; ++k) {
          const std::optional<std::string_view> bytes = bytes_at(dictionary, k);
          renumbered[k] =
              bytes ? known.emplace(*bytes, entries + count).first->second : entries + count;
          if (renumbered[k] == entries + count) firsts[count++] = k;
        }
        kept = {0, count, int64_buffer(firsts, count), size};
      }
      entries += kept.count;
      const int64_t count = piece.part.count;
      space_.each(count, Locate{piece.part, present_.from(done), piece.of.elements(1, own), false,
                                false, 0, space_.bad_entries(), codes + done});
      copy(renumbered, {0, count, int64_buffer(codes + done, count), size, true}, sizeof(int64_t),
           reinterpret_cast<char*>(codes + done));
      return Piece{dictionary, kept};
    });
    const int dtype =
        entries == 0 || std::cmp_less_equal(entries - 1, integer_max(own)) ? own : JAGREDUCE_INT64;
    built_.format = format_of(dtype);
    built_.buffers.push_back(narrowed(codes, built_.length, dtype));
  }

  // Writes the sizes of a piece's lists or strings, and returns the selection of their elements or
  // bytes.
  Part entries_of(const Piece& piece, const Mask& present, int64_t available, int64_t* sizes) {
    Column* lists = lists_of(space_, piece.of);
    if (lists == nullptr)
      wrong_type("jagreduce cannot copy entries of Arrow's format " + std::string(format_));
    lists->content = space_.keep(node_of(JAGREDUCE_COLUMN_OPAQUE, available));
    const Part& part = piece.part;
    const bool is_regular = lists->kind == JAGREDUCE_COLUMN_REGULAR;
    if (is_regular && part.is_range())
      return {lists->first + part.first * lists->size, part.count * lists->size};
    const bool is_contiguous = lists->kind == JAGREDUCE_COLUMN_OFFSETS && part.is_range();
    auto* starts = space_.take<int64_t>(part.count);
    space_.each(part.count,
                MeasureLists{list_reader({lists, part, {}}, is_contiguous ? Mask{} : present),
                             space_.bad_entries(), starts, nullptr, sizes});
    space_.refuse_bad_entries();
    const int64_t* offsets = is_regular ? counted(space_, 0, lists->size, part.count + 1)
                                        : space_.add_up(sizes, part.count);
    const int64_t entries = space_.read(int64_buffer(offsets, part.count + 1), part.count);
    if (is_contiguous) return {entries > 0 ? space_.read(lists->data, part.first) : 0, entries};
    return at_positions(
        int64_buffer(expanded(space_, offsets, part.count, entries, starts, 1), entries),
        *lists->content, is_regular);
  }

  void take_lists() {
    const int64_t length = built_.length;
    const bool has_child = format_.starts_with('+');
    auto* sizes = space_.take<int64_t>(length);
    std::vector<Piece> inner;
    int64_t entries = 0;
    for_each_piece([&](const Piece& piece, int64_t done) {
      const ArrayView content = has_child ? piece.of.child(0) : piece.of;
      entries +=
          inner
              .emplace_back(Piece{
                  content, entries_of(piece, present_.from(done),
                                      has_child ? content.length() : kLargestCount, sizes + done)})
              .part.count;
    });
    if (has_child) built_.children.push_back(arrow::take(space_, inner));
    if (format_.starts_with("+w")) return;
    char& last = built_.format.back();  // a capital letter means 64 bits
    if (entries > INT32_MAX && format_ == "+m")
      overflow("the maps have too many entries for one Arrow array");
    if (entries > INT32_MAX && last >= 'a') last = static_cast<char>(last - 'a' + 'A');
    const int dtype = last < 'a' ? JAGREDUCE_INT64 : JAGREDUCE_INT32;
    built_.buffers.push_back(narrowed(space_.add_up(sizes, length), length + 1, dtype));
    if (format_.starts_with("+v")) built_.buffers.push_back(narrowed(sizes, length, dtype));
    if (has_child) return;
    char* bytes = space_.take<char>(entries);
    built_.buffers.push_back(bytes);
    for (const auto& [strings, part] : inner) {
      if (part.count > 0)
        copy(strings.buffer(2), part, 1, std::exchange(bytes, bytes + part.count));
    }
  }

  // Copies a run-end encoded array. Each entry becomes a run of its own.
  void take_runs() {
    const ArrayView ends = pieces_[0].of.child(0);
    const int own = dtype_of_numbers(ends.format());
    const int dtype = std::cmp_less_equal(built_.length, integer_max(own)) ? own : JAGREDUCE_INT64;
    built_.children.push_back({.format = format_of(dtype),
                               .name = "run_ends",
                               .flags = 0,
                               .length = built_.length,
                               .buffers = {nullptr, narrowed(counted(space_, 1, 1, built_.length),
                                                             built_.length, dtype)}});
    add_child(built_.children, [&](const Piece& piece, int64_t /*done*/) {
      const int64_t count = piece.part.count;
      auto* runs = space_.take<int64_t>(count);
      space_.each(count, Locate{piece.part,
                                {},
                                piece.of.child(0).elements(1, own),
                                true,
                                false,
                                piece.of.offset(),
                                space_.bad_entries(),
                                runs});
      return Piece{piece.of.child(1),
                   {0, count, int64_buffer(runs, count), piece.of.child(1).length(), true}};
    });
  }

  void refuse_gpu(const char* what) const {
    if (space_.is_gpu()) wrong_type(std::string(what) + " are copied only on the CPU");
  }

  void take_views() {
    refuse_gpu("string views");
    auto* views = reinterpret_cast<View*>(add_fixed(1, sizeof(View)));
    auto* total = space_.take<int64_t>(1);
    *total = 0;
    for (int64_t i = 0; i < built_.length; ++i) {
      if (!present_.present(i)) views[i] = {};
      if (views[i].size > kLongestInView) *total += views[i].size;
    }
    if (*total > INT32_MAX) overflow("the strings have over 2 GiB; cast them to large strings");
    char* bytes = space_.take<char>(*total);
    int32_t used = 0;
    for_each_piece([&](const Piece& piece, int64_t done) {
      for (View& view : std::span(views + done, piece.part.count)) {
        if (view.size <= kLongestInView) continue;
        std::memcpy(
            bytes + used,
            static_cast<const char*>(piece.of.buffer(2 + int64_t{view.buffer})) + view.place,
            view.size);
        view.buffer = 0;
        view.place = std::exchange(used, used + view.size);
      }
    });
    built_.buffers.insert(built_.buffers.end(), {bytes, total});
  }

  // Copies a union. Every child gets an entry for each entry of the union, which is null unless the
  // entry belongs to that child. A union has no validity bitmap, so a null is stored in its first
  // child.
  void take_unions() {
    refuse_gpu("unions");
    const bool is_dense = format_.starts_with("+ud");
    auto* ids = reinterpret_cast<int8_t*>(add_fixed(0, 1));
    if (is_dense)
      built_.buffers.push_back(
          narrowed(counted(space_, 0, 1, built_.length), built_.length, JAGREDUCE_INT32));
    const char* listed = format_.data() + 3;  // at the colon or comma before each child's id
    for (int64_t k = 0; k < type_.n_children && listed < format_.end(); ++k) {
      int8_t id = 0;
      listed = std::from_chars(listed + 1, format_.end(), id).ptr;
      add_child(built_.children, [&](const Piece& piece, int64_t done) {
        const int64_t count = piece.part.count;
        auto* places = space_.take<int64_t>(count);
        for (int64_t i = 0; i < count; ++i) {
          const int64_t at = piece.part.at(i);
          if (at < 0 && k == 0) ids[done + i] = id;
          places[i] = at < 0 || ids[done + i] != id ? -1
                      : is_dense ? integer_at(piece.of.elements(1, JAGREDUCE_INT32), at)
                                 : piece.of.offset() + at;
        }
        return Piece{piece.of.child(k),
                     {0, count, int64_buffer(places, count), piece.of.child(k).length(), true}};
      });
    }
  }

  Space& space_;
  std::span<const Piece> pieces_;
  const ArrowSchema& type_;
  std::string_view format_;
  BuiltArray built_;
  Mask present_;
};

}  // namespace

BuiltArray take(Space& space, std::span<const Piece> pieces) { return Taker(space, pieces).take(); }

}  // namespace jagreduce::detail::arrow
