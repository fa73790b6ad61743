// The plain arrays in a pickle, as NumPy and PyTorch write them.
//
// A pickle is a program for a small stack machine, which may call any Python function. This reader calls
// none: it knows what a few array constructors would return, and refuses every other name.
#pragma once

#include "data/stores/store.h"

namespace fg {

// `storage` gives the bytes of a PyTorch storage by its id.
// Dictionaries nest the names, and other values are passed over.
Store parse_pickle(const Bytes& file, const std::function<Bytes(const std::string&)>& storage);

}  // namespace fg
