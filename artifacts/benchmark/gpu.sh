#!/usr/bin/env bash
# The GPU benchmarks. Run on an idle H100, in the WORK folder of recipe.sh, which has the agreement paper's items.
# Usage: gpu.sh WORK
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)"
cd "$1"

common=(--device cuda --items val.jsonl three_attractors.jsonl --rounds 3 --time-limit 1 --no-compile-time --overwrite)
treeprobe bench "${common[@]}" --encoder constituency dependency bilstm --batch-size 32 256 4096 --out "$here/h100-100"
treeprobe bench "${common[@]}" --encoder constituency --hidden-size 512 --batch-size 32 256 --mode train --out "$here/h100-512"
