# shellcheck shell=sh disable=SC2154
# Only root may name a user, even oneself.
tab() { if [ "$user" = "$(id -un)" ]; then crontab "$@"; else crontab -u "$user" "$@"; fi; }
# A user who has no table, or does not exist yet, has an empty one.
list() {
    command -v crontab >/dev/null || return 127
    id -- "$user" >/dev/null 2>&1 || return 0
    { complaint=$(tab -l 2>&1 >&3) && return; } 3>&1
    case $complaint in *'no crontab'* | *'No such file'*) return 0 ;; esac
    printf '%s\n' "$complaint" >&2
    return 1
}
