#!/usr/bin/env bash
# Makes everything in this folder again. Repeat the command to resume it.
# Usage: recipe.sh DATA WORK MODELS [STAGE...]. MODELS is the parser of ../parser/recipe.sh.
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)" data="$(cd "$1" && pwd)" work="$2" models="$3"
shift 3
[ $# -gt 0 ] || set -- items vectors dev reparse search best small-search endings contextual \
    all controls parses speed tables

# The configs find the public data and the items made here in one folder.
made="$work/data/made"
mkdir -p "$made"/{gold,parsed,neutral}
ln -sf "$data"/{craft,gum,lepori,wikipedia} "$work/data"

once() { [ -e "${!#}" ] || OMP_NUM_THREADS=1 "$@"; } # unless its last argument, the output, exists
dev_set() { python "$here/hard_dev.py" "$1" "$data/lepori/word2idx.pkl.gz" "${@:2}"; }

for stage in "$@"; do
    case "$stage" in
    items)
        for split in train dev test; do
            once treeprobe agreement extract --conllu "$data/craft/$split.conllu.xz" --trees "$data/craft/$split.ptb.xz" \
                --to-ud --out "$made/gold/craft-$split.jsonl"
            once treeprobe agreement extract --conllu "$data/gum/$split.conllu.xz" --trees "$data/gum/$split.ptb.xz" \
                --out "$made/gold/gum-$split.jsonl"
        done
        once treeprobe agreement generate --grammar test --count 400 --out "$made/constructed.jsonl"
        once treeprobe agreement generate --grammar test --count 1000 --seed 1 --exclude "$made/constructed.jsonl" \
            --out "$made/constructed-dev.jsonl"
        dev_set hard "$made/hard-craft.jsonl" "$made"/gold/craft-{train,dev}.jsonl
        ;;
    vectors)
        once treeprobe vectors train "$data/wikipedia/articles.txt.xz" "$data"/{craft,gum}/train.conllu.xz \
            --out "$made/vectors.txt"
        ;;
    dev)
        for kind in hard ordinary; do
            once python "$here/wikipedia.py" "$kind" "$data" "$models" "$made/wikipedia-$kind.jsonl"
        done
        dev_set ordinary "$made/ordinary.jsonl" "$made/wikipedia-ordinary.jsonl"
        dev_set hard "$made/hard.jsonl" "$made"/wikipedia-{ordinary,hard}.jsonl "$made"/gold/{craft,gum}-dev.jsonl
        ;;
    reparse)
        for file in "$made"/gold/*.jsonl; do
            once treeprobe agreement reparse "$file" --models "$models" --out "$made/parsed/${file##*/}"
            once treeprobe agreement reparse "$file" --models "$models" --neutral --out "$made/neutral/${file##*/}"
        done
        ;;
    speed) # on an idle machine
        mapfile -t encoders < <(treeprobe encoders --json | python -c \
            'import json, sys; print(*(f"--encoder={row['"'name'"']}" for row in json.load(sys.stdin) if row["parameters"]), sep="\n")')
        treeprobe bench --items "$made/gold/craft-train.jsonl" --items "$made/gold/gum-train.jsonl" "${encoders[@]}" \
            --backend fused --backend torch --batch-size 32 --mode train --no-compile-time --out "$here/speed" --overwrite
        ;;
    search | small-search) # only their scores are kept
        treeprobe agreement study "$here/$stage.toml" --data "$work/data" --out "$work/study"
        cp "$work/study/tables/accuracy.csv" "$here/$stage.csv"
        ;;
    tables) python "$here/tables.py" ;;
    *) "$here/../agreement/recipe.sh" "$work/data" "$work/study" "$here/$stage.toml" ;;
    esac
done
