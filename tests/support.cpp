#include "tests/support.h"
#include "engine/kernels.h"

#include <unistd.h>

#include <fstream>

namespace fg {

testing::AssertionResult passes(const CheckResult& result) {
  return testing::AssertionResult(bool(result)) << text(result);
}

testing::AssertionResult near(const Tensor& actual, const Values& expected, double tolerance) {
  const Options exact{DType::float64};
  return passes(compare(from_values({actual.numel()}, actual.values(), exact),
                        from_values({std::ssize(expected)}, expected, exact), tolerance));
}

testing::AssertionResult contains(const std::string& whole, const std::string& part) {
  return testing::AssertionResult(whole.find(part) != std::string::npos)
         << "looked for `" << part << "` in: " << whole;
}

Tensor as_if_contiguous(const Tensor& x) { return x.view(x.shape(), contiguous_strides(x.shape())); }

uint64_t test_seed() {
  const char* word = std::getenv("FOREGRAD_SEED");
  return word ? std::stoull(word) : 0;
}

bool is_thorough() { return std::getenv("FOREGRAD_THOROUGH") != nullptr; }

Scratch::Scratch() {
  std::string name = std::filesystem::temp_directory_path() / "foregrad-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw Error("cannot make ", name);
  path_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::write(const std::string& name, const std::string& content) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << content;
  return path_ / name;
}

std::string content_of(const Path& file) { return text(std::ifstream(file, std::ios::binary).rdbuf()); }

}  // namespace fg
