// An HTTP server on this machine, which answers one request at a time with whatever a test says.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace fg {

// `headers` are lines that each end in \r\n.
std::string http_answer(int status, const std::string& body = "", const std::string& headers = "");

class WebServer {
 public:
  // `answer` gets the path of a request, and gives all the bytes to send.
  explicit WebServer(std::function<std::string(const std::string& path)> answer);
  WebServer(const WebServer&) = delete;
  WebServer& operator=(const WebServer&) = delete;
  ~WebServer();

  const std::string& address() const { return address_; }
  int requests_with(const std::string& part) const;  // in their path or headers

 private:
  void serve(int connection);

  std::function<std::string(const std::string&)> answer_;
  int socket_;
  std::string address_;
  mutable std::mutex mutex_;
  std::vector<std::string> requests_;
  std::atomic<bool> stopping_ = false;
  std::thread server_;
};

}  // namespace fg
