# shellcheck shell=sh disable=SC2154,SC2086
# Prints the keys of $keyring with the dates that $url gives them, if that revives one.
command -v gpg >/dev/null || exit 0
keys() { gpg --homedir "$scratch" --batch --no-autostart --with-colons "$@" 2>/dev/null; }
fingerprints() { awk -F: '$1 == "pub" { is_due = 1 } $1 == "fpr" && is_due { print $10; is_due = 0 }'; }
expired() { keys --list-keys $own | grep -c '^pub:e' || :; }
# A keyring that still has a valid key may work as it is.
refuse() { [ "$before" -lt "$(echo "$own" | wc -l)" ] || echo "refused: $1"; exit 0; }

keys --import "$keyring" || :
own=$(keys --list-keys | fingerprints)
before=$(expired)
[ "$before" -gt 0 ] || exit 0
/usr/lib/apt/apt-helper -o APT::Sandbox::User=root download-file "$url" "$scratch/new" >/dev/null 2>&1 ||
    refuse "the repository's Release.key cannot be fetched"
keys --import "$scratch/new" || :
if [ "$(expired)" -lt "$before" ]; then
    keys --armor --export $own
    exit
fi
other=$(keys --list-keys | fingerprints | grep -vF "$own" | head -n 1)
[ -z "$other" ] || refuse "the repository's Release.key has another fingerprint, $other"
refuse "the repository's Release.key has expired too"
