# shellcheck shell=sh
# Runs one command in a session of its own, and leaves its output and status in files.
work=$1 job=$2 limit=$3 boot=$4
read -r line </proc/self/stat || line=$$
# shellcheck disable=SC2086 # split into fields
set -- ${line##*) }
echo "${line%% *} ${20:--} $boot ${work##*/}" >"$work/process"
script=$(cat "$work/script") || exit
exec <"$work/input"
# Either may hold a secret.
rm -f "$work/script" "$work/input"

# Of all who try to start this job, one gets its name. Only then may the command run.
ln "$work/process" "$job" || { rm -rf "$work"; exit; }
sync "$work/process" "$work" "${job%/*}"

trap : TERM
if [ "$limit" ]; then
    (
        trap 'kill $!; exit' USR1
        sleep "$limit" &
        wait $!
        trap '' TERM USR1
        : >"$work/late"
        kill -TERM 0
        sleep 2
        kill -KILL 0
    ) &
fi
(set --; eval "$script") >"$work/out" 2>"$work/err"
status=$?
[ -z "$limit" ] || kill -USR1 $!
echo $status >"$work/status"
sync "$work/status" "$work"
