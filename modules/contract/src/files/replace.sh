# shellcheck shell=sh
# Helpers for putting something whole in the place of $file. Each returns a status.
exists() { [ -e "$1" ] || [ -L "$1" ]; }
is_folder() { [ -d "$1" ] && [ ! -L "$1" ]; }
flush_tree() { sync -f -- "$1" 2>/dev/null || sync; }

# take_place NEW ASIDE: one rename if that can do it. Else the old waits at ASIDE, and comes back
# if the new cannot be put in place.
take_place() (
  trap '' HUP INT TERM PIPE
  if is_folder "${file:?}" || { exists "$file" && is_folder "$1"; }; then
    ! exists "$2" || rm -rf -- "$2" || exit
    mv -T -- "$file" "$2" || exit
    mv -T -- "$1" "$file" || { exists "$file" || mv -T -- "$2" "$file"; exit 1; }
  else
    mv -fT -- "$1" "$file" || exit
  fi
  ! exists "$2" || rm -rf -- "$2"
)

# move FROM ASIDE STAGING FROM-ASIDE [OTHER-MOUNT]: across file systems, the source goes last. An
# empty STAGING is left exactly when both ends exist.
move() (
  if [ -z "${5-}" ] && [ "$(stat -c %d -- "${1%/*}/")" = "$(stat -c %d -- "${file%/*}/")" ]; then
    take_place "$1" "$2"
    exit
  fi
  staging=$3
  trap '! exists "$staging/new" || rm -rf -- "$staging"' EXIT
  trap 'exit 1' HUP INT TERM PIPE
  rm -rf -- "$staging" "$4" && mkdir -m 700 -- "$staging" || exit
  { cp -a -- "$1" "$staging/new" && flush_tree "$staging"; } || { rm -rf -- "$staging"; exit 1; }
  trap '' HUP INT TERM PIPE
  take_place "$staging/new" "$2" && mv -T -- "$1" "$4" && rm -rf -- "$4" "$staging"
)
