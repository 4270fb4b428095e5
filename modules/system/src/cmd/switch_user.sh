# shellcheck shell=sh disable=SC2154,SC2016
# Wraps the positional parameters, `SHELL -c COMMAND`, so that they run as $user and $group.
uid=$(id -u -- "$user" 2>/dev/null) || no_user
if [ "$uid" != "$(id -u)" ] || [ -n "$group" ]; then
    [ "$(id -u)" = 0 ] || not_root
    if runuser=$(PATH=$PATH:/usr/sbin:/sbin command -v runuser); then
        set -- -- "$@"
        # With -g, runuser drops the groups that it is not told of.
        for gid in ${group:+$(id -G -- "$user")}; do
            ! named=$(getent group "$gid") || set -- -G "${named%%:*}" "$@"
        done
        set -- "$runuser" -u "$user" ${group:+-g "$group"} "$@"
    else
        [ -z "$group" ] || no_runuser
        set -- su -s "$1" -c "$3" -- "$user"
    fi
fi
