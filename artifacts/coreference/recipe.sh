#!/usr/bin/env bash
# The Principle C results, on one thread. Repeat the command to resume it.
# Usage: recipe.sh DATA WORK [STAGE...]. DATA holds the corpora (see docs/data.md). The stage gum needs the
# parser of ../parser/recipe.sh.
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)" data="$(cd "$1" && pwd)"
mkdir -p "$2" && cd "$2" && shift 2
export OMP_NUM_THREADS=1
parser="$(python -c 'from treeprobe.graphs.io.files import cache_folder; print(cache_folder() / "parser")')"
wikipedia="$data/wikipedia/articles.txt.xz" transformers=(distilbert/distilgpt2 openai-community/gpt2)

treeprobe() { python -m treeprobe.cli "$@"; }
keep() { "$here/../keep.sh" "$1" "$here/$1"; }
save() { "${@:2}" > "$1"; mv "$1" "$here"; }

stages=("$@")
[ $# -gt 0 ] || stages=(reference control generalisation lstm lstm-probe gpt2 corrected comma gum)
for stage in "${stages[@]}"; do
    case "$stage" in
    reference) save reference.json python "$here/reference.py" "$data" ;;
    control) treeprobe coreference control --out control; keep control ;;
    generalisation) treeprobe coreference generalise --out generalisation; keep generalisation ;;
    lstm)
        treeprobe lm train "$wikipedia" --out wikipedia-lstm --names shipped --epochs 2 --max-tokens 30000000 --threads 1
        cp wikipedia-lstm/run.json "$here/wikipedia-lstm.json" ;;
    lstm-probe)
        save blimp.json treeprobe lm pairs --model wikipedia-lstm "$data"/blimp/*.jsonl.xz --json
        treeprobe coreference probe --model wikipedia-lstm --simulate 2000 --out lstm-probe
        keep lstm-probe ;;
    gpt2) treeprobe coreference probe --model "${transformers[@]}" --simulate 2000 --out gpt2; keep gpt2 ;;
    corrected)
        treeprobe coreference names "$wikipedia" --top 12 --out frequent-names.csv --overwrite
        treeprobe coreference probe --model "${transformers[@]}" --names frequent-names.csv --corrected --out corrected
        keep corrected ;;
    comma)
        sed -nE '/^item,|,adjunct,principle-c,/p; s/(,adjunct,licit,.,)(.*)/\1"\2,"/p' \
            "$here/../../tasks/coreference/shipped/items.csv" > comma.csv
        treeprobe coreference probe --model wikipedia-lstm "${transformers[@]}" --items comma.csv --out comma
        keep comma ;;
    gum) save gum.json python "$here/gum.py" "$data/gum" "$parser" ;;
    *) echo "unknown stage $stage" >&2 && exit 1 ;;
    esac
done
