#include "data/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <csignal>
#include <cstring>
#include <mutex>
#include <utility>

#include "engine/error.h"

namespace fg {
namespace {

// Appends what one read gives. Returns false at the end.
bool read_some(int file, std::string& content) {
  char block[1 << 16];
  const ssize_t count = ::read(file, block, sizeof block);
  if (count > 0) content.append(block, count);
  return count > 0 || (count < 0 && errno == EINTR);
}

std::string read_to_end(FILE* file) {
  std::string content;
  while (read_some(fileno(file), content)) continue;
  return content;
}

struct Pipe {
  Pipe() {
    int ends[2];
    if (pipe(ends) != 0) throw Error("cannot start a program: ", std::strerror(errno));
    for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
    from.reset(fdopen(ends[0], "rb"));
    to.reset(fdopen(ends[1], "wb"));
  }

  std::unique_ptr<FILE, int (*)(FILE*)> from{nullptr, std::fclose}, to{nullptr, std::fclose};
};

// `files` become its standard input, output and error. If it cannot start, errno is written to `failure`.
// posix_spawn would do, but has no way to tie the child's life to ours.
pid_t spawn(char* const* argv, const int (&files)[3], int failure) {
  [[maybe_unused]] const pid_t parent = getpid();
  // NOLINTBEGIN(clang-analyzer-*): fork would copy the page tables of a whole training run
  const pid_t child = vfork();
  if (child != 0) return child;
  setpgid(0, 0);  // in a group of its own, Ctrl-C does not reach it, so we can stop in good order
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
#endif
  for (int i = 0; i < 3; ++i) dup2(files[i], i);
  execvp(argv[0], argv);
  _exit(write(failure, &errno, sizeof errno) < 0 ? 1 : 127);
  // NOLINTEND(clang-analyzer-*)
}

}  // namespace

Process::Process(std::vector<std::string> arguments, Errors errors, const std::optional<std::string>& input) {
  static std::mutex starting;  // or another thread's child could inherit this one's pipes, and hold them open
  const std::lock_guard lock(starting);
  Pipe in, out, log, failure;
  std::fputs(input.value_or("").c_str(), in.to.get());
  in.to.reset();
  output_ = std::move(out.from);
  errors_ = errors == Errors::follow ? std::move(log.from) : File(std::tmpfile(), std::fclose);
  if (!errors_) throw Error("cannot start ", arguments[0], ": ", std::strerror(errno));
  fcntl(fileno(errors_.get()), F_SETFD, FD_CLOEXEC);

  FILE* const kept_errors = errors == Errors::follow ? log.to.get() : errors_.get();
  const int files[3] = {input ? fileno(in.from.get()) : STDIN_FILENO, fileno(out.to.get()),
                        errors == Errors::show ? STDERR_FILENO : fileno(kept_errors)};
  std::vector<char*> argv(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();
  id_ = spawn(argv.data(), files, fileno(failure.to.get()));
  if (id_ < 0) throw Error("cannot start ", arguments[0], ": ", std::strerror(errno));

  failure.to.reset();
  if (int cause = 0; std::fread(&cause, sizeof cause, 1, failure.from.get()) == 1) {
    finish();
    throw InputError("cannot start the program ", arguments[0], ": ", std::strerror(cause));
  }
}

Process::~Process() {
  if (id_ == 0) return;
  kill(-id_, SIGKILL);
  finish();
}

std::string Process::rest_of_output() const { return read_to_end(output()); }

bool Process::read(std::span<char> bytes, std::string& errors) const {
  pollfd pipes[2] = {{fileno(output()), POLLIN, 0}, {fileno(errors_.get()), POLLIN, 0}};
  auto& [out, log] = pipes;
  while (!bytes.empty()) {
    if (poll(pipes, 2, -1) < 0) continue;  // a signal
    if (log.revents != 0) {
      if (!read_some(log.fd, errors)) log.fd = -1;
      continue;
    }
    const ssize_t count = ::read(out.fd, bytes.data(), bytes.size());
    if (count <= 0) {
      while (log.fd >= 0 && read_some(log.fd, errors)) continue;
      return false;
    }
    bytes = bytes.subspan(count);
  }
  return true;
}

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
