#!/bin/sh
join {{ server.name }} {{ join.token }}
