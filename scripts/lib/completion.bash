# shellcheck shell=bash
# Completes the flags of the osu-rs programs, and the names of sets and programs for osu_compare.

_osu_rs() {
    local words='' file sets=${BASH_SOURCE[0]%/*}/../../../lib/osu-rs chosen=''
    if [[ $2 == -* ]]; then
        words=$("${1/#\~/$HOME}" --help 2>/dev/null </dev/null | grep -oE -- '--[a-z][a-z_-]+' | sort -u)
    elif [[ $3 == --mpi ]]; then
        [[ $2 != *,* ]] || chosen=${2%,*},
        for file in "$sets"/*/set; do
            file=${file%/set}
            words+=" $chosen${file##*/}"
        done
    elif [[ $1 == *osu_compare && $2 == osu_* ]]; then
        for file in "$sets"/*/bin/*; do words+=" ${file##*/}"; done
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}
