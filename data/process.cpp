#include "data/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <mutex>
#include <utility>

#include "engine/error.h"

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): only glibc declares it

namespace fg {
namespace {

std::string read_to_end(FILE* file) {
  std::string content;
  char block[4096];
  while (const size_t count = std::fread(block, 1, sizeof block, file)) content.append(block, count);
  return content;
}

}  // namespace

Process::Process(std::vector<std::string> arguments, Errors errors, bool reads_our_input) {
  static std::mutex starting;  // or another thread's child could inherit this one's pipe, and hold it open
  const std::lock_guard lock(starting);
  errors_.reset(std::tmpfile());
  int ends[2];
  if (!errors_ || pipe(ends) != 0) throw Error("cannot start ", arguments[0], ": ", std::strerror(errno));
  for (const int file : {ends[0], ends[1], fileno(errors_.get())}) fcntl(file, F_SETFD, FD_CLOEXEC);
  output_.reset(fdopen(ends[0], "rb"));

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (!reads_our_input) posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
  if (errors == Errors::collect) {
    posix_spawn_file_actions_adddup2(&files, fileno(errors_.get()), STDERR_FILENO);
  }
  std::vector<char*> argv(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();
  // In a process group of its own, Ctrl-C does not reach it, so we can stop in good order.
  // It ends with our pipe.
  posix_spawnattr_t group;
  posix_spawnattr_init(&group);
  posix_spawnattr_setflags(&group, POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawnp(&id_, argv[0], &files, &group, argv.data(), environ);
  posix_spawnattr_destroy(&group);
  posix_spawn_file_actions_destroy(&files);
  close(ends[1]);
  if (error != 0) throw InputError("cannot start the program ", arguments[0], ": ", std::strerror(error));
}

Process::~Process() {
  if (id_ == 0) return;
  kill(-id_, SIGKILL);
  finish();
}

std::string Process::rest_of_output() const { return read_to_end(output()); }

int Process::finish() {
  output_.reset();
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

std::string Process::errors() const {
  std::rewind(errors_.get());
  return read_to_end(errors_.get());
}

}  // namespace fg
