#!/usr/bin/env bash
# Small stanza models for English from GUM, CRAFT and EWT, on one thread, and their scores.
# Usage: recipe.sh DATA WORK [MODELS [SCALE]]. DATA holds the corpora (see docs/data.md).
# SCALE multiplies the training steps; only at 1, its default, are the scores kept here. Repeat the command to resume it.
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)" data="$1" work="$2"
models="${3:-$(python -c 'from treeprobe.graphs.io.files import cache_folder; print(cache_folder() / "parser")')}"
scale="${4:-1}" results="$here/results.json"
[ "$scale" = 1 ] || results="$work/results.json"
export OMP_NUM_THREADS=1
mkdir -p "$work"

[ -e "$work/vectors.txt" ] || python -m treeprobe.cli vectors train \
    "$data/wikipedia/articles.txt.xz" "$data"/{craft,gum}/train.conllu.xz --out "$work/vectors.txt"
for stage in pretrain tokenize pos lemma depparse constituency; do
    python "$here/train.py" "$stage" "$data" "$work" "$models" "$scale"
done
python "$here/evaluate.py" "$data" "$work" "$models" "$results"
echo "The models are ready: pass --models $models"
