#!/bin/sh
# run.sh TESTS: runs the suite as two halves side by side, since most tests use one core, and adds up their counts.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for half in 0 1; do
  { GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX=$half "$1" --gtest_brief=1 || touch "$work/failed"; } >"$work/$half" 2>&1 &
done
wait
awk '/^[0-9]+ passed, / { passed += $1; failed += $3; skipped += $5; halves += 1; next }
  !/^\[(=+|  PASSED  )\]|^Note: This is test shard/ { print }
  END { print passed + 0 " passed, " failed + 2 - halves " failed, " skipped + 0 " skipped" }' "$work/0" "$work/1"
[ ! -e "$work/failed" ]
