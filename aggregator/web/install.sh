#!/usr/bin/env bash
# Installs the page's packages, unless node_modules already holds what the lock file names.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

cmp -s package-lock.json node_modules/.installed && exit 0
command -v npm >/dev/null || ../../deploy/setup.sh node
echo "Installing the page's packages into aggregator/web/node_modules"
npm ci --include=dev --prefer-offline --loglevel=error
cp package-lock.json node_modules/.installed
