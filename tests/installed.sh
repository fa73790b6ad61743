#!/bin/sh
# installed.sh PREFIX: uses an installation as a user would, from outside the source.
set -eu
prefix=$(cd "$1" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
examples=$prefix/share/doc/foregrad/docs/examples

"$prefix/bin/foregrad" demo --out demo >log 2>&1 || { cat log; exit 1; }
# shellcheck disable=SC2046
c++ "$examples/custom_op.cpp" $(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs foregrad) -o custom_op
./custom_op tape.dot
dot -Tsvg tape.dot | grep -q swish
# shellcheck disable=SC2046
"$prefix/lib/emucc/bin/nvcc" "$examples/custom_kernel.cu" $(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs foregrad) -run
{ cmake -S "$examples" -B cmake -DCMAKE_PREFIX_PATH="$prefix" && cmake --build cmake; } >log 2>&1 || { cat log; exit 1; }
seq -s , 32 | sed 'p;p;p' >rows.csv
cmake/live demo/sgear <rows.csv 2>/dev/null | grep labels >/dev/null
PATH=$prefix/bin:$PATH python3 "$examples/live.py" demo/sgear <rows.csv 2>/dev/null | grep labels >/dev/null
cmake/gpt2 chars "$examples/gpt2.cpp" 5 >/dev/null
for example in classifier cnn rnn custom_op custom_kernel; do cmake/$example; done
