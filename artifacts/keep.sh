#!/usr/bin/env bash
# Replaces a kept report with a new one: its Markdown, its results and its pictures, and with --tables its CSV files.
# Usage: keep.sh REPORT KEPT [--tables]. The recipes call it.
set -euo pipefail
report="$1" kept="$2"
rm -rf "$kept.new" && mkdir "$kept.new"
cp -r "$report"/{report.md,results.json,figures} ${3:+"$report/tables"} "$kept.new"
rm -f "$kept.new"/{figures/*.pdf,tables/*.tex}
rm -rf "$kept" && mv "$kept.new" "$kept"
