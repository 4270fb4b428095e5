# shellcheck shell=sh disable=SC2154
# Leaves in the positional parameters the options with which apt writes only under $scratch.
set -- -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=
if is_due; then
    chmod 755 "$scratch"
    mkdir -p "$scratch/lists/partial"
    ! $keeps_old || find /var/lib/apt/lists -maxdepth 1 -type f ! -name lock -exec cp -p -t "$scratch/lists" {} +
    printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success Post-Invoke-Stats \
        >"$scratch/no-hooks"
    set -- "$@" -c "$scratch/no-hooks" -o Dir::State::Lists="$scratch/lists"
    apt-get -q "$@" -o APT::Update::Error-Mode="${error_mode:-persistent}" update >/dev/null || [ -z "$error_mode" ] || {
        echo 'The package index could not be refreshed: fix the source above.' >&2
        exit 1
    }
fi
