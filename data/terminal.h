// Users' text on its way to a terminal or a log. A control character there could redraw the screen.
#pragma once

#include <string>

namespace fg {

// Each control character as an escape of JSON's, such as \u001b, so that JSON keeps its meaning.
// A byte that is no UTF-8 becomes \x9b or the like.
std::string printable(const std::string& word);

// The same with the line breaks kept, and without passwords.
std::string safe_to_print(const std::string& message);

// From now on, all that is written to std::cout and std::cerr passes through safe_to_print.
void guard_standard_streams();

}  // namespace fg
