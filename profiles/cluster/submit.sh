# Submits the job script $1 and prints the job's id. The backend's `cluster` settings arrive as
# PARTITION, GPUS, CONSTRAINT, CPUS and MINUTES; EXCLUSIVE is not empty for a timed job.
set -eu
script=$1
logs=results/logs/cluster
mkdir -p $logs
[ "$GPUS" != 0 ] || GPUS=

if command -v sbatch >/dev/null; then
    sbatch --parsable --output "$logs/%j.log" --cpus-per-task "$CPUS" --time "$MINUTES" \
        ${PARTITION:+--partition "$PARTITION"} ${GPUS:+--gpus "$GPUS"} \
        ${CONSTRAINT:+--constraint "$CONSTRAINT"} ${EXCLUSIVE:+--exclusive} "$script"
elif command -v bsub >/dev/null; then # LSF
    reply=$(bsub -o "$logs/%J.log" -n "$CPUS" -R "span[hosts=1]" -W "$MINUTES" \
        ${PARTITION:+-q "$PARTITION"} ${GPUS:+-gpu "num=$GPUS"} \
        ${CONSTRAINT:+-R "select[$CONSTRAINT]"} ${EXCLUSIVE:+-x} <"$script")
    echo "$reply" | sed -n 's/^Job <\([0-9]*\)>.*/\1/p'
elif command -v qsub >/dev/null; then # PBS
    qsub -V -j oe -o "$logs/" -l "walltime=$((MINUTES * 60))" ${PARTITION:+-q "$PARTITION"} \
        -l "select=1:ncpus=$CPUS${GPUS:+:ngpus=$GPUS}${CONSTRAINT:+:$CONSTRAINT}" \
        ${EXCLUSIVE:+-l place=excl} "$script"
else
    echo "$0: found none of sbatch, bsub and qsub. Add your scheduler's command here." >&2
    exit 1
fi
