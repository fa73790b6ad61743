#include "tests/train/program.h"

#include "data/files.h"
#include "data/parse.h"
#include "data/process.h"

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

Outcome outcome_of(const Words& command) {
  Process process(command);
  const std::string out = process.rest_of_output();
  const int status = process.finish();
  return {status, out, process.errors()};
}

std::string program() { return environment_variable("FOREGRAD", "build/foregrad"); }

bool is_installed(const std::string& name) {
  return outcome_of({"sh", "-c", "command -v \"$0\"", name}).status == 0;
}

Outcome piped_from(const Words& source, const Words& arguments) {
  return outcome_of(Words{"sh", "-c", R"(file=$1; shift; "$0" "$file" | "$@")"} + source + Words{program()} +
                    arguments);
}

Outcome foregrad(const Words& arguments, const Words& environment) {
  return outcome_of(Words{"env"} + environment + Words{program()} + arguments);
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

std::string repeatable_content(const Path& file) {
  if (file.filename() != "log.jsonl") return content_of(file);
  std::vector<Json> lines = log_of(file.parent_path());
  for (Json& line : lines) line.erase("seconds");
  return dump(lines);
}

}  // namespace fg
