#!/bin/sh
# Hands a node's folders to an agent that has no privilege. Runs as root before each agent.
# usage: commwatch-prepare-node USER RINGS SPOOL
set -eu

chown "$1:$1" "$2" "$3"
chmod 700 "$3"
# Like /tmp, and set-group-id: every user may make a ring, which only that user and the agent can open.
chmod 3777 "$2"

# Those of jobs that started on a fresh node before this ran.
find "$2" -maxdepth 1 -type f -name '*.ring' ! -group "$1" \
    -exec chgrp -h "$1" {} \; -exec chmod g+rw {} \; || true
