#!/bin/sh
# make-deps.sh COMPILER FOLDER: finds the required libraries. On Debian and Ubuntu it unpacks the missing ones under
# FOLDER, without root. Elsewhere it prints the command that installs them. For a cross compiler, DEB_HOST_ARCH
# names the target, such as arm64.
set -eu
compiler=$1
mkdir -p "$2"
folder=$(cd "$2" && pwd)

missing=
for pair in nlohmann/json.hpp:nlohmann-json3-dev CLI/CLI.hpp:libcli11-dev gtest/gtest.h:libgtest-dev \
  stb/stb_image.h:libstb-dev minizip/zip.h:libminizip-dev zlib.h:zlib1g-dev csv.h:libcsv-dev utf8proc.h:libutf8proc-dev \
  pugixml.hpp:libpugixml-dev $(command -v apt-get >/dev/null && echo lmdb.h:liblmdb-dev); do
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "${pair%:*}" |
    $compiler -isystem "$folder/usr/include" -E -x c++ - >/dev/null 2>&1 &&
    [ -z "${DEB_HOST_ARCH-}" ] || missing="$missing ${pair#*:}"
done
[ -n "$missing" ] || exit 0

explain() {
  cat >&2 <<END
foregrad needs a few small libraries. Install them with one of:
  sudo apt-get install$missing
  sudo dnf install json-devel cli11-devel gtest-devel stb_image-devel minizip-compat-devel libcsv-devel utf8proc-devel pugixml-devel
  brew install nlohmann-json cli11 googletest minizip libcsv utf8proc pugixml   (and put stb_image.h in $folder/usr/include/stb)
END
  exit 1
}
command -v apt-get >/dev/null || explain

echo "Unpacking$missing under $2 (nothing is installed on the system)."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/lists" "$work/cache"
cd "$work"
apt() { apt-get -qq -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work/cache" \
  ${DEB_HOST_ARCH:+-o APT::Architecture=$DEB_HOST_ARCH -o APT::Architectures=$DEB_HOST_ARCH -o Dir::State::status=/dev/null} "$@" >>log 2>&1; }
apt update || true # one unreachable source does not matter if the download works
# shellcheck disable=SC2086
apt download $missing || { cat log >&2; explain; }
for package in ./*.deb; do dpkg -x "$package" "$folder"; done
find "$folder" -name '*.so' -delete # so that they link statically
