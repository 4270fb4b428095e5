# shellcheck shell=sh
# The host's half of the protocol. It writes no file. The runner sets $_saltern_mark, a secret
# of this session, and then sends batches, each as one command:
#
#     _saltern_watch | { REQUEST; REQUEST; }; _saltern_next
#
# A shell may read ahead on its input, so the runner sends nothing more until the batch has
# answered. From then on the input belongs to the watcher, which reads it byte by byte.
# Replies go out on 7 (standard output) and 8 (standard error).
exec 7>&1 8>&2 >/dev/null 2>&1

for _saltern_dir in /usr/local/sbin /usr/local/bin /usr/sbin /usr/bin /sbin /bin; do
    case :$PATH: in *:$_saltern_dir:*) ;; *) PATH=${PATH:+$PATH:}$_saltern_dir ;; esac
done
export PATH
# Or each bash would take itself for sshd's own child, and read .bashrc again.
export SHLVL=1
# It is meant for idle terminals, and bash's `read` would give up after that long.
unset TMOUT

_saltern_say() { printf '\036%s %s\n' "${_saltern_mark:?}" "$1"; }

# Sets $_saltern_pid to the id of this subshell, without a fork.
_saltern_self() { read -r _saltern_pid _saltern_line </proc/self/stat || _saltern_pid=0; }

# The traps let the script's own EXIT trap clean up when it is ended, even with no one listening.
_saltern_run() {
    (
        exec 2>&4 4>&- 7>&- 8>&-
        _saltern_self 2>/dev/null
        _saltern_say "started $_saltern_pid"
        unset _saltern_mark
        trap 'exit 143' TERM
        trap : PIPE
        eval "shift; $1"
    )
    _saltern_say "exited $?"
    _saltern_say "exited 0" >&4
}

_saltern_direct() {
    _saltern_run "$1" >&7 4>&8
    _saltern_both ended
}

# The script gets pipes of its own, so that what it leaves running can be cut off.
_saltern_relayed() {
    { _saltern_run "$1" 4>&1 >&5 5>&- | _saltern_relay >&8 5>&-; } 5>&1 | _saltern_relay >&7
    _saltern_both ended
}

_saltern_relay() {
    _saltern_self
    _saltern_say "relay $_saltern_pid"
    exec cat
}

_saltern_both() {
    _saltern_say "$1" >&8
    _saltern_say "$1" >&7
}

# Outlives SIGTERM, or a script could take the early end for the true one.
_saltern_feed() {
    trap '' TERM
    # shellcheck disable=SC2059 # the runner wrote the bytes as a format
    printf "$1"
}

# Obeys the runner while a batch runs. Its output is the input of a streamed request, and stays
# open until the runner says that all was sent, or the script is dead.
_saltern_watch() {
    while read -r mark order number && [ "$mark" = "$_saltern_mark" ]; do
        case $order in
        data)
            # dd reads the whole block before it writes, so a script that has stopped reading
            # (141 is SIGPIPE) leaves no stray bytes behind.
            dd bs="$number" count=1 iflag=fullblock || [ $? = 141 ] || break
            ;;
        sent) exec >/dev/null ;;
        stop) _saltern_stop "$number" ;;
        release) _saltern_release "$number" ;;
        abort) _saltern_abort; _saltern_both aborted ;;
        done) return ;;
        esac
    done
    _saltern_abort
}

# If the watcher ended early, what follows may be a file's contents, which must never be run.
_saltern_next() {
    read -r _saltern_line && [ "$_saltern_line" = "$_saltern_mark next" ] || exit 1
}

# Ends a relay that a daemon keeps open. The daemon's later output is read and dropped.
_saltern_release() (
    exec 5<"/proc/$1/fd/0" >/dev/null 7>&- 8>&-
    cat <&5 &
    kill "$1"
)

_saltern_stat() {
    read -r line <"/proc/$1/stat" || return
    # shellcheck disable=SC2086 # split into fields
    set -- ${line##*) }
    state=$1 parent=$2 group=$3 session=$4 born=${20}
    [ "$state" != Z ]
}

# Notes where the watcher stands. Fails where /proc shows another namespace's processes.
_saltern_orient() {
    _saltern_self
    _saltern_stat "$_saltern_pid" && [ "$parent" = $$ ] || return
    our_group=$group our_session=$session first=$_saltern_pid since=$born tree=
}

# Ends one request with all that it started.
_saltern_stop() {
    _saltern_orient && _saltern_stat "$1" && [ "$group" = "$our_group" ] || return
    kill -STOP "$1"
    first=$1 since=$born tree=$1 root='' our_session=
    _saltern_freeze orphans
    _saltern_end
}

# Ends the batch. What has made a session of its own was meant to outlast the connection.
_saltern_abort() {
    _saltern_orient || return
    root=$$
    _saltern_freeze
    [ "$tree" ] || return
    _saltern_freeze orphans
    _saltern_end
}

# Adds to $tree until it is whole. Each process is stopped as it is found, so none escapes.
_saltern_freeze() {
    before=unknown
    while [ "$tree" != "$before" ]; do
        before=$tree
        for pid in /proc/[0-9]*; do
            pid=${pid#/proc/}
            case " $tree $_saltern_pid " in *" $pid "*) continue ;; esac
            _saltern_stat "$pid" && _saltern_belongs "$1" && kill -STOP "$pid" && tree="$tree $pid"
        done
    done
}

# An orphan is known by its process group and its age: older ones are earlier requests' daemons.
_saltern_belongs() {
    [ "${our_session:-$session}" = "$session" ] || return
    case " $tree $root " in *" $parent "*) return 0 ;; esac
    [ "$1" ] && [ "$group" = "$our_group" ] || return
    [ "$born" -gt "$since" ] || { [ "$born" = "$since" ] && [ "$pid" -gt "$first" ]; } || return
    ! { _saltern_stat "$parent" && [ "$group" = "$our_group" ]; }
}

# SIGTERM, two seconds to clean up, then SIGKILL.
# shellcheck disable=SC2086 # $tree is a list
_saltern_end() {
    kill -TERM $tree
    kill -CONT $tree
    for pause in 0.02 0.08 0.2 0.7 1; do
        sleep $pause
        before=$tree tree=
        for pid in $before; do _saltern_stat "$pid" && tree="$tree $pid"; done
        [ "$tree" ] || return
    done
    kill -STOP $tree
    _saltern_freeze
    kill -KILL $tree
}
