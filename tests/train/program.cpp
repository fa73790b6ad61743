#include "tests/train/program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "data/parse.h"

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): only glibc declares it

namespace fg {

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

Words sets(const Words& assignments) {
  Words words;
  for (const std::string& assignment : assignments) words.insert(words.end(), {"--set", assignment});
  return words;
}

Outcome foregrad(const Words& arguments) {
  const Scratch folder;
  const char* program = std::getenv("FOREGRAD");
  Words words = Words{program ? program : "build/foregrad"} + arguments;
  std::vector<char*> argv(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, 1, (folder / "out").c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&files, 2, (folder / "err").c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &files, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  int status = 0;
  if (error != 0 || waitpid(child, &status, 0) != child) throw Error("cannot run ", words[0]);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, content_of(folder / "out"),
          content_of(folder / "err")};
}

Json result_of(const Words& arguments) {
  const Outcome outcome = foregrad(arguments + Words{"--json"});
  if (outcome.status != 0) {
    throw Error("foregrad ", arguments[0], " gave status ", outcome.status, ": ", outcome.out, outcome.err);
  }
  return Json::parse(outcome.out);
}

testing::AssertionResult refused(const Words& arguments, const std::string& cause) {
  const Outcome outcome = foregrad(arguments);
  if (outcome.status == 2 && outcome.out.empty()) return contains(outcome.err, cause);
  return testing::AssertionFailure() << "status " << outcome.status << ": " << outcome.out << outcome.err;
}

std::vector<Json> log_of(const Path& run) {
  std::vector<Json> lines;
  for (const std::string& line : split_at(trimmed(content_of(run / "log.jsonl")), '\n')) {
    lines.push_back(Json::parse(line));
  }
  return lines;
}

}  // namespace fg
