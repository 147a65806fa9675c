#!/usr/bin/env bash
# Installs the wheels in dist/ into roots that hold glibc 2.28, one Python and nothing else, and runs
# them there. scripts/test-matrix wheel calls this, after scripts/wheel. It must run as root.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib.sh

tools=build/wheel/tools
root=$PWD/build/wheel/root
inside() {
  unshare --mount sh -c 'mount -t tmpfs tmpfs "$0/dev/shm" && exec "$@"' "$root" \
    unshare --pid --fork --root "$root" --mount-proc /python/bin/python -I "$@"
}

for version in 3.10 3.14; do
  step "Python $version"
  rm -rf "$root"
  mkdir -p "$root"/{dev/shm,proc,tmp}
  mknod -m 666 "$root/dev/null" c 1 3
  cp -aL "$tools/x86_64-conda-linux-gnu/sysroot/lib64" "$root/"
  cp -L "$tools/lib/libgcc_s.so.1" "$root/lib64/"
  quietly micromamba create -y -p "$root/python" --always-copy --override-channels -c conda-forge \
    "python=$version" pip libstdcxx
  # The wheel has to bring its own OpenMP runtime.
  rm "$root"/python/lib/libgomp.so*
  quietly "$root/python/bin/python" -I -m pip install numpy pytest
  quietly "$root/python/bin/python" -I -m pip install --no-index --find-links dist --only-binary :all: jagreduce
  cp -r tests "$root/"

  [[ $(inside -c 'import os; print(os.confstr("CS_GNU_LIBC_VERSION"))') == "glibc 2.28" ]]
  inside -m jagreduce doctor
  [[ $(echo '[[1, 2], []]' | inside /python/bin/jagreduce run sum) == "[3, 0]" ]]
  # The tests that are left out need a GPU, or the system's own libgomp.
  inside -m pytest -q -p no:cacheprovider /tests/python/test_{numpy,orders}.py \
    -k 'not cuda and not its_parent_used_openmp'
done
