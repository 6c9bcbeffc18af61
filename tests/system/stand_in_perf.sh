#!/usr/bin/env bash
# Stands in for nccl-tests on devices of 80 GiB, under the name of one of its programs. It takes the
# same flags and prints the same table. The slowest rank takes 20 us + size / (100 GB/s), or with a
# split 0.8 of that; the mean over ranks is half as long.
#   STAND_IN_HOSTS  the launch's hosts, with commas
#   STAND_IN_SLOW   a host that makes it take 1.5 times as long
#   STAND_IN_FAULT  what to do instead, as a shell command
bytes() {
    numfmt --from=iec "$1"
}

from=33554432 to=33554432 factor=1 type=float warmups=1 iterations=20 average=1 check=1 devices=1
while getopts t:g:b:e:i:f:n:m:w:p:c:o:d:r:z:y:T:G:C:a: flag; do
    case $flag in
    b) from=$OPTARG ;;
    e) to=$OPTARG ;;
    f) factor=$OPTARG ;;
    d) type=$OPTARG ;;
    w) warmups=$OPTARG ;;
    n) iterations=$OPTARG ;;
    a) average=$OPTARG ;;
    c) check=$OPTARG ;;
    g) devices=$OPTARG ;;
    *) echo "USAGE: ${0##*/}" && exit 0 ;;
    esac
done
[[ ${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-0}} == 0 ]] || exit 0
ranks=${OMPI_COMM_WORLD_SIZE:-${PMI_SIZE:-${SLURM_STEP_NUM_TASKS:-1}}}
mask=$((16#${NCCL_TESTS_SPLIT_MASK#0x})) name=${0##*/}
eval "${STAND_IN_FAULT:-}"
IFS=, read -ra hosts <<<"${STAND_IN_HOSTS:-$HOSTNAME}"
from=$(bytes "$from") to=$(bytes "$to") percent=$((mask ? 80 : 100)) members=0
((average == 3)) || percent=$((percent / 2))
[[ ,${STAND_IN_HOSTS:-}, != *,${STAND_IN_SLOW:-?no},* ]] || percent=$((percent * 3 / 2))

echo "# nThread 1 nGpus $devices minBytes $from maxBytes $to step: $factor(factor)" \
    "warmup iters: $warmups iters: $iterations agg iters: 1 validation: $check graph: 0"
printf '#\n# Using devices\n'
for ((rank = 0, each = ranks / ${#hosts[@]}; rank < ranks; rank++)); do
    printf '#  Rank %2d Group %2d Pid %6d on %10s device %2d [0x07] Stand-in 80GB\n' \
        $rank $((rank & mask)) $((1000 + rank)) "${hosts[rank / each]}" $((rank % each))
    ((rank & mask || ++members))
done
most=$(((75 << 30) / (check ? 3 : 2)))
if ((to > most)); then
    to=$most from=$((from > most ? most : from))
    printf '#\n# Reducing maxBytes to %d due to memory limitation\n' "$to"
fi
echo '#
#                                                              out-of-place                       in-place
#       size         count      type   redop    root     time   algbw   busbw #wrong     time   algbw   busbw #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)            (us)  (GB/s)  (GB/s)'
awk -v from="$from" -v to="$to" -v factor="$factor" -v type="$type" -v name="$name" \
    -v n="$members" -v percent="$percent" -v check="$check" 'BEGIN {
    width = type == "float" ? 4 : 2
    shares = name ~ /^all_reduce/ ? 1 : n
    bus = (name ~ /^all_reduce/ ? 2 : 1) * (n - 1) / n
    wrong = check ? "0" : "N/A"
    for (size = from; size <= to; size = factor > 1 ? size * factor : size + 1048576) {
        share = shares == 1 ? size : int(size / shares / 16) * 16
        us = (20 + size / 1e5) * percent / 100
        rate = share * shares / us / 1e3
        printf "%12.0f  %12.0f  %8s  %6s  %6d  %7.2f  %6.2f  %6.2f  %5s  %7.2f  %6.2f  %6.2f  %5s\n",
            share * shares, share / width, type, name ~ /reduce/ ? "sum" : "none", -1,
            2 * us, rate / 2, rate * bus / 2, wrong,
            us, rate, rate * bus, name ~ /^alltoall/ ? "N/A" : wrong
    }
}'
printf '# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 1\n#\n'
