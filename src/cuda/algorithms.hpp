// Starts the methods other than reductions: scans, per-value formulas, broadcasts and sorts. All
// accept offsets, and some accept starts and stops. Each sets `header->bad` if the index is
// invalid.
#pragma once

#include "cuda/strategies.hpp"

namespace jagreduce::detail::cuda {

// Starts a scan or a per-value formula.
void start_per_value(const Job& job, Launch launch, Workspace& space);

void start_broadcasting(const Job& job, Launch launch, Arena& arena);

// top_k with a small k and offsets needs no sort. The first function says whether a job qualifies,
// and the second starts it.
bool selects_without_sorting(const Job& job);
void start_selecting(const Job& job, const Launch& launch, Workspace& space);

// Runs a method that sorts each list. It waits for the stream, to learn which lists are too long
// for one block to sort.
void order_lists(const Job& job, ScratchHeader* header, Workspace& space);

}  // namespace jagreduce::detail::cuda
