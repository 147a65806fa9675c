# What the scripts share. Source it from the repository's root.

BUILD_PACKAGES=(g++ cmake ninja-build libhwy-dev libyaml-cpp-dev nlohmann-json3-dev libgtest-dev
  libbenchmark-dev)
TEST_PACKAGES=(pkgconf git python3-dev python3-venv ca-certificates clang libclang-rt-dev)

# Installs those of the Debian packages that are missing, and says so first.
install_missing() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu. Assuming that the equivalents of these are installed: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing with apt-get: ${missing[*]}"
  quietly "${as_root[@]}" apt-get update
  quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends "${missing[@]}"
}

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || {
    echo "$output" >&2
    return 1
  }
}

has_gpu() { nvidia-smi -L >/dev/null 2>&1; }

# The toolkit's installer does not put nvcc on PATH.
has_nvcc() {
  command -v nvcc >/dev/null && return
  [[ -x /usr/local/cuda/bin/nvcc ]] && PATH=$PATH:/usr/local/cuda/bin
}

# Makes build/venv with the packages of the tests, and puts it first on PATH.
use_venv() {
  if ! cmp -s tests/requirements.txt build/venv/requirements.txt; then
    echo "Installing into build/venv with pip: $(grep -o '^[a-z][a-z0-9-]*' tests/requirements.txt | xargs)"
    python3 -m venv build/venv
    quietly build/venv/bin/pip install -r tests/requirements.txt
    cp tests/requirements.txt build/venv/
  fi
  PATH=$PWD/build/venv/bin:$PATH
}

# Builds a preset with the Python package, and points the Python tests at it.
build_everything() {
  quietly cmake --preset "$1" -DJAGREDUCE_PYTHON=ON -DPython_EXECUTABLE="$(command -v python3)" \
    -DJAGREDUCE_WERROR="${JAGREDUCE_WERROR:-OFF}"
  cmake --build --preset "$1" -j "$(nproc)"
  use_build "build/$1"
}

use_build() {
  JAGREDUCE_BUILD=$(realpath "$1")
  export JAGREDUCE_BUILD PYTHONPATH=$JAGREDUCE_BUILD/python${PYTHONPATH:+:$PYTHONPATH}
}

# Runs a GoogleTest command in as many shards as there are cores, and prints each one's summary.
in_shards() {
  local shard shards=${JAGREDUCE_SHARDS:-$(nproc)} ids=() failed=0
  for ((shard = 0; shard < shards; ++shard)); do
    GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX=$shard "$@" --gtest_brief=1 &
    ids+=($!)
  done
  for shard in "${ids[@]}"; do wait "$shard" || failed=1; done
  return $failed
}

step() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS"; }
