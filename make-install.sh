#!/bin/sh
# make-install.sh BUILD DESTDIR PREFIX LINK-FLAGS...: what `make install` runs.
set -eu
build=$1 root=$2$3 prefix=$3
shift 3
version=$(sed -n 's/.*kVersion = "\([0-9.]*\).*/\1/p' train/cli/main.cpp)
mkdir -p "$root/bin" "$root/include" "$root/lib/pkgconfig" "$root/lib/foregrad" "$root/lib/cmake/foregrad" "$root/share/doc/foregrad"
install -m 755 "$build/foregrad" "$build/emucc" "$root/bin"
mkdir -p "$root/lib/emucc/bin"
cp -RL "$build/lib/emucc/include" "$build/lib/emucc/libemucc.a" "$root/lib/emucc"
ln -sf ../../../bin/emucc "$root/lib/emucc/bin/nvcc"
install -m 644 "$build/libforegrad.a" "$root/lib"
cp -R "$build/include/foregrad" "$root/include"
cp -R README.md LICENSE docs "$root/share/doc/foregrad"

# The small libraries go beside ours as archives, so that nothing points into the build.
flags= unpacked=
for flag; do
  case $flag in
  -Lbuild/*) unpacked=${flag#-L} && continue ;;
  -lminizip | -lz | -lcsv | -lutf8proc | -lpugixml | -llmdb)
    for archive in "$unpacked/lib${flag#-l}.a" "$(${CXX:-c++} -print-file-name="lib${flag#-l}.a")"; do
      if [ -f "$archive" ]; then install -m 644 "$archive" "$root/lib/foregrad" && break; fi
    done ;;
  esac
  flags="$flags $flag"
done

cat >"$root/lib/pkgconfig/foregrad.pc" <<END
prefix=\${pcfiledir}/../..

Name: foregrad
Description: A deep learning engine from scratch
Version: $version
Cflags: -std=c++20 -I\${prefix}/include
Libs: -L\${prefix}/lib -L\${prefix}/lib/foregrad -lforegrad$flags
END

cat >"$root/lib/cmake/foregrad/foregrad-config.cmake" <<END
if(NOT TARGET foregrad::foregrad)
  get_filename_component(foregrad_PREFIX "\${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(foregrad::foregrad STATIC IMPORTED)
  set_target_properties(foregrad::foregrad PROPERTIES
    IMPORTED_LOCATION "\${foregrad_PREFIX}/lib/libforegrad.a"
    INTERFACE_INCLUDE_DIRECTORIES "\${foregrad_PREFIX}/include"
    INTERFACE_COMPILE_FEATURES cxx_std_20
    INTERFACE_LINK_DIRECTORIES "\${foregrad_PREFIX}/lib/foregrad"
    INTERFACE_LINK_LIBRARIES "$(echo $flags | tr ' ' ';')")
endif()
END

cat >"$root/lib/cmake/foregrad/foregrad-config-version.cmake" <<END
set(PACKAGE_VERSION $version)
if(NOT PACKAGE_FIND_VERSION VERSION_GREATER PACKAGE_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
END
echo "Installed foregrad $version in $prefix"
