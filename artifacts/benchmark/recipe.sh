#!/usr/bin/env bash
# The CPU benchmarks, which need an idle machine. Usage: recipe.sh DATA WORK [STAGE...].
# The stage whole-runs needs vectors.txt, craft-train.jsonl and gum-train.jsonl in WORK.
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)" data="$(cd "$1" && pwd)"
mkdir -p "$2" && cd "$2" && shift 2
[ $# -gt 0 ] || set -- lepori-100 cells first-calls whole-runs
unset OPENBLAS_CORETYPE # NumPy's product is the yardstick, so it must use the processor's widest vectors

for set in val three_attractors; do
    [ -e "$set.jsonl" ] || treeprobe agreement import-lepori "$data/lepori/final_$set.pkl.gz" \
        --vocabulary "$data/lepori/word2idx.pkl.gz" --out "$set.jsonl"
done
bench() { treeprobe bench --items val.jsonl three_attractors.jsonl --no-compile-time --overwrite --out "$here/$stage" "$@"; }

for stage in "$@"; do
    case "$stage" in
    lepori-100)
        bench --encoder constituency dependency bilstm --contender fused prop_nodes_topo pytorch-tree-lstm nn.LSTM \
            --time-limit 3 ;;
    cells) bench --encoder dependency tree-gru attentive --contender fused torch dgl --batch-size 32 256 --mode train \
        --time-limit 3 ;;
    first-calls | whole-runs) python "$here/${stage/-/_}.py" > "$stage.json" && mv "$stage.json" "$here" ;;
    *) echo "unknown stage $stage" >&2 && exit 1 ;;
    esac
done
