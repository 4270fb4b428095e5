# shellcheck shell=bash
# Ways to put a program into the lab's cache, for the install scripts.
cache=${SALTERN_LAB_CACHE:-/var/cache/saltern-lab}

die() { echo "install: $*" >&2; exit 1; }

install_packages() { # PACKAGE...
    local package missing=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "installing ${missing[*]}"
    apt-get -qq update 9>&-
    DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" 9>&-
}

# once NAME COMMAND...: runs `COMMAND... FOLDER` unless it has run to its end before.
once() {
    local folder=$cache/$1
    [[ ! -e $folder/.installed ]] || return 0
    echo "installing $1"
    rm -rf "$folder"
    "${@:2}" "$folder"
    touch "$folder/.installed"
}

from_conda_forge() { # PACKAGE FOLDER
    command -v micromamba >/dev/null ||
        die "micromamba is not on the PATH; see https://mamba.readthedocs.io for how to install it"
    micromamba create --yes --quiet --root-prefix "$cache/mamba" --prefix "$2" \
        --override-channels --channel conda-forge "$1"
}

# An apt with lists of its own checks the signatures, and the machine's sources stay as they are.
from_debian() { # SUITE PACKAGE... FOLDER
    local folder=${*: -1} package keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    local apt=$folder/apt
    local options=(
        -qq -o "Dir::Etc::SourceList=$apt/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt" -o Dir::State::status=/dev/null
        -o Acquire::Languages=none -o APT::Sandbox::User=root
    )
    mkdir -p "$apt/lists/partial"
    echo "deb [signed-by=$keyring target=Packages] http://deb.debian.org/debian $1 main" >"$apt/sources.list"
    apt-get "${options[@]}" --error-on=any update
    (cd "$apt" && apt-get "${options[@]}" download "${@:2:$#-2}")
    for package in "$apt"/*.deb; do dpkg-deb --extract "$package" "$folder"; done
    rm -rf "$apt"
}

# One install at a time.
lock_cache() {
    ((EUID == 0)) || die "must run as root"
    umask 022
    mkdir -p "$cache"
    exec 9>"$cache/lock"
    flock 9
}
