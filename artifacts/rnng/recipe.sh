#!/usr/bin/env bash
# An RNNG, its control trees and an LSTM, on one thread. Repeat the command to resume it: a result that WORK holds is not
# made again. Usage: recipe.sh DATA WORK [STAGE...]. DATA holds the corpora (see docs/data.md). The stage parse needs the
# `vectors` extra. A stage that ends in -longer is about the model after two more epochs. Run speed on an idle machine.
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)" data="$(cd "$1" && pwd)"
mkdir -p "$2" && cd "$2" && shift 2
export OMP_NUM_THREADS=1
treebanks=("$data"/craft/{train,dev,test}.ptb.xz "$data"/gum/{train,test}.ptb.xz "$data"/mctb/*.ptb.xz)

treeprobe() { python -m treeprobe.cli "$@"; }
train() {
    local options=(--architecture rnng --control "$1" --names names.csv --dropout 0)
    case "$1" in
    lstm | rnng) options=(--architecture "$1" --names names.csv --dropout 0) ;;
    *-longer) options=(--init "runs/${1%-longer}" --epochs 2 --seed 1) ;;
    esac
    treeprobe lm train --trees "${treebanks[@]}" {candidates,others}.ptb "${options[@]}" --batch-size 32 --out "runs/$1"
}

stages=("$@")
[ $# -gt 0 ] || stages=(corpus parse {train,syntaxgym,blimp}-{lstm,rnng,right,{lstm,rnng}-longer} summary principle-c speed)
for stage in "${stages[@]}"; do
    model="${stage#*-}"
    case "$stage" in
    corpus)
        [ -e candidates.json ] || python "$here/../coreference/candidates.py" "$data" .
        [ -e others.words ] || python "$here/corpus.py" "$data" . 930000 ;;
    parse)
        [ -e vectors.txt ] || treeprobe vectors train "$data/wikipedia/articles.txt.xz" \
            "$data"/{craft,gum}/train.conllu.xz --out vectors.txt
        [ -e chart.json ] || PYTHONPATH="$here/../parser:${PYTHONPATH:-}" python "$here/chart.py" . "${treebanks[@]}" ;;
    train-*) train "$model" ;;
    syntaxgym-*)
        [ -e "syntaxgym/$model/results.json" ] ||
            treeprobe lm suite --model "runs/$model" "$data/syntaxgym" --no-plots --out "syntaxgym/$model" ;;
    blimp-*)
        mkdir -p blimp
        [ -e "blimp/$model.csv" ] || treeprobe lm pairs --model "runs/$model" \
            "$data"/blimp/{*agreement,principle_A}*.jsonl.xz --sample 50 --out "blimp/$model.csv" ;;
    summary) python "$here/summary.py" "$data" . ;;
    principle-c)
        ln -sfn "$data"/{craft,gum,mctb} .
        grep -v ,distance-matched, "$here/../../tasks/coreference/shipped/items.csv" > items.csv
        treeprobe coreference study "$here/principle-c.toml" --data . --out principle-c --jobs 2 --threads 1
        "$here/../keep.sh" principle-c "$here/principle-c" ;;
    speed) python "$here/speed.py" "$data" runs/rnng-longer ;;
    *) echo "unknown stage $stage" >&2 && exit 1 ;;
    esac
done
