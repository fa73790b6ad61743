// Another program, started from a list of arguments. No shell sees them.
#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

namespace fg {

class Process {
 public:
  enum class Errors { collect, show };

  // Throws InputError if the program is not installed.
  explicit Process(std::vector<std::string> arguments, Errors errors = Errors::collect,
                   bool reads_our_input = false);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  int id() const { return id_; }
  FILE* output() const { return output_.get(); }
  std::string rest_of_output() const;

  int finish();                // waits, and returns its exit status, or -1 if a signal ended it
  std::string errors() const;  // what it wrote to standard error, once it has finished

 private:
  using File = std::unique_ptr<FILE, int (*)(FILE*)>;
  File output_{nullptr, std::fclose}, errors_{nullptr, std::fclose};
  int id_ = 0;
};

}  // namespace fg
