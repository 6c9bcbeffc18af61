#!/usr/bin/env bash
# Fails if two files define one global name. The linker takes whichever library it meets first and
# says nothing, so the wrong function would run.
set -euo pipefail

# Collectors are separate programs, as are the tests.
mapfile -t files < <(git ls-files --cached --others --exclude-standard '*.c' ':!agent/collectors' ':!tests')
clashes=$(
    grep -HoP '^(?!static|typedef|extern)([a-z][\w ]* \**)?\Kcw_\w+(?=(\[\w*\])? =|\()' "${files[@]}" |
        sort -u | awk -F: '{ where[$2] = where[$2] " " $1; count[$2]++ }
            END { for (name in count) if (count[name] > 1) print name " is defined in" where[name] }'
)
[[ -z $clashes ]] || { echo "$clashes" && exit 1; }
