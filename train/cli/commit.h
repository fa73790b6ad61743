#pragma once

namespace fg::cli {

const char* commit_of_build();  // "unknown" outside a git checkout

}  // namespace fg::cli
