# shellcheck shell=bash
# What test/run, examples/run, bench/run and .ci/run share. All of it prints to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${STICTION_BUILD_DIR:-$root/build}
[[ $build == /* ]] || build=$PWD/$build
conda_root=${XDG_CACHE_HOME:-$HOME/.cache}/stiction
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}

fail() {
  echo "$*" >&2
  exit 2
}

install_apt() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "There is no apt here. The build needs what Debian calls: $*" >&2
    return
  fi
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if [[ $(id -u) != 0 ]]; then
    command -v sudo >/dev/null || fail "There is no sudo. As root: apt-get install ${missing[*]}"
    apt=(sudo "${apt[@]}")
  fi
  echo "Installing ${missing[*]}" >&2
  # One unreachable source fails the update, and need not fail the installation.
  "${apt[@]}" update >&2 </dev/null || true
  "${apt[@]}" -o DPkg::Lock::Timeout=120 install -y --no-install-recommends "${missing[@]}" \
    >&2 </dev/null || fail "Could not install: ${missing[*]}"
}

# NAME=VERSION from conda-forge, into a prefix of its own.
install_conda() {
  local name=${1%%=*} version=${1#*=}
  local prefix=$conda_root/$name
  compgen -G "$prefix/conda-meta/$name-$version-*.json" >/dev/null && return
  command -v micromamba >/dev/null ||
    fail "This needs $1 from conda-forge. Put micromamba on the PATH and run this again," \
      "or install that package with conda into the prefix $prefix"
  echo "Installing $1 from conda-forge into $prefix" >&2
  micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$1" >&2 </dev/null ||
    fail "Could not install $1 from conda-forge"
}

# Installs what every build needs, and what the `packages` files of the given folders name:
# one Debian package or one conda:NAME=VERSION a line.
install_packages_of() {
  local folder word debian=(g++ cmake ninja-build libeigen3-dev libboost-dev) conda=()
  for folder in "$@"; do
    [[ -f $folder/packages ]] || continue
    while read -r word _ || [[ $word ]]; do
      case $word in
        "" | "#"*) ;;
        conda:*) conda+=("${word#conda:}") ;;
        *) [[ " ${debian[*]} " == *" $word "* ]] || debian+=("$word") ;;
      esac
    done <"$folder/packages"
  done
  install_apt "${debian[@]}"
  for word in ${conda[@]+"${conda[@]}"}; do install_conda "$word"; done
}

# configure PRESET FOLDER [CMAKE_ARGUMENT...]
configure() {
  local preset=$1 folder=$2 problems=${STICTION_PROBLEMS-$root/../shared/problems} log
  shift 2
  if [[ -d $problems ]]; then
    problems=$(cd "$problems" && pwd)
  elif [[ ${STICTION_PROBLEMS-} ]]; then
    fail "STICTION_PROBLEMS is not a folder: $problems"
  else
    problems=
  fi
  log=$(cmake -S "$root" --preset "$preset" -B "$folder" -DSTICTION_PROBLEMS="$problems" \
    -DSTICTION_CONDA_ROOT="$conda_root" "$@" 2>&1) || fail "$log"
}

# compile FOLDER TARGET...
compile() {
  cmake --build "$1" --target "${@:2}" --parallel "$jobs" >&2 </dev/null || fail "The build failed"
}

# run_tests PRESET [CTEST_ARGUMENT...]
run_tests() {
  local preset=$1
  shift
  configure "$preset" "$build/$preset"
  compile "$build/$preset" tests
  ctest --test-dir "$build/$preset" --parallel "$jobs" --output-on-failure --no-tests=error "$@"
}

# The programs in a folder, each with the first line of its main.cpp.
list_programs() {
  local folder name
  for folder in "$root/$1"/*/; do
    name=$(basename "$folder")
    if [[ $name == support ]] || ! compgen -G "$folder*.cpp" >/dev/null; then continue; fi
    printf '  %-12s %s\n' "$name" "$(sed -n '1s|^// ||p' "$folder/main.cpp" 2>/dev/null)"
  done
}

# run_program example|bench FOLDER NAME [ARGUMENT...]
run_program() {
  local kind=$1 folder=$2 name=$3
  shift 3
  if [[ ! $name =~ ^[A-Za-z0-9_-]+$ || $name == support || ! -d $root/$folder/$name ]]; then
    fail "There is no '$name' in $folder/. There are:"$'\n'"$(list_programs "$folder")"
  fi
  local needs=("$root/$folder"{,/support,/"$name"}) target=${kind}_$name mpi=OFF word
  # What is in a program's ranks/ is installed for and built only when --ranks is given.
  for word in "$@"; do
    if [[ ${word%%=*} == --ranks && -d $root/$folder/$name/ranks ]]; then
      needs+=("$root/$folder/$name/ranks")
      target=${kind}_${name}_ranks mpi=ON
    fi
  done
  install_packages_of "${needs[@]}"
  configure "$kind" "$build/$folder/$name" -DSTICTION_ONLY="$name" -DSTICTION_MPI=$mpi
  compile "$build/$folder/$name" "$target"
  exec "$build/$folder/$name/bin/${kind}_$name" "$@"
}
