// One request to a server, through the curl program.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace fg {

struct CurlAnswer {
  int curl_status = 0, http_status = 0;
  std::map<std::string, std::string> headers;  // with those of redirections, by name in lower case
  std::string errors;
};

// A `token` goes to the server of `url`, and not to one that it redirects to. `options` are curl's own, and
// must say where the content goes. Throws InputError if curl is not installed.
CurlAnswer curl(const std::string& url, std::vector<std::string> options, const std::string& token = "",
                bool show_progress = false);

}  // namespace fg
