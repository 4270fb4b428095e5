# shellcheck shell=sh disable=SC2154
if [ "$(cat -- "$name" 2>/dev/null)" = "$value" ]; then
    echo '{"changes": {}}'
else
    echo '{"changes": {"value": "differs"}, "comment": "the value"}'
fi
