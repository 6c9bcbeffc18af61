#!/usr/bin/env bash
# The fixed part of a script of `commwatch bench plan`, whose settings replace these three lines.
# shellcheck disable=SC2154

note() {
    local line
    for line; do
        printf '# commwatch %s\n' "${line//[$'\n\r']/ }"
    done
}

# The start of what a command prints, on one line. Nothing if it fails.
brief() {
    local text
    text=$(timeout 20 "$@" 2>/dev/null </dev/null) || return 0
    printf '%s\n' "$text" | head -n 2 | tr -s ' \t\n' ' ' | sed 's/ Report bugs.*//; s/ $//'
}

note_version() {
    [[ -z $2 ]] || notes+=("version: $1=$2")
}

# Finds out once what every log is to say, and which variables the ranks need.
look_around() {
    local name version
    version=$(brief "${launch_with[@]}" --version)
    [[ $launcher == mpirun && $version =~ Open\ ?(MPI|RTE) ]] && launcher=openmpi
    note_version launcher "$version"
    note_version kernel "$(uname -srm)"
    note_version os "$(sed -n 's/^PRETTY_NAME="\(.*\)"/\1/p' /etc/os-release 2>/dev/null)"
    if [[ $memory == accelerator ]]; then
        note_version driver "$(brief nvidia-smi --id=0 --query-gpu=driver_version --format=csv,noheader)"
        note_version rocm "$(brief cat "${ROCM_PATH:-/opt/rocm}/.info/version")"
    fi
    unset NCCL_TESTS_SPLIT NCCL_TESTS_SPLIT_MASK
    forwarded=(-x NCCL_TESTS_SPLIT_MASK -x PATH)
    [[ -z ${LD_LIBRARY_PATH:-} ]] || forwarded+=(-x LD_LIBRARY_PATH)
    for name in $(compgen -e | grep -E "$library_settings"); do
        [[ $name == OMPI_* ]] || forwarded+=(-x "$name")
        grep -qiE "$secret_settings" <<<"$name=${!name}" || notes+=("env: $name=${!name}")
    done
}

# Adds to `command` the launcher, for COUNT nodes, and on the HOSTS if any follow.
add_launcher() {
    local count=$1 IFS=,
    shift
    command+=("${launch_with[@]}")
    case $launcher in
    slurm)
        command+=(--nodes="$count" --ntasks="$((count * ranks_per_node))")
        command+=(--ntasks-per-node="$ranks_per_node" --distribution=block)
        command+=(--export=ALL --kill-on-bad-exit=1)
        (($# == 0)) || command+=(--nodelist="$*")
        ;;
    openmpi)
        command+=(-np "$((count * ranks_per_node))" --map-by "ppr:$ranks_per_node:node")
        # A rank that is bound to one core shares it with the library's own threads.
        [[ ${launch_with[*]} == *-bind-to* ]] || command+=(--bind-to none)
        set -- "${@/%/:$ranks_per_node}"
        (($# == 0)) || command+=(--host "$*")
        command+=("${forwarded[@]}")
        ;;
    *)
        command+=(-np "$((count * ranks_per_node))" -ppn "$ranks_per_node")
        (($# == 0)) || command+=(-hosts "$*")
        ;;
    esac
}

add_program() {
    if [[ $suite == commwatch ]]; then
        command+=("${programs}commwatch" bench run --bare --collectives "$collective")
        command+=(--types "$type" --masks "$mask" --sizes "$from:$to")
        command+=(--warmups "$warmups" --iterations "$iterations")
        return
    fi
    local program=$programs${collective}_perf
    command -v "${program}_mpi" >/dev/null && program+=_mpi
    # One device for each process, since the mask splits processes. -a 3 takes the slowest rank.
    command+=("$program" -g 1 -b "$from" -e "$to" -f 2 -d "$type")
    command+=(-w "$warmups" -n "$iterations" -a 3 -c "$check")
}

ended_well() {
    [[ $(tail -n 1 "$1" 2>/dev/null) == '# commwatch exit-status: 0' ]]
}

# Runs the task that `task` has unpacked into the log NAME, on COUNT nodes, and on the HOSTS if any.
launch() {
    local name=$1 count=$2 log=$logs/$1.log command=() status=1 tables
    shift 2
    add_launcher "$count" "$@"
    add_program
    if ended_well "$log" && grep -qxF "$(note "command: ${command[*]}")" "$log"; then
        echo "kept    $name"
        return
    fi
    {
        note "begin: $name" "suite: $suite" "memory: $memory" "collective: $collective" \
            "purpose: $purpose" "mask: $mask" "aggregation: max" "warmups: $warmups" \
            "iterations: $iterations" "nodes: $count" "ranks-per-node: $ranks_per_node" \
            "ranks: $((count * ranks_per_node))" "${notes[@]}" "command: ${command[*]}"
        [[ $purpose != pair ]] || note "hosts: $1,$2" "round: $round"
        NCCL_TESTS_SPLIT_MASK=$mask timeout --foreground --kill-after=60 "$limit_s" \
            "${command[@]}" </dev/null
        status=$?
    } >"$log" 2>&1
    # The suites end with 0 after a flag that they do not know, and after a build without MPI.
    # Each process then times itself alone, and those tables must not pass for results.
    tables=$(grep -c 'Out of bounds values' "$log")
    ((tables <= 1)) || sed -i '/^# commwatch /!d' "$log"
    if ((status == 124)); then
        printf '\nStopped after %s s.\n' "$limit_s"
    elif ((status == 0 && tables != 1)); then
        printf '\nIt printed %s tables and not one. Is the suite built with MPI=1?\n' "$tables"
        status=1
    fi >>"$log"
    printf '\n# commwatch exit-status: %s\n' "$status" >>"$log"
    if ended_well "$log"; then
        echo "ok      $name"
    else
        echo "FAILED  $name (exit status $status)"
        return 1
    fi
}

launch_on_all() {
    local name=${nodes}n-$label
    launch "$name" "$nodes" "${hosts[@]}" || failures=$((failures + 1))
    # Validation takes a third buffer, without which the size may fit.
    if [[ $purpose == cell ]] && grep -qs 'Reducing maxBytes' "$logs/$name.log"; then
        check=0
        launch "$name-unvalidated" "$nodes" "${hosts[@]}" || failures=$((failures + 1))
    fi
}

# A round-robin tournament: one seat stays and the others turn, so no two hosts meet twice. The
# pairs of a round run together. With an odd number of hosts, one sits each round out.
launch_on_pairs() {
    local turning=$((${#hosts[@]} - 1 + ${#hosts[@]} % 2)) round i a b pid pids
    for ((round = 1; round <= rounds && round <= turning; round++)); do
        pids=()
        for ((i = 0; i <= turning / 2; i++)); do
            a=${hosts[(round - 1 + turning - i) % turning]}
            b=${hosts[i ? (round - 1 + i) % turning : turning]:-}
            [[ $b ]] || continue
            launch "pair-$round-$a-$b-$label" 2 "$a" "$b" &
            pids+=($!)
        done
        for pid in "${pids[@]}"; do
            wait "$pid" || failures=$((failures + 1))
        done
    done
}

task() {
    local label=$1 purpose=$2 collective=$3 type=$4 mask=$5 from=$6 to=$7 warmups=$8 iterations=$9
    local check=1
    if [[ $purpose == pair ]]; then
        launch_on_pairs
    else
        launch_on_all
    fi
}

begin() {
    set -u
    trap 'exit 130' INT
    trap 'exit 143' TERM
    failures=0
    logs=${1:-bench-logs-$(date +%Y%m%d-%H%M%S)}
    [[ $logs != -* ]] || logs=./$logs
    if ((rounds > 0 && ${#hosts[@]} == 0)); then
        mapfile -t hosts < <(scontrol show hostnames "${SLURM_JOB_NODELIST:-}" | head -n "$nodes")
        if ((${#hosts[@]} < 2)); then
            echo "Pairs need two nodes or more: submit this with sbatch." >&2
            exit 1
        fi
    fi
    mkdir -p "$logs" || exit 1
    look_around
}

end() {
    printf '\nRuns that failed: %s. Next: commwatch bench import %q --system NAME\n' "$failures" "$logs"
    ((failures == 0))
}
