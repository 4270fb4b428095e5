#!/bin/sh
# server.sh start|stop NOTE: a server of its own, whose folder the link NOTE leads to.
set -eu
as_nobody() { if [ "$(id -u)" = 0 ]; then setpriv --reuid nobody --regid nogroup --clear-groups "$@"; else "$@"; fi; }
cd /
if [ "$1" = stop ]; then
    as_nobody pg_ctl stop --silent --mode immediate --pgdata "$(readlink "$2")/data"
    rm -rf "$(readlink "$2")" "$2"
    exit
fi
folder=$(as_nobody mktemp -d)
ln -s "$folder" "$2"
as_nobody initdb --no-sync --username admin --encoding UTF8 --locale C "$folder/data" >/dev/null
as_nobody pg_ctl start --silent --pgdata "$folder/data" --log "$folder/log" -o "-k $folder -c listen_addresses= -c fsync=off"
psql -h "$2" -U admin postgres -c "CREATE USER old PASSWORD 'before'; CREATE USER gone; CREATE ROLE readers" -c 'CREATE DATABASE kept' -c 'CREATE DATABASE dropped'
