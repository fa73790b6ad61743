// ZIP archives, through minizip. NumPy's .npz and PyTorch's .pt files are such archives.
#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <sstream>

#include "data/faults.h"
#include "data/stores/store.h"

namespace fg {
namespace {

constexpr size_t kMaxMembers = 1'000'000;

void require_zip(bool good) {
  if (!good) throw InputError("the ZIP archive is truncated, damaged or encrypted. Copy or make it again.");
}

// Of the member that is open.
void unpack(unzFile archive, std::ostream& out) {
  std::vector<char> block(1 << 16);
  while (const int count = unzReadCurrentFile(archive, block.data(), block.size())) {
    require_zip(count > 0);
    out.write(block.data(), count);
  }
  require_zip(unzCloseCurrentFile(archive) == UNZ_OK);
}

}  // namespace

std::map<std::string, Bytes> read_zip(const Path& path) {
  const Bytes file = map_file(path);
  const std::unique_ptr<void, int (*)(unzFile)> owner(unzOpen64(path.c_str()), unzClose);
  unzFile archive = owner.get();
  require_zip(archive != nullptr);
  std::map<std::string, Bytes> members;
  size_t count = 0;
  for (int status = unzGoToFirstFile(archive); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(archive)) {
    if (++count > kMaxMembers) throw InputError("the archive has more than ", kMaxMembers, " members");
    char name[1024] = {};
    unz_file_info64 info;
    require_zip(status == UNZ_OK);
    require_zip(unzGetCurrentFileInfo64(archive, &info, name, sizeof name - 1, nullptr, 0, nullptr, 0) ==
                UNZ_OK);
    const bool is_encrypted = (info.flag & 1) != 0;
    require_zip(!is_encrypted && unzOpenCurrentFile(archive) == UNZ_OK);
    const uint64_t offset = unzGetCurrentFileZStreamPos64(archive), size = info.uncompressed_size;
    if (info.compression_method == 0 || size == 0) {
      require_zip(offset <= file.view.size() && size <= file.view.size() - offset);
      members[name] = {file.view.substr(offset, size), file.owner};
      continue;
    }
    if (size > kMaxUnpackedBytes) {
      throw InputError(in_quotes(name), " would unpack to more than ", kMaxUnpackedBytes >> 30, " GiB");
    }
    members[name] = map_file(cached_file(path, text(name, info.crc), [&](const Path& target) {
      write_file(target, [&](std::ostream& out) { unpack(archive, out); });
    }));
  }
  return members;
}

std::optional<std::string> read_zip_member(const Path& path, const std::string& name, uint64_t& room) {
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()), unzClose);
  require_zip(archive != nullptr);
  if (unzLocateFile(archive.get(), name.c_str(), /*ignore case*/ 2) != UNZ_OK) return {};
  unz_file_info64 info;
  require_zip(unzGetCurrentFileInfo64(archive.get(), &info, nullptr, 0, nullptr, 0, nullptr, 0) == UNZ_OK);
  if (info.uncompressed_size > room) {
    throw InputError(in_quotes(name), " would unpack to more than the ", room >> 20,
                     " MiB that are left for it");
  }
  room -= info.uncompressed_size;  // minizip stops at the stated size
  require_zip(unzOpenCurrentFile(archive.get()) == UNZ_OK);
  std::ostringstream content;
  unpack(archive.get(), content);
  return content.str();
}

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
