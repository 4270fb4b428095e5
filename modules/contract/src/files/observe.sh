# shellcheck shell=sh disable=SC2154
# Read-only helpers for one round trip of file facts. The runner sets $mark and calls them.
export LC_ALL=C
section() { printf '%s%s\n' "$mark" "$1"; }
is_plain() { [ -f "$1" ] && [ ! -L "$1" ]; }

identity() {
  section id; id
  section home; printf %s "${HOME-}"
  section umask; umask
  section mounts; cut -d' ' -f5 /proc/self/mountinfo 2>/dev/null
}

# No path has two slashes in a row, so they end a name whatever else it holds.
entries() {
  section entries
  { errors=$(stat -c '%f %u %g %s %i %X %Y %Z %h %n//' -- "$@" 2>&1 >&3); } 3>&1
  section errors; printf %s "$errors"
  section access
  all=$# digits=
  for path do
    bits=0
    [ -r "$path" ] && bits=4
    [ -w "$path" ] && bits=$((bits + 2))
    [ -x "$path" ] && bits=$((bits + 1))
    digits=$digits$bits
    [ -L "$path" ] && set -- "$@" "$path"
  done
  printf %s "$digits"
  shift "$all"
  [ $# -gt 0 ] || return 0
  section links; printf '%s\0' "$@"
  section targets; readlink -z -- "$@" 2>/dev/null && return
  section targets
  for path do readlink -n -- "$path"; printf '\0'; done
}

digests() {
  all=$#
  for path do is_plain "$path" && set -- "$@" "$path"; done
  shift "$all"
  [ $# -gt 0 ] || return 0
  sums=$(sha256sum -- "$@" 2>&1)
  section digests; printf '%s\n' "$sums"
}

# For a name that sha256sum would escape: KEY PATH
lone_digest() {
  is_plain "$2" || return 0
  section "digest $1"; { sha256sum <"$2"; } 2>&1
}

# KEY PATH MOST_BYTES
contents() {
  is_plain "$2" || return 0
  section "contents $1"; head -c "$3" -- "$2" 2>&1 || section "unread $1"
}

# KEY PATH MOST_BYTES DIGEST
contents_unless() {
  case ${sums-} in *"$4  $2"*) ;; *) contents "$@" ;; esac
}

# KEY PATH
listing() {
  [ -d "$2" ] && [ -r "$2" ] && [ -x "$2" ] || return 0
  section "listing $1"
  for path in "$2"/* "$2"/.[!.]* "$2"/..?*; do
    if [ -e "$path" ] || [ -L "$path" ]; then printf '%s\0' "${path##*/}"; fi
  done
}

# DATABASE KEY...; getent exits 2 for a key that it does not know.
accounts() {
  database=$1; shift
  section "$database"
  if command -v getent >/dev/null 2>&1; then
    getent "$database" "$@" 2>&1 || [ $? = 2 ]
  else
    cat "/etc/$database" 2>&1
  fi || section "unread $database"
}
