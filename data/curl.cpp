// One request to a server, through the curl program.
#include <iomanip>

#include "data/parse.h"
#include "data/process.h"
#include "engine/error.h"

namespace fg {

CurlAnswer curl(const std::string& url, std::vector<std::string> options, const std::string& token,
                bool show_progress) {
  if ((url + token).find_first_of("\r\n") != std::string::npos) {
    throw InputError("HF_ENDPOINT or HF_TOKEN holds a line break");
  }
  // The address and the token go in on standard input, since every user can see a program's arguments.
  std::string settings = text("url = ", std::quoted(url), '\n');
  if (!token.empty()) settings += text("header = ", std::quoted("Authorization: Bearer " + token), '\n');

  // curl drops the token when it is sent to another host or port, unless a .curlrc has location-trusted.
  options.insert(options.begin(),
                 {"curl", "--config", "-", "--no-location-trusted", "--location", "--globoff",
                  "--dump-header", "-", show_progress ? "--progress-bar" : "-sS"});
  Process process(options, show_progress ? Process::Errors::show : Process::Errors::collect, settings);
  CurlAnswer answer;
  for (const std::string& line : split_at(process.rest_of_output(), '\n')) {
    const size_t colon = line.find(':');
    if (line.starts_with("HTTP/")) {
      answer.http_status = std::atoi(line.c_str() + line.find(' ') + 1);
      answer.headers.erase("content-length");  // that of a redirection's own text
    } else if (colon != std::string::npos) {
      answer.headers[folded(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
    }
  }
  answer.curl_status = process.finish();
  answer.errors = trimmed(process.errors());
  return answer;
}

}  // namespace fg
