# shellcheck shell=sh disable=SC2154,SC3013
echo '@@ place'
readlink -f "$place" || printf '%s\n' "$place"
printf '@@ names\n%s\n' "$device"
case $device in
UUID=* | LABEL=* | PARTUUID=* | PARTLABEL=*) device=$(findfs "$device") ;;
esac
if [ -b "$device" ]; then
    readlink -f "$device"
    stat -L -c '0x%t 0x%T' "$device" | { read -r major minor && echo "$((major)):$((minor))"; }
elif [ "$device" -ef "$place" ]; then
    echo bound
elif [ -f "$device" ]; then
    losetup -j "$device" | cut -d: -f1
fi
echo '@@ mounts'
cat /proc/self/mountinfo
