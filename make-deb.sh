#!/bin/sh
# make-deb.sh ROOT OUT: packs the installation under ROOT/usr. What `make dist` runs.
set -eu
root=$1
version=$(sed -n 's/^Version: //p' "$root/usr/lib/pkgconfig/foregrad.pc")
architecture=$(dpkg --print-architecture)
strip "$root/usr/bin/foregrad"
cp LICENSE "$root/usr/share/doc/foregrad/copyright"
needed=$(objdump -p "$root/usr/bin/foregrad" | awk '$1 == "NEEDED" { print "*/" $2 }' | xargs dpkg -S | cut -d: -f1 | grep -v -- '-cross$\|^lib32\|^libx32\|-i386$\|-x32$' | sort -u)
depends=$(dpkg-query -W -f '${Package} (>= ${source:Upstream-Version})\n' $needed | sort -u | paste -sd, -)
mkdir -p "$root/DEBIAN"
cat >"$root/DEBIAN/control" <<END
Package: foregrad
Version: $version
Architecture: $architecture
Maintainer: the foregrad authors
Depends: $depends
Suggests: ffmpeg, curl, openmpi-bin, g++, pkg-config
Section: science
Priority: optional
Description: deep learning engine from scratch, with two video models
 The foregrad program, and the C++ library with its headers.
END
chmod -R u=rwX,go=rX "$root"
dpkg-deb --root-owner-group --build "$root" "$2/foregrad_${version}_$architecture.deb"
