#!/usr/bin/env bash
# The CPU benchmarks. Run on an idle machine, after ../agreement/recipe.sh with the same arguments.
# Usage: recipe.sh DATA WORK
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)" data="$(cd "$1" && pwd)"
cd "$2"

for set in val three_attractors; do
    [ -e "$set.jsonl" ] || treeprobe agreement import-lepori "$data/lepori/final_$set.pkl.gz" \
        --vocabulary "$data/lepori/word2idx.pkl.gz" --out "$set.jsonl"
done
treeprobe bench --items val.jsonl three_attractors.jsonl --overwrite --out "$here/lepori-100"
treeprobe bench --items val.jsonl three_attractors.jsonl --hidden-size 256 --encoder bilstm dependency constituency \
    --contender fused prop_nodes_topo pytorch-tree-lstm nn.LSTM --rounds 3 --no-compile-time \
    --overwrite --out "$here/lepori-256"
treeprobe bench --trees "$data/sst/train.ptb.xz" --encoder constituency --contender fused prop_nodes_topo torch \
    --rounds 3 --no-compile-time --overwrite --out "$here/sst"
python "$here/whole_runs.py" > whole-runs.json
mv whole-runs.json "$here"
