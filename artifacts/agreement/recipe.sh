#!/usr/bin/env bash
# The four encoders at default settings on CRAFT and GUM.
# Usage: recipe.sh DATA WORK. DATA holds the corpora (see docs/results.md); finished steps in WORK are kept.
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)" data="$(cd "$1" && pwd)"
mkdir -p "$2" && cd "$2"

for set in {craft,gum}/{train,dev,test}; do
    [ -e "${set/\//-}.jsonl" ] || treeprobe agreement extract \
        --conllu "$data/$set.conllu.xz" --trees "$data/$set.ptb.xz" --out "${set/\//-}.jsonl"
done
[ -e vectors.txt ] || treeprobe vectors train \
    "$data/wikipedia/articles.txt.xz" "$data"/{craft,gum}/train.conllu.xz --out vectors.txt

for encoder in bilstm dependency constituency head; do
    time treeprobe agreement train --train {craft,gum}-train.jsonl --valid {craft,gum}-dev.jsonl \
        --vectors vectors.txt --encoder "$encoder" --out "runs/$encoder"
    treeprobe agreement evaluate "runs/$encoder" {craft,gum}-test.jsonl --json > "$here/$encoder.json"
done
