#!/usr/bin/env bash
# The results of docs/probing.md, on one thread. Repeat the command to resume it: a result that WORK holds is not made
# again. Usage: recipe.sh DATA WORK [STAGE...]. DATA holds the corpora (see docs/data.md). The stage speed needs
# `pip install minicons`.
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)" data="$(cd "$1" && pwd)"
mkdir -p "$2" && cd "$2" && shift 2
export OMP_NUM_THREADS=1
models=(distilbert/distilgpt2 openai-community/gpt2 EleutherAI/pythia-70m HuggingFaceTB/SmolLM2-135M)

treeprobe() { python -m treeprobe.cli "$@"; }
# save FILE COMMAND...: keep what the command prints, here and beside this recipe.
save() {
    mkdir -p "$(dirname "$1")" "$(dirname "$here/$1")"
    if [ ! -e "$1" ]; then
        "${@:2}" > "$1.part"
        mv "$1.part" "$1"
    fi
    cp "$1" "$here/$1"
}
# suites FOLDER OPTION...: run all of SyntaxGym, and print its results without the suites' own formulas.
suites() {
    [ -e "$1/results.json" ] || treeprobe lm suite "$data/syntaxgym" --out "$@" >&2
    sed -E 's/"formula": "[^"]*", //g' "$1/results.json"
}
# reported FOLDER ARGUMENT...: run a command that writes a report, and print its results.
reported() {
    treeprobe "${@:2}" --out "$1" >&2
    cat "$1/results.json"
}

stages=("$@")
[ $# -gt 0 ] || stages=(reference figures syntaxgym attraction blimp binding comparison speed memory)
for stage in "${stages[@]}"; do
    case "$stage" in
    reference)
        suites reports/gpt2-bare --model openai-community/gpt2 --start-token none --no-plots > /dev/null
        save reference.json python "$here/reference.py" "$data" reports/gpt2-bare/results.json ;;
    figures)
        treeprobe lm suite --model "${models[0]}" "$here/garden-path.json" --out reports/garden-path
        cp reports/garden-path/figures/01-garden-path.png "$here/garden-path.png"
        echo "The horse raced past the barn fell." > horse.txt
        treeprobe lm surprisal --model "${models[0]}" horse.txt --plot "$here/horse.png" --overwrite ;;
    syntaxgym)
        for model in "${models[@]}"; do
            save "syntaxgym/${model#*/}.json" suites "reports/${model#*/}" --model "$model" --no-plots
        done ;;
    attraction)
        save attraction.json reported reports/attraction lm contrast --model "${models[0]}" \
            --items "$data/wagers/attraction.csv" --contrast "attraction=(SSU - SSG) - (SPU - SPG)" ;;
    blimp)
        for model in "${models[@]}"; do
            save "blimp/${model#*/}.json" treeprobe lm pairs --model "$model" "$data"/blimp/*.jsonl.xz --sample 30 --json
        done ;;
    binding)
        for model in "${models[@]}"; do
            save "binding/${model#*/}.json" reported "reports/binding-${model#*/}" coreference binding --model "$model"
        done ;;
    comparison) python "$here/comparison.py" ;;
    speed) save speed.json python "$here/speed.py" "$data" ;;
    memory) save memory.json python "$here/memory.py" "$data" ;;
    *) echo "unknown stage $stage" >&2 && exit 1 ;;
    esac
done
