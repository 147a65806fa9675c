// A case of the one-thread benchmarks: its input, its contenders and their check.
#pragma once

#include "cpu_input.hpp"
#include "layouts.hpp"

namespace jagreduce::bench {

using std::vector;

// A case, once its input exists. Each call fills `out`, with what `expected` holds.
struct Prepared {
  vector<std::function<void()>> calls;
  std::span<std::byte> out;
  vector<std::byte> expected;
  std::shared_ptr<void> input;
};

// An input may state a relative tolerance, and its results are then floats.
template <class Input>
bool agree(std::span<const std::byte> got, std::span<const std::byte> expected) {
  if constexpr (requires { Input::kTolerance; }) {
    const auto floats = [](auto bytes) {
      return std::span(reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float));
    };
    return std::ranges::equal(floats(got), floats(expected), [](float a, float b) {
      return std::abs(a - b) <= Input::kTolerance * std::abs(b);
    });
  }
  return std::ranges::equal(got, expected);
}

// `compute_expected` fills the output too. A contender whose name starts with "~" does other work,
// for comparison, so its result is not checked here.
template <class Input, class Make, class Expected, class... Calls>
void add_case(const std::string& name, const vector<std::string>& names, Make make,
              Expected compute_expected, Calls... calls) {
  const auto prepared = [=] {
    return Latest<int>::get<Prepared>(name, [&] {
      const auto input = std::make_shared<Input>(make());
      compute_expected(*input);
      const auto out = std::as_writable_bytes(std::span(input->out));
      return Prepared{
          {[calls, &held = *input] { calls(held); }...}, out, {out.begin(), out.end()}, input};
    });
  };
  vector<Contender> contenders;
  for (size_t k = 0; k < names.size(); ++k) {
    const bool is_checked = !names[k].starts_with('~');
    contenders.push_back(
        {name + "/" + names[k].substr(is_checked ? 0 : 1), [=]() -> Trial {
           const auto input = prepared();
           Trial trial{[=] { return timed(input->calls[k], 1); },
                       [=] { std::ranges::fill(input->out, std::byte{77}); }, nullptr};
           if (is_checked)
             trial.is_right = [=] { return agree<Input>(input->out, input->expected); };
           return trial;
         }});
  }
  add_in_turns(contenders, 7);
}

struct Flat {
  std::shared_ptr<Lists> lists;
  vector<float> values;
  vector<float> out = vector<float>(lists->count());

  Flat(Shape shape, int64_t work, float (*value)(int64_t) = value_at<float>)
      : lists(lists_of(shape, work)), values(lists->parents.size()) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = value(static_cast<int64_t>(i));
  }
  [[nodiscard]] Index index() const { return offsets(lists->offsets); }
};

}  // namespace jagreduce::bench
