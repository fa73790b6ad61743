#pragma once

#include <string>

namespace fg {

// With *** for the password in each URL, and for parameters such as ?token=.
std::string without_passwords(const std::string& message);

}  // namespace fg
