# shellcheck shell=sh disable=SC2154,SC3013
if [ ! -d /run/systemd/system ]; then
    echo 'this host does not run systemd; use cmd.run for its services' >&2
    exit 1
fi
shown=$(systemctl show -p Id -p Names -p LoadState -p ActiveState -p NeedDaemonReload -p FragmentPath \
    -p DropInPaths -- "$unit") || exit
echo "$shown"
while IFS='=' read -r key value; do
    case $key in Id) id=$value ;; Names) names=$value ;; FragmentPath) fragment=$value ;; DropInPaths) loaded=$value ;; esac
done <<END
$shown
END
# An alias, such as sshd for ssh, is enabled if the unit behind it is.
echo "Install=$(systemctl is-enabled -- "${id:-$unit}" 2>/dev/null)"

# NeedDaemonReload knows only of the files that systemd has read, and misses a new one.
[ "${fragment-}" ] || exit 0
folders=$(systemctl show -p UnitPath) || exit
folders=${folders#UnitPath=} kind=${id##*.} stem=${id%.*}
case $id in *@*) template=${id%%@*}@.$kind ;; *) template= ;; esac
for name in "$id" $template; do
    for folder in $folders; do
        [ -e "$folder/$name" ] || continue
        [ "$folder/$name" -ef "$fragment" ] || [ "$fragment" = /dev/null ] || echo Unread=yes
        break 2
    done
done
while [ "${stem%-*}" != "$stem" ]; do stem=${stem%-*} names="$names $stem-.$kind"; done
for name in $names $template $kind; do
    seen=' '
    for folder in $folders; do
        for file in "$folder/$name.d"/*.conf; do
            case $seen in *" ${file##*/} "*) continue ;; esac
            seen="$seen${file##*/} " read=
            [ -s "$file" ] || continue
            for path in $loaded; do
                # One of the same name for another of the unit's names may hide it.
                case $path in
                */"$name.d/${file##*/}") [ ! "$path" -ef "$file" ] || read=yes ;;
                */"${file##*/}") read=yes ;;
                esac
            done
            case $file in *[\ \\]*) read=yes ;; esac
            [ "$read" ] || echo Unread=yes
        done
    done
done
