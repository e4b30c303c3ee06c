#!/usr/bin/env bash
# Runs the named studies (by default those whose results are kept) and copies each report beside its config.
# Usage: recipe.sh DATA WORK [CONFIG...]. The studies share the jobs in WORK, so nothing is computed twice.
# With TASK=classify in the environment, they are studies of labelled sentences.
set -euo pipefail
here="$(dirname "$0")" data="$1" work="$2"
shift 2
[ $# -gt 0 ] || set -- "$here"/{craft-gum,conversion,french}.toml

for config in "$@"; do
    treeprobe "${TASK:-agreement}" study "$config" --data "$data" --out "$work"
    "$here/../keep.sh" "$work" "${config%.toml}" --tables
done
