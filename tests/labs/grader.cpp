// grader [TASK]: prints each task's marks and writes Gradescope's results.json. It fails while a task does.
// SEED sets the seed, which is otherwise fresh. TASK_SECONDS is a task's limit of processor time.
#include "tests/labs/grader.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <random>

#include "tests/labs/todo.h"

namespace fg::lab {
namespace {

std::vector<Task>& all_tasks() {
  static std::vector<Task> tasks;
  return tasks;
}

int verdict_pipe = -1;

[[noreturn]] void conclude(const std::string& verdict) {
  std::cout.flush();
  std::fflush(nullptr);
  _exit(write(verdict_pipe, verdict.data(), std::min<size_t>(verdict.size(), 4000)) < 0 ? 1 : 0);
}

uint64_t number_in_environment(const char* name, uint64_t otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? std::strtoull(value, nullptr, 10) : otherwise;
}

// What is wrong, or nothing.
// A pass is a word that the task must reach its end to send, so exit(0) earns nothing.
std::string attempt(const Task& task, uint64_t seed) {
  const std::string passed = text("passed ", std::random_device()());
  const rlim_t seconds = number_in_environment("TASK_SECONDS", 20), bytes = rlim_t{4} << 30;
  int ends[2];
  if (pipe(ends) != 0) throw Error("cannot make a pipe: ", std::strerror(errno));
  std::cout.flush();
  const pid_t child = fork();
  if (child < 0) throw Error("cannot start a process: ", std::strerror(errno));
  if (child == 0) {
    verdict_pipe = ends[1];
    const rlimit time{seconds, seconds + 1}, memory{bytes, bytes};
    setrlimit(RLIMIT_CPU, &time);
    setrlimit(RLIMIT_DATA, &memory);
    alarm(3 * seconds);  // for code that sleeps
    manual_seed(seed);
    try {
      task.check();
    } catch (const std::exception& error) {
      conclude(error.what());
    }
    conclude(passed);
  }

  ::close(ends[1]);
  int status = 0;
  waitpid(child, &status, 0);
  std::string verdict(4000, '\0');
  verdict.resize(std::max<ssize_t>(read(ends[0], verdict.data(), verdict.size()), 0));
  ::close(ends[0]);
  if (verdict == passed) return "";
  if (!WIFSIGNALED(status)) return verdict.empty() ? "your code ended the program" : verdict;
  const int signal = WTERMSIG(status);
  if (signal == SIGXCPU || signal == SIGALRM) {
    return text("it was stopped after ", seconds, " s. Look for an endless loop.");
  }
  return text("it crashed (", strsignal(signal),
              "). Look for an index out of range, a division by 0 or a missing return.");
}

// A student's tree has no JSON library.
std::string json_string(const std::string& plain) {
  std::ostringstream out;
  for (const unsigned char letter : plain) {
    const bool safe = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    safe ? out << letter : out << "\\u" << std::hex << std::setfill('0') << std::setw(4) << int{letter};
  }
  return '"' + out.str() + '"';
}

int grade(const std::string& only) {
  const uint64_t seed = number_in_environment("SEED", std::random_device()() % 1000000);
  int earned = 0, possible = 0;
  std::string results, names;
  for (const Task& task : all_tasks()) {
    names += text(' ', task.name);
    if (!only.empty() && only != task.name) continue;
    std::string hint = attempt(task, seed);
    const int points = hint.empty() ? task.points : 0;
    if (!hint.empty() && hint.find("is not written yet") == std::string::npos) {
      hint += text("\n          Hint: ", task.advice);
    }
    std::cout << std::setw(3) << points << " / " << std::left << std::setw(4) << task.points << std::right
              << task.name << (hint.empty() ? "" : ": ") << hint << '\n';
    results += text(possible > 0 ? ",\n" : "\n", R"(  {"name": ")", task.name, R"(", "score": )", points,
                    R"(, "max_score": )", task.points, R"(, "output": )", json_string(hint), '}');
    earned += points;
    possible += task.points;
  }
  if (possible == 0) throw Error("there is no task ", only, ". The tasks are", names, '.');
  std::cout << std::setw(3) << earned << " / " << std::left << std::setw(4) << possible
            << "in all. Repeat it with: make grade SEED=" << seed << '\n';
  if (only.empty()) {
    std::ofstream("results.json") << R"({"score": )" << earned << R"(, "output": "seed )" << seed
                                  << R"(", "tests": [)" << results << "\n]}\n";
  }
  return earned == possible ? 0 : 1;
}

}  // namespace

Lab::Lab(std::vector<Task> tasks) { all_tasks() = std::move(tasks); }

}  // namespace fg::lab

void todo(const char* task, const char* file, int line) {
  fg::lab::conclude(fg::text("the code of '", task, "' is not written yet (",
                             std::strncmp(file, "./", 2) == 0 ? file + 2 : file, ':', line, ')'));
}

int main(int argc, char** argv) {
  try {
    return fg::lab::grade(argc > 1 ? argv[1] : "");
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 2;
  }
}
