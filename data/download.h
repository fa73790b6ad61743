// One file from a server, through the curl program.
#pragma once

#include "data/files.h"

namespace fg {

struct Download {
  enum class Result { saved, absent, forbidden } result;
  std::string revision;  // of the model, if the server is a hub that says so
};

// Tries again, a few times, while the server is busy or the connection breaks, and then throws InputError.
// A `token` goes to the server of `url`, and not to one that it redirects to.
Download download(const std::string& url, const Path& file, const std::string& token, bool show_progress);

}  // namespace fg
