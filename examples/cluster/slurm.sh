#!/usr/bin/env bash
# Runs the gate as a Slurm array, then merges the shards in a job that depends on it.
#
#     slurm.sh SHARDS TREE OUTPUT_FOLDER [RUN_FLAG...] [-- MERGE_FLAG...]
#
# It waits for the merge, prints its summary, and exits as it did. The tree and the output folder must
# be on a file system that the nodes share. Choose the partition, GPUs and so on with sbatch's own
# variables, such as SBATCH_PARTITION and SBATCH_GPUS. CLAIMGATE names the executable.
set -euo pipefail

if (($# < 3)) || [[ ! $1 =~ ^[1-9][0-9]*$ ]]; then
    echo "usage: $0 SHARDS TREE OUTPUT_FOLDER [RUN_FLAG...] [-- MERGE_FLAG...]" >&2
    exit 2
fi
shards=$1 tree=$2 output=$3
shift 3
run_flags=()
while (($#)) && [[ $1 != -- ]]; do
    run_flags+=("$1")
    shift
done
merge_flags=("${@:2}")
claimgate=${CLAIMGATE:-claimgate}

# An earlier run's results must not stand in for a task that never starts.
mkdir -p "$output"
results=()
for ((shard = 1; shard <= shards; shard++)); do
    results+=("$output/shard-$shard.jsonl")
done
rm -f -- "${results[@]}" "$output/merge.log" "$output/junit.xml"
logs=${output//%/%%}

# Paths and flags reach the jobs as arguments, never as script text.
array=$(sbatch --parsable --job-name=claimgate --array="1-$shards" --output="$logs/shard-%a.log" \
    /dev/stdin "$output" "$claimgate" run "$tree" "${run_flags[@]}" <<'JOB'
#!/bin/sh
output=$1
shift
exec "$@" --shard auto --results "$output/shard-$SLURM_ARRAY_TASK_ID.jsonl"
JOB
)
echo "Submitted $shards shards as job ${array%%;*}."

# afterany, not afterok: a task that failed or was killed is just what the merge has to report.
status=0
sbatch --quiet --wait --job-name=claimgate-merge --dependency="afterany:${array%%;*}" --output="$logs/merge.log" \
    /dev/stdin "$claimgate" merge "${results[@]}" --tree "$tree" --gtest_output="xml:$output/junit.xml" \
    "${merge_flags[@]}" <<'JOB' || status=$?
#!/bin/sh
exec "$@"
JOB
cat "$output/merge.log"
exit "$status"
