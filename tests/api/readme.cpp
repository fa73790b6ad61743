// Runs the program on the README's first screen, which make cuts out as the function readme().
#include <readme.h>

#include "expect.h"

int main() {
  std::ostringstream printed;
  std::streambuf* const screen = std::cout.rdbuf(printed.rdbuf());
  readme();
  std::cout.rdbuf(screen);
  const std::string line = printed.str();
  EXPECT(std::abs(std::stod(line.substr(line.find('{') + 1)) - std::sin(1)) < 0.05);
  return failures;
}
