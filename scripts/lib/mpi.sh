# shellcheck shell=bash
# shellcheck disable=SC2034  # The variables are for the scripts that source this file.
# Finds or installs an MPI, and builds the programs against it.
#
# `use_mpi NAME` and `use_wrapper NAME MPICC` set:
#   MPI         the name
#   MPI_CC      its compiler wrapper
#   MPI_LAUNCH  an array: the launcher, to be followed by -n RANKS and a program
#   MPI_TARGET  its cargo target directory
#   MPI_BIN     where `build_programs` puts the programs

# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

TARGET=${CARGO_TARGET_DIR:-$ROOT/target}
DEBIAN_MPIS=(openmpi mpich)
CONDA_MPIS=(mvapich conda-openmpi conda-mpich intel)
# OMB 7.5 itself, which `use_mpi mvapich` brings.
OMB=$CACHE/conda-mvapich/libexec/osu-micro-benchmarks/mpi

if [[ $EUID == 0 ]]; then
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
fi

# use_mpi NAME: one of the names above, or `default` for the machine's own MPI.
use_mpi() {
    case $1 in
    default) use_default_mpi ;;
    openmpi) use_debian_mpi openmpi libopenmpi-dev openmpi-bin ;;
    mpich) use_debian_mpi mpich libmpich-dev mpich ;;
    mvapich) use_conda_mpi "$1" mvapich mvapich=4.1 ;;
    conda-openmpi) use_conda_mpi "$1" openmpi 'openmpi>=5' ;;
    conda-mpich) use_conda_mpi "$1" mpich 'mpich>=5' ;;
    intel) use_intel_mpi ;;
    *) die "no MPI is named '$1'. Choose from: default ${DEBIAN_MPIS[*]} ${CONDA_MPIS[*]}" ;;
    esac
}

# use_wrapper NAME MPICC: any MPI, by its compiler wrapper.
use_wrapper() {
    MPI=$1
    MPI_CC=$(command -v "$2") || die "the compiler wrapper '$2' was not found"
    "$MPI_CC" -show >/dev/null || die "'$MPI_CC -show' does not run, so it is not an MPI compiler wrapper"
    MPI_LAUNCH=("$(launcher_of "$MPI_CC")")
    MPI_TARGET=$TARGET/mpi/$MPI
    # Share the work of a plain `cargo build`.
    if is_plain_mpicc; then MPI_TARGET=$TARGET; fi
    MPI_BIN=$MPI_TARGET/release
}

is_plain_mpicc() { [[ $("$MPI_CC" -show) == "$(mpicc -show 2>/dev/null)" ]]; }

# Prints the launcher that stands beside a wrapper: mpirun.mpich for mpicc.mpich.
launcher_of() {
    local name=${1##*/} launcher suffix=
    [[ $name == *.* ]] && suffix=.${name#*.}
    for launcher in "${1%/*}"/{mpirun,mpiexec}"$suffix" srun mpirun; do
        command -v "$launcher" && return
    done
    echo mpirun
}

use_default_mpi() {
    if [[ -n ${MPICC:-} ]] || have mpicc; then
        use_wrapper default "${MPICC:-mpicc}"
    elif [[ -n ${MODULEPATH:-} ]] || have srun; then
        die "no MPI is loaded. This looks like a cluster, whose own MPI is the one to measure:" \
            "find it with 'module avail mpi', 'module load' it or set MPICC, and run this again."
    else
        use_mpi openmpi
    fi
}

use_debian_mpi() {
    if have "mpicc.$1" && have "mpirun.$1"; then
        use_wrapper "$1" "mpicc.$1"
    elif can_apt; then
        apt_install "${@:2}"
        use_wrapper "$1" "mpicc.$1"
    else
        use_mpi "conda-$1"
    fi
}

use_conda_mpi() {
    conda_install "$2" "$3"
    # conda's wrappers otherwise call conda's own compiler.
    export OMPI_CC=${OMPI_CC:-gcc} MPICH_CC=${MPICH_CC:-gcc} OSHMEM_CC=${OSHMEM_CC:-gcc}
    use_wrapper "$1" "$CACHE/conda-$2/bin/mpicc"
}

# conda-forge has the run-time alone; the headers and the wrapper are in Intel's wheel.
use_intel_mpi() {
    local prefix=$CACHE/conda-impi_rt
    conda_install impi_rt impi_rt=2021.17
    if [[ ! -x $prefix/bin/mpicc ]]; then
        python3 -m pip install -q --no-deps --prefix "$prefix" 'impi-devel==2021.17.*' >&2 ||
            die "pip could not install impi-devel"
    fi
    export I_MPI_ROOT=$prefix I_MPI_FABRICS=${I_MPI_FABRICS:-shm}
    use_wrapper intel "$prefix/bin/mpicc"
}

# mpi_cargo ARGUMENT...: cargo, for the chosen MPI.
mpi_cargo() (
    cd "$ROOT" || exit
    # A changed MPICC rebuilds every program, so leave it unset where a plain build would.
    if is_plain_mpicc; then unset MPICC; else export MPICC=$MPI_CC; fi
    CARGO_TARGET_DIR=$MPI_TARGET cargo "$@"
)

# build_programs [CARGO ARGUMENT...]: the release programs of the chosen MPI, in $MPI_BIN.
build_programs() {
    local stamp=$MPI_BIN/.mpi wanted
    need_compilers
    need_libclang
    wanted=$("$MPI_CC" -show)
    if [[ ! -d $MPI_BIN && -d $TARGET/release ]]; then
        # Most dependencies know nothing of MPI: start from a copy of them.
        mkdir -p "$MPI_TARGET"
        rm -rf "$MPI_BIN.new"
        mkdir "$MPI_BIN.new"
        cp -a --reflink=auto "$TARGET"/release/{.fingerprint,build,deps} "$MPI_BIN.new"
        echo "a copy" >"$MPI_BIN.new/.mpi"
        mv "$MPI_BIN.new" "$MPI_BIN"
    fi
    # mpi-sys does not notice that the MPI has changed, as after `module swap`.
    if [[ -f $stamp && $(<"$stamp") != "$wanted" ]]; then
        mpi_cargo clean -q --release -p mpi-sys -p osu-rs-build || return
    fi
    mkdir -p "$MPI_BIN"
    echo "$wanted" >"$stamp"
    mpi_cargo build --release "$@"
}
