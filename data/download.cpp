#include "data/download.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <set>
#include <thread>

#include "data/parse.h"
#include "data/process.h"
#include "engine/error.h"

namespace fg {
namespace {

constexpr int kCurlCannotWrite = 23, kCurlHttpError = 22, kCurlNoSuchFile = 37;

struct Answer {
  int curl_status = 0, http_status = 0;
  std::map<std::string, std::string> headers;  // with those of redirections, by name in lower case
  std::string cause;
};

// The address and the token go in on standard input, since every user can see a program's arguments.
std::string curl_setting(const std::string& name, const std::string& value) {
  std::string line = name + " = \"";
  for (const char letter : value) {
    if (letter == '\n' || letter == '\r') throw InputError("HF_ENDPOINT or HF_TOKEN holds a line break");
    if (letter == '"' || letter == '\\') line += '\\';
    line += letter;
  }
  return line + "\"\n";
}

// curl drops the token when it is sent to another host or port, unless a .curlrc has location-trusted.
Answer ask(const std::string& url, const Path& target, const std::string& token, bool show_progress) {
  std::string settings = curl_setting("url", url);
  if (!token.empty()) settings += curl_setting("header", "Authorization: Bearer " + token);
  Process curl({"curl", "--config", "-", "--fail", "--no-location-trusted", "--location", "--globoff",
                "--connect-timeout", "30", "--speed-limit", "1", "--speed-time", "120", "--dump-header", "-",
                "--output", std::filesystem::absolute(target), show_progress ? "--progress-bar" : "-sS"},
               show_progress ? Process::Errors::show : Process::Errors::collect, settings);
  Answer answer;
  for (const std::string& line : split_at(curl.rest_of_output(), '\n')) {
    if (line.starts_with("HTTP/")) answer.http_status = std::atoi(line.c_str() + line.find(' ') + 1);
    const size_t colon = line.find(':');
    if (colon != std::string::npos) {
      answer.headers[folded(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
    }
  }
  answer.curl_status = curl.finish();
  if (answer.curl_status == kCurlCannotWrite) {
    throw Error("no room for the download in ", target.parent_path().string());
  }
  answer.cause = answer.curl_status == kCurlHttpError
                     ? text("the server answers ", answer.http_status)
                     : trimmed(text("curl's status is ", answer.curl_status, ' ', curl.errors()));
  return answer;
}

bool is_temporary(const Answer& answer) {
  const std::set<int> broken_connection = {16, 18, 28, 52, 55, 56, 92};  // of curl's statuses
  if (answer.curl_status != kCurlHttpError) return broken_connection.contains(answer.curl_status);
  return answer.http_status == 408 || answer.http_status == 429 || answer.http_status >= 500;
}

// Waits 1, 2 and 4 s between attempts, or as long as the server asks, up to a minute.
Answer ask_patiently(const std::string& url, const Path& target, const std::string& token,
                     bool show_progress) {
  constexpr int kAttempts = 4;
  for (int attempt = 1;; ++attempt) {
    Answer answer = ask(url, target, token, show_progress);
    if (!is_temporary(answer) || attempt == kAttempts) return answer;
    const double asked = parse_number(answer.headers["retry-after"]).value_or(1 << (attempt - 1));
    const double seconds = std::clamp(asked, 0.0, 60.0);
    std::cerr << text("Asking again for ", url, " in ", seconds, " s: ", answer.cause, '\n');
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  }
}

}  // namespace

Download download(const std::string& url, const Path& file, const std::string& token, bool show_progress) {
  struct NotSaved {};
  Answer answer;
  try {
    replace_file(file, [&](const Path& aside) {
      answer = ask_patiently(url, aside, token, show_progress);
      if (answer.curl_status != 0) throw NotSaved();
      return true;
    });
    return {Download::Result::saved, answer.headers["x-repo-commit"]};
  } catch (const NotSaved&) {
    if (answer.curl_status == kCurlNoSuchFile || answer.http_status == 404) {
      return {Download::Result::absent, ""};
    }
    if (answer.http_status == 401 || answer.http_status == 403) return {Download::Result::forbidden, ""};
    throw InputError(
        "cannot download ", url, ": ", answer.cause, ". ",
        is_temporary(answer) ? "That is temporary. Try again later" : "Check the network and HF_ENDPOINT",
        ", or give a folder with the model's files.");
  }
}

}  // namespace fg
