#!/usr/bin/env bash
# Replaces a kept report with a new one: its Markdown, its results and its pictures, and with --tables its CSV files.
# Usage: keep.sh REPORT KEPT [--tables]. The recipes call it.
set -euo pipefail
report="$1" kept="${2%/}" parts=(report.md results.json figures)
[ "${3:-}" != --tables ] || parts+=(tables)
[ ! "$report" -ef "$kept" ] || { echo "$report is the kept folder itself; choose another folder to work in" >&2 && exit 1; }

new="$(mktemp -d "$kept.XXXXXX")"
trap 'rm -rf "$new"' EXIT
cp -r "${parts[@]/#/$report/}" "$new"
rm -f "$new"/{figures/*.pdf,tables/*.tex}
chmod 755 "$new"
rm -rf "$kept" && mv "$new" "$kept"
