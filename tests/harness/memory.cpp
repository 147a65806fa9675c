#include "harness/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#ifdef JAGREDUCE_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

namespace jagreduce::testing {
namespace {

constexpr uint8_t kFiller = 0xC3;

size_t page_size() { return sysconf(_SC_PAGESIZE); }

#ifdef JAGREDUCE_WITH_CUDA
void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}
// Mapping memory anew takes longer than a test's call, so both this pool and the default one, which
// the library takes from, keep what is freed.
cudaMemPool_t pool_of_buffers() {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  std::array<cudaMemPool_t, 2> pools{};
  check(cudaMemPoolCreate(pools.data(), &properties));
  check(cudaDeviceGetDefaultMemPool(&pools[1], 0));
  uint64_t keep = UINT64_MAX;
  for (cudaMemPool_t pool : pools)
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
  return pools[0];
}
uint8_t* gpu_allocate(size_t size) {
  static cudaMemPool_t pool = pool_of_buffers();
  void* room = nullptr;
  if (size > 0) check(cudaMallocFromPoolAsync(&room, size, pool, nullptr));
  check(cudaStreamSynchronize(nullptr));
  return static_cast<uint8_t*>(room);
}
void gpu_free(void* room) {
  cudaDeviceSynchronize();
  if (room != nullptr) cudaFreeAsync(room, nullptr);
}
void gpu_copy(void* to, const void* from, size_t size) {
  check(cudaMemcpy(to, from, size, cudaMemcpyDefault));
}
#else
uint8_t* gpu_allocate(size_t /*size*/) { throw std::logic_error("built without CUDA"); }
void gpu_free(void* /*room*/) {}
void gpu_copy(void* /*to*/, const void* /*from*/, size_t /*size*/) {}
#endif

void copy(int device, void* to, const void* from, size_t size) {
  if (size == 0) return;
  if (device == JAGREDUCE_CUDA) {
    gpu_copy(to, from, size);
  } else {
    std::memcpy(to, from, size);
  }
}

}  // namespace

Placed::Placed(int device, const Bytes& contents, int lead)
    : device_(device), size_(contents.size()), lead_(std::max(lead, 0)), room_size_(lead_ + size_) {
  if (device == JAGREDUCE_CUDA) {
    room_ = gpu_allocate(room_size_);
  } else {
    const size_t page = page_size();
    room_size_ = (room_size_ / page + 1) * page;
    if (lead < 0) lead_ = room_size_ - size_;
    void* map = mmap(nullptr, room_size_ + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (map == MAP_FAILED) throw std::bad_alloc();
    room_ = static_cast<uint8_t*>(map) + page;
    mprotect(room_, room_size_, PROT_READ | PROT_WRITE);
  }
  const size_t trail = room_size_ - lead_ - size_;
  const Bytes filler(std::max(lead_, trail), kFiller);
  copy(device_, room_, filler.data(), lead_);
  copy(device_, room_ + lead_ + size_, filler.data(), trail);
  write(contents);
}

Placed::~Placed() {
  if (device_ == JAGREDUCE_CUDA) {
    gpu_free(room_);
  } else {
    munmap(room_ - page_size(), room_size_ + 2 * page_size());
  }
}

void Placed::write(const Bytes& contents) const { copy(device_, data(), contents.data(), size_); }

Bytes Placed::read() const {
  Bytes all(room_size_);
  copy(device_, all.data(), room_, room_size_);
  const auto first = all.begin() + static_cast<ptrdiff_t>(lead_);
  const auto last = first + static_cast<ptrdiff_t>(size_);
  EXPECT_EQ(std::count(all.begin(), first, kFiller) + std::count(last, all.end(), kFiller),
            static_cast<ptrdiff_t>(room_size_ - size_))
      << "bytes beside a buffer were written";
  return {first, last};
}

bool has_gpu() { return jagreduce_variant(JAGREDUCE_CUDA, 0) != nullptr; }

bool gpu_is_required() { return std::getenv("JAGREDUCE_REQUIRE_GPU") != nullptr; }

}  // namespace jagreduce::testing
