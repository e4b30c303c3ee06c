#!/usr/bin/env bash
# Makes everything in this folder again. Repeat the command to resume it.
# Usage: recipe.sh DATA WORK [STAGE...]. DATA/sst holds the sentiment treebank as {train,dev,test}.ptb.xz.
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)" data="$(cd "$1" && pwd)" work="$2"
shift 2
[ $# -gt 0 ] || set -- sets reflexives polarity sst sst-roberta sst-layers tables

# The configs find the public data and the sets made here in one folder.
mkdir -p "$work/data/made"
ln -sfn "$data/sst" "$work/data/sst"

for stage in "$@"; do
    case "$stage" in
    sets) python "$here/generate.py" "$work/data/made" >"$here/rules.json" ;;
    tables) python "$here/tables.py" ;;
    *) TASK=classify "$here/../agreement/recipe.sh" "$work/data" "$work/study" "$here/$stage.toml" ;;
    esac
done
