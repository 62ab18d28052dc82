#!/bin/bash
# Calibrates activities as a Slurm job array, each on the kind of node that will run it:
#
#   sbatch --array=0-2 calibrate-array.sbatch a.xml b.xml c.xml
#
# With fewer tasks than activities, each task takes several. The fixed activities go to OUTPUT_DIR
# (calibrated), and each task's rows to OUTPUT_DIR/calibration-TASK.csv. REPEAT (3) is the number
# of runs, and EBS the program, if it is not on PATH. A task fails if one of its activities does.
#SBATCH --job-name=ebs-calibrate
#SBATCH --ntasks=1
#SBATCH --output=ebs-calibrate-%A_%a.log
set -euo pipefail

refuse() {
    echo "calibrate-array: $*" >&2
    exit 2
}

(($#)) || refuse "name the activities after the script"
((${SLURM_ARRAY_TASK_STEP:-1} == 1)) || refuse "give --array a plain range, such as 0-$(($# - 1))"
repeated=$(basename -a -s .xml -- "$@" | sort | uniq -d)
[ -z "$repeated" ] || refuse "two activities would be written to one file; rename: $repeated"

task=$((${SLURM_ARRAY_TASK_ID:-0} - ${SLURM_ARRAY_TASK_MIN:-0}))
tasks=$((${SLURM_ARRAY_TASK_MAX:-0} - ${SLURM_ARRAY_TASK_MIN:-0} + 1))
activities=("$@")
mine=()
for ((i = task; i < $#; i += tasks)); do
    mine+=("${activities[i]}")
done
((${#mine[@]})) || exit 0

folder=${OUTPUT_DIR:-calibrated}
mkdir -p "$folder"
exec "${EBS:-ebs}" calibrate "${mine[@]}" --repeat "${REPEAT:-3}" --output-dir "$folder" \
    --format csv >"$folder/calibration-$task.csv"
