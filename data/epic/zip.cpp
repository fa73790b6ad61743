#include "data/epic/zip.h"

#include <minizip/zip.h>

#include "engine/error.h"

namespace fg {

void write_zip(const Path& path, const std::map<std::string, std::string>& files) {
  replace_file(path, [&](const Path& aside) {
    zipFile archive = zipOpen(aside.c_str(), APPEND_STATUS_CREATE);
    if (archive == nullptr) return false;
    zip_fileinfo info{};
    info.tmz_date.tm_mday = 1;  // 1980-01-01, so that equal files make an equal archive
    bool written = true;
    for (const auto& [name, content] : files) {
      written = written && content.size() < UINT32_MAX &&
                zipOpenNewFileInZip(archive, name.c_str(), &info, nullptr, 0, nullptr, 0, nullptr, Z_DEFLATED,
                                    Z_DEFAULT_COMPRESSION) == ZIP_OK &&
                zipWriteInFileInZip(archive, content.data(), content.size()) == ZIP_OK &&
                zipCloseFileInZip(archive) == ZIP_OK;
    }
    return zipClose(archive, nullptr) == ZIP_OK && written;
  });
}

}  // namespace fg
