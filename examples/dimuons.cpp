// Finds the collisions that have two muons of opposite charge with a mass near the Z boson's.
#include <iostream>
#include <jagreduce/expressions.hpp>

int main() {
  using jagreduce::Column;
  namespace lazy = jagreduce::lazy;

  // Three collisions have two, one and three muons.
  const int32_t offsets[] = {0, 2, 3, 6};
  const float pt[] = {45, 46, 30, 20, 25, 4};
  const float eta[] = {0.1, 0.2, 1.0, -0.5, 0.3, 2.0};
  const float phi[] = {0.0, 3.1, 1.0, 0.4, 0.9, -2.0};
  const int8_t charge[] = {1, -1, 1, 1, -1, -1};
  const Column muons = Column::records({{"pt", pt}, {"eta", eta}, {"phi", phi}, {"charge", charge}})
                           .in_lists(offsets);

  const lazy::Element muon = lazy::each(muons, "muon");
  const auto [a, b] = lazy::combinations<2>(muon[muon["pt"] > 5]);
  const auto mass =
      sqrt(2 * a["pt"] * b["pt"] * (cosh(a["eta"] - b["eta"]) - cos(a["phi"] - b["phi"])));
  const lazy::Over opposite{.where = a["charge"] != b["charge"]};
  const auto has_z = lazy::any((mass > 60) & (mass < 120), opposite);
  const auto plot = lazy::histogram({lazy::bins(mass, 3, 0, 120)}, opposite);

  // Only now is anything read. The pairs and their masses are never stored.
  const auto results = lazy::compute({has_z, plot});
  std::cout << results[0] << '\n';            // [1, 0, 0]
  std::cout << results[1].content() << '\n';  // [0, 1, 0, 1, 0]
}
