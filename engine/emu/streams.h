// Work runs as soon as it is enqueued. Streams only track what a GPU would have been sure to finish by then,
// so that a missing wait is found although the result is right.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "engine/emu/report.h"

namespace fg::emu {

// Runs `work` as the next step of `stream`, or adds it to the graph being captured. Reports call it `name`.
// Returns an error if the stream is unknown.
cudaError_t enqueue(cudaStream_t stream, const char* name, std::function<void()> work);

// For that work, before it touches device memory: checks the bounds, the kind of memory and the order of
// streams. A write marks the bytes as written.
void check_read(const void* device, size_t bytes);
void check_write(void* device, size_t bytes);

// What a GPU's speed would depend on, counted since the program began.
struct Activity {
  int64_t submissions = 0;  // kernels, library calls, copies and graphs that the host started
  int64_t host_waits = 0;
};
inline Activity activity;

// ---- For the rest of the emulator

std::recursive_mutex& device_mutex();  // steps take turns, whichever host thread enqueues them

// A kernel, a copy or a library call.
struct Step {
  size_t stream;
  uint64_t number;  // in its stream
  const char* name;
  CallSite site;
};

const std::shared_ptr<const Step>& running_step();
bool host_waited_for(const Step& step);
bool is_before_now(const Step& step);  // whether the running step, or else the host, is sure to come after it
std::string stream_name(size_t stream);

void wait_for_device();
void wait_for_stream(cudaStream_t stream);  // unless it is being captured

}  // namespace fg::emu
