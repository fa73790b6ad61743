#include "tests/web_server.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "data/parse.h"
#include "engine/error.h"

namespace fg {

std::string http_answer(int status, const std::string& body, const std::string& headers) {
  return text("HTTP/1.0 ", status, " -\r\nContent-Length: ", body.size(), "\r\n", headers, "\r\n", body);
}

WebServer::WebServer(std::function<std::string(const std::string&)> answer)
    : answer_(std::move(answer)), socket_(socket(AF_INET, SOCK_STREAM, 0)) {
  setenv("no_proxy", "127.0.0.1", 1);
  sockaddr_in place{};
  place.sin_family = AF_INET;
  place.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* const any_place = reinterpret_cast<sockaddr*>(&place);
  socklen_t size = sizeof place;
  if (bind(socket_, any_place, size) != 0 || listen(socket_, 4) != 0) throw Error("cannot listen");
  getsockname(socket_, any_place, &size);
  address_ = text("http://127.0.0.1:", ntohs(place.sin_port));
  server_ = std::thread([this] {
    for (pollfd waiting{socket_, POLLIN, 0}; !stopping_;) {
      if (poll(&waiting, 1, /*milliseconds=*/20) <= 0) continue;
      const int connection = accept(socket_, nullptr, nullptr);
      serve(connection);
      close(connection);
    }
  });
}

WebServer::~WebServer() {
  stopping_ = true;
  server_.join();
  close(socket_);
}

void WebServer::serve(int connection) {
  std::string request;
  for (char letter = 0; !request.ends_with("\r\n\r\n"); request += letter) {
    if (recv(connection, &letter, 1, 0) != 1) return;
  }
  const std::lock_guard lock(mutex_);
  requests_.push_back(request);
  const std::string bytes = answer_(split_at(request, ' ').at(1));
  send(connection, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  shutdown(connection, SHUT_WR);
}

int WebServer::requests_with(const std::string& part) const {
  const std::lock_guard lock(mutex_);
  const auto has_part = [&](const std::string& request) { return request.find(part) != std::string::npos; };
  return static_cast<int>(std::ranges::count_if(requests_, has_part));
}

}  // namespace fg
