# shellcheck shell=sh disable=SC2154,SC2034
# Moves an unpacked tree into the current folder. What is in the way waits in $aside.

replace() { # NEW OLD
  file=$2
  { [ -d "$aside" ] || mkdir -m 700 -- "$aside"; } && waiting=$(mktemp -d "$aside/XXXXXX") || return
  # Moving a folder rewrites its `..`.
  if is_folder "$1" && [ ! -w "$1" ]; then
    chmod u+w -- "$1" && take_place "$1" "$waiting/old" && chmod u-w -- "$file"
  else
    take_place "$1" "$waiting/old"
  fi
}

# A folder that the archive lists gets its mode and owner, as from tar. $implied has the others.
set_folder() { # NEW OLD
  [ "$sets_folders" ] && is_folder "$2" || return 0
  case $implied in *"
$2
"*) return 0 ;; esac
  # shellcheck disable=SC2046 # split into fields
  set -- "$2" $(stat -c '%a %u:%g' -- "$1" "$2")
  [ "$3" = "$5" ] || [ "$(id -u)" != 0 ] || chown -- "$3" "$1" || return
  [ "$2" = "$4" ] || chmod "0$2" -- "$1"
}

# merge FROM TO: each file is renamed over the old one, many with one command.
merge() (
  from=$1 to=$2
  set --
  [ -w "$from" ] || chmod u+w -- "$from"
  for new in "$from"/* "$from"/.[!.]* "$from"/..?*; do
    exists "$new" || continue
    old=$to/${new##*/}
    if is_folder "$new" && [ -d "$old" ]; then
      set_folder "$new" "$old" && merge "$new" "$old" || exit
    elif is_folder "$old" || { is_folder "$new" && exists "$old"; }; then
      [ "$force" ] || { echo "$PWD/${old#./} has another file type than in the archive; add \`force: true\`" >&2; exit 1; }
      replace "$new" "$old" || exit
    elif [ ! -w "$new" ] && is_folder "$new"; then
      replace "$new" "$old" || exit
    else
      set -- "$@" "$new"
      [ $# -lt 200 ] || { mv -f -- "$@" "$to/" && set --; } || exit
    fi
  done
  [ $# = 0 ] || mv -f -- "$@" "$to/"
)

# For `clean`.
replace_each() { # FROM
  for new in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    ! exists "$new" || replace "$new" "./${new##*/}" || return
  done
}

has_old() { # FROM
  for new in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    exists "$new" && exists "./${new##*/}" && return
  done
  return 1
}

discard() { rm -rf -- "$1" 2>/dev/null || { chmod -R u+w -- "$1" && rm -rf -- "$1"; }; }
