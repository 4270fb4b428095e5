# shellcheck shell=sh disable=SC3013
# apt touches this folder whenever it refreshes its index.
stamp=/var/lib/apt/lists/partial
sources_changed() { [ -n "$(find /etc/apt -newer $stamp 2>&1)" ]; }
# $$ is the shell that serves the whole run.
index_predates_this_run() { ! [ $stamp -nt /proc/$$ ] || sources_changed; }
index_is_older_than() { sources_changed || [ $(($(date +%s) - $(stat -c %Y $stamp))) -ge "$1" ]; }
# shellcheck disable=SC2120
refresh_index() {
    patiently apt-get -q update "$@" >/dev/null && touch $stamp && return
    touch -c -d @0 $stamp
    echo 'The package index could not be refreshed: fix the source above.' >&2
    return 1
}
