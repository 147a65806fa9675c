# What the scripts share. Source it from the repository's root.

BUILD_PACKAGES=(g++ cmake ninja-build libhwy-dev libyaml-cpp-dev nlohmann-json3-dev)
TEST_PACKAGES=(libgtest-dev libbenchmark-dev pkg-config git python3-dev python3-venv
  ca-certificates clang libclang-rt-dev)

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
