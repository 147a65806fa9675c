// Tokens of JSON as people and Python write it. A strict JSON library would refuse NaN, Infinity
// and JSON Lines, and would round integers that are written with an exponent.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

#include "common/suggest.hpp"

namespace jagreduce::cli {

class Scanner {
 public:
  Scanner(std::string_view text, std::string file) : text_(text), file_(std::move(file)) {
    if (text_.starts_with("\xEF\xBB\xBF")) text_.remove_prefix(3);
    if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) {
      fail("the text is UTF-16; save it as UTF-8");
    }
  }

  // Skips whitespace, and returns the next character without consuming it, or '\0' at the end.
  char peek() {
    token_ = at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  bool at_end() { return peek() == '\0' && at_ == text_.size(); }

  bool take(char symbol) {
    if (peek() != symbol) return false;
    ++at_;
    return true;
  }

  void expect(char symbol) {
    if (!take(symbol)) unexpected(std::string("'") + symbol + "'");
  }

  // Reads a bare word or number, or the contents of a string with its escapes left undecoded.
  std::string_view word() {
    const bool is_quoted = take('"');
    size_t end = text_.find_first_of(is_quoted ? "\\\"\n" : ",:[]{}\" \t\r\n", at_);
    while (is_quoted && end < text_.size() && text_[end] == '\\') {
      end = text_.find_first_of("\\\"\n", end + 2);
    }
    const std::string_view word = text_.substr(at_, end - at_);
    if (!is_quoted && word.empty()) unexpected("a value");
    at_ += word.size();
    if (is_quoted && (at_ == text_.size() || text_[at_++] != '"')) fail("this string has no end");
    return word;
  }

  // Reads an object's key and the colon after it. An error raised next will point at the key.
  std::string key() {
    std::string name(word());
    if (name.find('\\') != std::string::npos) {
      const auto decoded = nlohmann::json::parse('"' + name + '"', nullptr, false);
      if (!decoded.is_string()) fail("this key has a wrong escape");
      name = decoded.get<std::string>();
    }
    const size_t start = token_;
    expect(':');
    token_ = start;
    return name;
  }

  // Passes over one value of any kind and depth.
  void skip_value() {
    std::string closers;
    do {
      if (take('[') || take('{')) {
        closers += text_[at_ - 1] == '[' ? ']' : '}';
      } else if (!closers.empty() && take(closers.back())) {
        closers.pop_back();
      } else if (closers.empty() || !(take(',') || take(':'))) {
        word();
      }
    } while (!closers.empty());
  }

  bool take_null() {
    if (peek() != 'n' || text_.substr(at_, 4) != "null") return false;
    at_ += 4;
    return true;
  }

  // Calls `item` for each element up to the closing symbol.
  template <class Item>
  void each(char open, char close, Item item) {
    expect(open);
    if (take(close)) return;
    do {
      item();
    } while (take(','));
    if (!take(close)) unexpected(std::string("',' or '") + close + "'");
  }

  [[noreturn]] void unexpected(const std::string& wanted) {
    fail(
        "expected " + wanted +
        (at_end() ? ", but the text ends" : " before " + detail::in_quotes(text_.substr(at_, 12))));
  }

  // Throws an error with the line and column of the most recent token.
  [[noreturn]] void fail(const std::string& problem) const {
    const std::string_view before = text_.substr(0, token_);
    throw std::runtime_error(file_ + ":" + std::to_string(std::ranges::count(before, '\n') + 1) +
                             ":" + std::to_string(token_ - before.rfind('\n')) + ": " + problem);
  }

 private:
  std::string_view text_;
  std::string file_;
  size_t at_ = 0;
  size_t token_ = 0;
};

}  // namespace jagreduce::cli
