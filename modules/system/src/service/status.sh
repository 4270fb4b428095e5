# shellcheck shell=sh disable=SC2154
if [ ! -d /run/systemd/system ]; then
    echo 'systemd does not run this host; use cmd.run for its services' >&2
    exit 1
fi
shown=$(systemctl show -p Id -p LoadState -p ActiveState -p NeedDaemonReload -- "$unit") || exit
echo "$shown"
# An alias, such as sshd for ssh, is enabled if the unit behind it is.
id=$(printf '%s\n' "$shown" | sed -n 's/^Id=//p')
echo "Install=$(systemctl is-enabled -- "${id:-$unit}" 2>/dev/null)"
