# shellcheck shell=sh disable=SC2154
# What a host keeps under $home about long runs. A run that writes sets $run, $epoch and $token.
#
#   lock.EPOCH            the holder's token or `free`, the unfinished run, the hold as JSON
#   journal/RUN.EPOCH     one runner's part of a run's journal
#   runs/RUN/STEP/record  the states of one step, as they start and end
#   runs/RUN/STEP/job.*   a command that was started: pid, start time, boot id, its folder
#   products/NAME         a product's version and state

# The runner keeps these records too, and may be a Mac.
{ read -r boot </proc/sys/kernel/random/boot_id || boot=$(sysctl -n kern.bootsessionuuid); } 2>/dev/null || boot=-

save() { sync "$@" 2>/dev/null || :; }

# Makes a folder that only this user can enter.
private() { [ -d "$1" ] || { mkdir -p "$home" && (umask 77 && mkdir -p "$1"); } || exit; }

# Replaces file $1 with standard input.
replace() { cat >"$home/new.$token" && save "$home/new.$token" && mv -f "$home/new.$token" "$1"; }

find_top() {
    top=0
    for file in "$home"/lock.*; do
        case ${file##*.} in *[!0-9]*) continue ;; esac
        [ "${file##*.}" -le "$top" ] || top=${file##*.}
    done
}

read_lock() { { read -r holder && read -r its_run && read -r hold; } 2>/dev/null <"$home/lock.$1"; }

refuse() {
    find_top
    if [ "$top" -gt "$epoch" ]; then reason=overtaken; else reason=$1; fi
    echo "saltern-lock: $reason" >&2
    exit 77
}

# Comes before every write. A later runner's claim removes the file that this reads.
fence() { { read_lock "$epoch" && [ "$holder" = "$token" ]; } || refuse missing; }

# claim HOLD FINISHED-RUN...: `ln` lets one runner have an epoch, and the highest epoch wins.
claim() {
    find_top
    [ "$top" -lt "$epoch" ] || { read_lock "$epoch" && [ "$holder" = "$token" ] && return; refuse taken; }
    mine=$1
    shift
    if read_lock "$top" && [ "$its_run" ]; then
        case " $run $* " in *" $its_run "*) ;; *) refuse taken ;; esac
    fi
    mkdir -p "$home" && printf '%s\n' "$token" "$run" "$mine" >"$home/new.$token" || exit
    ln "$home/new.$token" "$home/lock.$epoch" 2>/dev/null
    rm -f "$home/new.$token"
    fence
    find_top
    [ "$top" = "$epoch" ] || { rm -f "$home/lock.$epoch"; refuse taken; }
    for file in "$home"/lock.*; do [ "${file##*.}" -ge "$epoch" ] || rm -f "$file"; done
    save "$home/lock.$epoch" "$home"
}

# Sets $work, and $fate to running, ended or lost, for job file $1.
look_at() {
    { read -r pid born its_boot work <"$1"; } 2>/dev/null || return
    work=${1%/*}/$work fate=lost
    if [ "$its_boot $born" = "$boot -" ]; then
        ! kill -0 "$pid" 2>/dev/null || fate=running
    elif [ "$its_boot" = "$boot" ] && { read -r line <"/proc/$pid/stat"; } 2>/dev/null; then
        # shellcheck disable=SC2086 # split into fields
        set -- ${line##*) }
        [ "$1" = Z ] || [ "${20}" != "$born" ] || fate=running
    fi
    # The status is written before the process ends, so it is looked for afterwards.
    if [ -s "$work/status" ] || { [ $fate = lost ] && [ -e "$work/late" ]; }; then fate=ended; fi
}

# Succeeds if any command of any run is still running, and leaves its folder in $work.
is_busy() {
    for job in "$home"/runs/*/*/job.*; do look_at "$job" && [ "$fate" = running ] && return; done
    return 1
}

# Waits a little for the host to be idle, and then prints the record of step folder $1.
open_record() {
    for _ in 1 2 3 4 5 6 7 8 9 10; do is_busy && sleep 0.1; done
    if is_busy; then
        echo "busy $(cat "$work/label")"
        return
    fi
    echo "boot $boot"
    for job in "$1"/job.*; do look_at "$job" && echo "$fate ${job##*/job.}"; done
    [ ! -e "$1/record" ] || cat "$1/record"
}

# drop_jobs FOLDER STATE [failed]: all of a state's jobs, or those that did not succeed.
drop_jobs() {
    for job in "$1/job.$2."*; do
        look_at "$job" || continue
        [ "$3" ] && { read -r status <"$work/status"; } 2>/dev/null && [ "$status" = 0 ] && continue
        rm -rf "$job" "$work"
    done
}

# start_job JOB LABEL SECONDS SCRIPT SUPERVISOR, with the command's input as ours.
start_job() {
    [ ! -e "$1" ] || return 0
    private "${1%/*}"
    work=$(mktemp -d "${1%/*}/work.XXXXXX") || exit
    trap 'rm -rf "$work"' EXIT
    printf '%s\n' "$2" >"$work/label" && printf '%s' "$4" >"$work/script" && cat >"$work/input" || exit
    trap - EXIT
    # With no setsid, job control gives it a process group, which is what its timeout ends.
    command -v setsid >/dev/null || set -m 2>/dev/null
    "$(command -v setsid || echo nohup)" sh -c "$5" saltern-job "$work" "$1" "$3" "$boot" \
        </dev/null >/dev/null 2>&1 &
    tries=0
    until [ -e "$1" ]; do
        [ $((tries += 1)) -lt 2000 ] || { echo "the command did not start" >&2; exit 1; }
        sleep 0.01
    done
}

# Prints the job's fate, and if it has ended, its status and its output.
await_job() {
    for pause in 0.01 0.02 0.03 0.05 0.1 0.1 0.2 0.2 0.3 0.3 0.3 0.4 0.5 0.5 0.5 0.5 0.5 0.5; do
        look_at "$1" || exit
        [ "$fate" = running ] || break
        sleep $pause
    done
    [ "$fate" = ended ] || { echo "$fate"; return; }
    { read -r status <"$work/status"; } 2>/dev/null || status=137
    if [ -e "$work/late" ]; then echo "late $status"; else echo "ended $status"; fi
    cat "$work/out" && cat "$work/err" >&2
}

# release [UNFINISHED-RUN]: the epoch stays, so that no earlier runner can come back.
release() {
    printf '%s\n' free "$1" '' | replace "$home/lock.$epoch" || exit
    [ "$1" ] || is_busy || rm -rf "$home/runs"
}

# Only reads.
scan() {
    echo "home $home"
    find_top
    if read_lock "$top"; then
        echo "lock $top $(($(date +%s) - $(date -r "$home/lock.$top" +%s))) ${its_run:--} $hold"
    fi
    for job in "$home"/runs/*/*/job.*; do
        its_run=${job%/*/*}
        look_at "$job" && echo "job ${its_run##*/} $fate $(cat "$work/label")"
    done
    for file in "$home"/journal/*; do
        [ -e "$file" ] || continue
        printf '\njournal %s\n' "${file##*/}"
        cat "$file" || exit
    done
}
