// Starts OpenMP's threads, but only as many as the system allows.
#pragma once

namespace jagreduce::detail::cpu {

// Returns how many threads, from 1 to `wanted`, the calling thread's next parallel region can
// safely use. OpenMP ends the process if a thread fails to start, which happens where a batch
// system caps the address space or the number of processes.
int start_team(int wanted);

}  // namespace jagreduce::detail::cpu
