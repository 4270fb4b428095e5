# shellcheck shell=sh disable=SC2154
# Prints what is at $url. The URL may hold a password or a token, so it stays off command lines
# wherever the tool allows that.
download() {
  if command -v curl >/dev/null 2>&1; then
    printf '%s\n' "$curl_settings" |
      curl -fsSLg --connect-timeout 60 --speed-limit 1 --speed-time 120 ${insecure:+-k} -K -
  elif wget --version >/dev/null 2>&1; then
    printf '%s\n' "$url" | wget -q -t 2 -T 120 ${insecure:+--no-check-certificate} -O - -i -
  elif command -v wget >/dev/null 2>&1 && [ "$url" = "$shown" ]; then
    wget -q -T 120 ${insecure:+--no-check-certificate} -O - "$url"
  else
    echo 'the host needs curl for this: install it' >&2
    false
  fi || { printf 'could not download %s\n' "$shown" >&2; return 1; }
}
