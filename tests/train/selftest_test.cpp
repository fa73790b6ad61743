// Each check of `foregrad selftest` is a test here.
#include "train/checks/selftest.h"

#include "tests/support.h"

namespace fg {

void PrintTo(const Check& check, std::ostream* out) { *out << check.name; }  // NOLINT: GoogleTest's name

namespace {

class Selftest : public testing::TestWithParam<Check> {};

TEST_P(Selftest, Passes) { EXPECT_TRUE(passes(GetParam().run())); }

std::string name_of(const testing::TestParamInfo<Check>& check) {
  std::string name = check.param.group + ' ' + check.param.name;
  std::replace(name.begin(), name.end(), ' ', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(Every, Selftest,
                         testing::ValuesIn(selftest_checks(available_devices(), test_seed())), name_of);

}  // namespace
}  // namespace fg
