// Another program, started from a list of arguments. No shell sees them.
#pragma once

#include <cstdio>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fg {

// It never outlives this object. On Linux it also ends with the thread that started it, however that ends.
class Process {
 public:
  // Its standard error is kept for errors(), shown to the user, or passed on by read() as it comes.
  enum class Errors { collect, show, follow };

  // It reads a short `input`, or with nullopt our own standard input.
  // Throws InputError if the program is not installed.
  explicit Process(std::vector<std::string> arguments, Errors errors = Errors::collect,
                   const std::optional<std::string>& input = "");
  Process(Process&&) = delete;
  ~Process();

  int id() const { return id_; }
  FILE* output() const { return output_.get(); }
  std::string rest_of_output() const;

  // With Errors::follow, in place of output(). Fills `bytes`, or returns false at the end of the output.
  // All that it wrote to standard error before those bytes is appended to `errors`.
  bool read(std::span<char> bytes, std::string& errors) const;

  int finish();                // waits, and returns its exit status, or -1 if a signal ended it
  std::string errors() const;  // with Errors::collect, once it has finished

 private:
  using File = std::unique_ptr<FILE, int (*)(FILE*)>;
  File output_{nullptr, std::fclose}, errors_{nullptr, std::fclose};
  int id_ = 0;
};

// One request to a server, through the curl program.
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
