// A kernel's printf is held back, as on a GPU, and comes out in the order of blocks, barriers and threads.
#pragma once

namespace fg::emu {

// For the start of a launch, each wait of the host, and each report.
void flush_printed();

}  // namespace fg::emu
