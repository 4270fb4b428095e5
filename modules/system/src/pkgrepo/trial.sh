# shellcheck shell=sh disable=SC2154
# apt reads the sources as they are to be, from a copy. `put PATH` takes a file's new text.
chmod 755 "$scratch"
mkdir -m 700 "$scratch/etc"
mkdir -p "$scratch/etc/apt/sources.list.d" "$scratch/lists/partial"
for file in /etc/apt/sources.list /etc/apt/sources.list.d/*; do
    [ ! -f "$file" ] || cat "$file" >"$scratch$file"
done
put() { cat >"$scratch$1"; }
printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success Post-Invoke-Stats >"$scratch/no-hooks"
update() {
    apt-get -q -c "$scratch/no-hooks" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= \
        -o Dir::State::Lists="$scratch/lists" "$@" update >/dev/null
}

# Sources that apt cannot read today are no reason to refuse a change.
check_sources() {
    update --print-uris -o Dir::Etc::SourceList="$scratch/etc/apt/sources.list" \
        -o Dir::Etc::SourceParts="$scratch/etc/apt/sources.list.d" 2>"$scratch/said" && return
    update --print-uris 2>/dev/null || return 0
    sed "s|$scratch||g" "$scratch/said" >&2
    return 1
}

# check_repository LINE ERROR-MODE KEY-FILE
check_repository() {
    printf '%s\n' "$1" | sed "s|@KEY@|$3|" >"$scratch/etc/one.list"
    update -o Dir::Etc::SourceList="$scratch/etc/one.list" -o Dir::Etc::SourceParts=- \
        -o APT::Update::Error-Mode="$2" ${3:+-o Dir::Etc::Trusted="$3"}
}
