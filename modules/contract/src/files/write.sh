# shellcheck shell=sh disable=SC2154
# Helpers for replacing the file $file. Its next contents are staged in $new, which is private
# until it has its final mode and owner, and is removed if anything goes wrong.
new=''
drop_staged() { :; }
trap '[ -z "$new" ] || rm -f -- "$new"; drop_staged' EXIT
trap 'exit 1' HUP INT TERM PIPE
fail() { printf '%s\n' "$1" >&2; exit 1; }

stage() { new=$(mktemp "$1/.saltern.XXXXXX") || exit 1; }

# From standard input. dd syncs and counts too, which saves two processes a file.
fill() {
  said=$(LC_ALL=C dd bs=65536 conv=fsync 2>&1 >"$new") || fail "${said%%
*}"
}

has_size() {
  case $said in *"
$1 byte"*) return ;; esac
  [ "$(wc -c <"$new")" -eq "$1" ] || fail 'the contents arrived incomplete; the file is unchanged'
}

has_digest() { [ "$(sha256sum <"$1")" = "$2  -" ]; }

# Keeps another run from editing between our check and our rename. The folder is locked, as the
# file is replaced; the lock lasts until the next folder or the script's end. Without flock, or if
# some other program holds the folder, the check alone must do.
lock() {
  [ "${locked-}" != "${file%/*}/" ] || return 0
  locked=${file%/*}/
  [ -r "$locked" ] || return 0
  exec 9<"$locked"
  { flock -n 9 || timeout 5 flock 9 || :; } 2>/dev/null
}

flush() { sync "$1" 2>/dev/null || sync; }

has_selinux() { [ -e /sys/fs/selinux/enforce ]; }

# What was made under another name has that name's label.
relabel() { ! has_selinux || restorecon -R -- "$@" 2>/dev/null || :; }

rename() {
  [ ! -d "$file" ] || fail 'the path is now a folder'
  labelled=''
  if has_selinux && [ -e "$file" ]; then
    chcon --reference="$file" "$new" 2>/dev/null && labelled=yes
  fi
  mv -f -- "$new" "$file" || exit 1
  new=''
  [ "$labelled" ] || relabel "$file"
}

# inherit FILE MODE [SAME]: gives $new the ACL and extended attributes of FILE, and then MODE unless
# that is the SAME. Fails if they would be lost. BusyBox's cp can neither see nor copy them.
inherit() {
  if cp --attributes-only --preserve=mode,xattr -- "$1" "$new" 2>/dev/null; then
    [ -z "${3-}" ] || return 0
  else
    case $(cp --help 2>&1) in
    *--attributes-only*) [ ! -r "$1" ] ;;
    *) [ -z "$({ getfattr -m - -- "$1"; getfacl -s -- "$1"; } 2>/dev/null)" ] ;;
    esac || return
  fi
  chmod "$2" -- "$new" || exit 1
}

# rename_over MODE [SAME]
rename_over() {
  if inherit "$file" "$@"; then rename; return; fi
  chown -- "$(stat -c %u:%g -- "$new")" "$file" && rewrite && chmod "$1" -- "$file" || exit 1
}

# For a file that cannot be renamed over, such as a mount point.
rewrite() {
  old=$(mktemp "$new.old.XXXXXX") || exit 1
  cat -- "$file" >"$old" || { rm -f -- "$old"; exit 1; }
  flush "$old"
  trap '' HUP INT TERM PIPE
  if ! cat -- "$new" >"$file"; then
    cmp -s -- "$old" "$file" || cat -- "$old" >"$file" || fail "its old contents are in $old"
    rm -f -- "$old"
    exit 1
  fi
  flush "$file"
  trap 'exit 1' HUP INT TERM PIPE
  rm -f -- "$old" "$new"
  new=''
}
