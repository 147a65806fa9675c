// Starts OpenMP's threads, but only as many as the system allows.
#pragma once

namespace jagreduce::detail::cpu {

// Returns the size, from 1 to `wanted`, of a team that the calling thread's next parallel region
// can have. OpenMP ends the process if a thread fails to start, as happens where a batch system
// caps the address space or the number of processes.
int start_team(int wanted);

}  // namespace jagreduce::detail::cpu
