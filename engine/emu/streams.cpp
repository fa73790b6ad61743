#include "engine/emu/streams.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "engine/emu/print.h"
#include "engine/error.h"
#include "engine/scoped.h"

namespace fg::emu {
namespace {

// For each stream, how many of its steps are sure to have finished.
struct Finished {
  void include(const Finished& other) {
    steps.resize(std::max(steps.size(), other.steps.size()));
    for (size_t i = 0; i < other.steps.size(); ++i) steps[i] = std::max(steps[i], other.steps[i]);
  }
  bool has(const Step& step) const { return step.stream < steps.size() && step.number <= steps[step.stream]; }
  bool has(const Finished& other) const {
    for (size_t i = 0; i < other.steps.size(); ++i) {
      if (other.steps[i] > (i < steps.size() ? steps[i] : 0)) return false;
    }
    return true;
  }

  std::vector<uint64_t> steps;
};

struct Work {
  const char* name;
  CallSite site;
  std::function<void()> run;
};
using Graph = std::vector<Work>;

struct Stream {
  size_t id;
  bool blocking;  // takes turns with the default stream
  Finished before_next;
  Graph* capture = nullptr;
};

struct Event {
  bool timed;
  Finished before;
  std::optional<std::chrono::steady_clock::time_point> time;
  Graph* capture = nullptr;
};

struct Streams {
  std::map<cudaStream_t, Stream> live{{nullptr, {0, true, {}}}};
  std::map<cudaEvent_t, Event> events;
  uintptr_t handles = 16, count = 1;            // a handle is a number that is never used again
  Finished host, everything, blocking, legacy;  // what the host has waited for, and what has been enqueued
  const Finished* now = &host;
  std::shared_ptr<const Step> step;
  std::recursive_mutex mutex;
};

Streams& streams() {
  static auto* const one = new Streams;  // never destroyed: a static object may hold a stream
  return *one;
}

cudaStream_t add_stream(bool blocking) {
  const auto handle = reinterpret_cast<cudaStream_t>(++streams().handles);
  streams().live[handle] = {streams().count++, blocking, {}};
  return handle;
}

// The stream, having learnt what its next step comes after. Null if there is none.
Stream* find_stream(cudaStream_t handle) {
  Streams& all = streams();
  if (handle == cudaStreamLegacy) handle = nullptr;
  if (handle == cudaStreamPerThread) {
    thread_local cudaStream_t own = add_stream(true);
    handle = own;
  }
  const auto found = all.live.find(handle);
  if (found == all.live.end()) return nullptr;
  Stream& stream = found->second;
  stream.before_next.include(all.host);
  if (stream.blocking) stream.before_next.include(stream.id == 0 ? all.blocking : all.legacy);
  return &stream;
}

template <class Body>
cudaError_t with_stream(const char* call, cudaStream_t handle, Body body) {
  const std::lock_guard lock(device_mutex());
  if (Stream* stream = find_stream(handle)) return body(*stream);
  return refuse(cudaErrorInvalidResourceHandle,
                text(call, ": invalid stream: it was destroyed or never created"));
}

template <class Body>
cudaError_t with_event(const char* call, cudaEvent_t handle, Body body) {
  const std::lock_guard lock(device_mutex());
  if (const auto found = streams().events.find(handle); found != streams().events.end()) {
    return body(found->second);
  }
  return refuse(cudaErrorInvalidResourceHandle,
                text(call, ": invalid event: it was destroyed or never created"));
}

void host_waits_for(const Finished& steps) {
  streams().host.include(steps);
  flush_printed();
}

void note_enqueued(const Stream& stream) {
  streams().everything.include(stream.before_next);
  if (stream.blocking) streams().blocking.include(stream.before_next);
  if (stream.id == 0) streams().legacy.include(stream.before_next);
}

void run_step(Stream& stream, const Work& work) {
  std::vector<uint64_t>& steps = stream.before_next.steps;
  steps.resize(std::max(steps.size(), stream.id + 1));
  const Step step{stream.id, ++steps[stream.id], work.name, work.site};
  note_enqueued(stream);
  const detail::Scoped<const Finished*> now(streams().now, &stream.before_next);
  const detail::Scoped<std::shared_ptr<const Step>> running(streams().step,
                                                            std::make_shared<const Step>(step));
  work.run();
}

cudaError_t refuse_in_capture(const char* call, const char* problem) {
  return refuse(cudaErrorStreamCaptureUnsupported, text(call, ": invalid capture: ", problem));
}

cudaError_t submit(const char* call, cudaStream_t handle, const Graph& works) {
  return with_stream(call, handle, [&](Stream& stream) {
    if (stream.capture != nullptr) {
      stream.capture->insert(stream.capture->end(), works.begin(), works.end());
      return cudaSuccess;
    }
    for (const auto& [_, other] : streams().live) {
      if (stream.id != 0 || other.capture == nullptr || !other.blocking) continue;
      return refuse_in_capture(
          call, "the default stream cannot be used now. Name the stream that is being captured.");
    }
    ++activity.submissions;
    for (const Work& work : works) run_step(stream, work);
    return cudaSuccess;
  });
}

}  // namespace

std::recursive_mutex& device_mutex() { return streams().mutex; }
const std::shared_ptr<const Step>& running_step() { return streams().step; }
bool host_waited_for(const Step& step) { return streams().host.has(step); }
bool is_before_now(const Step& step) { return streams().now->has(step); }
std::string stream_name(size_t stream) {
  return stream == 0 ? "the default stream" : text("stream ", stream);
}

cudaError_t enqueue(cudaStream_t stream, const char* name, std::function<void()> work) {
  return submit(name, stream, {{name, CallSite::here(), std::move(work)}});
}

void wait_for_device() {
  const std::lock_guard lock(device_mutex());
  host_waits_for(streams().everything);
}

void wait_for_stream(cudaStream_t handle) {
  const std::lock_guard lock(device_mutex());
  const Stream* stream = find_stream(handle);
  if (stream != nullptr && stream->capture == nullptr) host_waits_for(stream->before_next);
}

}  // namespace fg::emu

inline namespace __emu_api {
namespace emu = fg::emu;

cudaError_t cudaDeviceSynchronize() {
  emu::wait_for_device();
  ++emu::activity.host_waits;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  const std::lock_guard lock(emu::device_mutex());
  *stream = emu::add_stream((flags & cudaStreamNonBlocking) == 0);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t handle) {
  return emu::with_stream(__func__, handle, [&](emu::Stream& stream) {
    const bool erased = stream.id != 0 && emu::streams().live.erase(handle) != 0;
    return __emu::set_error(erased ? cudaSuccess : cudaErrorInvalidResourceHandle);
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  ++emu::activity.host_waits;
  return cudaStreamQuery(stream);
}

// The work is always done, and a program that learns so has waited for it.
cudaError_t cudaStreamQuery(cudaStream_t handle) {
  return emu::with_stream("cudaStreamSynchronize", handle, [&](emu::Stream& stream) {
    if (stream.capture != nullptr) {
      return emu::refuse_in_capture(
          "cudaStreamSynchronize",
          "a graph cannot hold a wait of the host, as after a copy to or from the host");
    }
    emu::wait_for_stream(handle);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream_handle, cudaEvent_t event_handle, unsigned) {
  const char* call = __func__;
  return emu::with_stream(call, stream_handle, [&](emu::Stream& stream) {
    return emu::with_event(call, event_handle, [&](emu::Event& event) {
      if (stream.capture != nullptr && event.time && event.capture != stream.capture) {
        return emu::refuse_in_capture(
            call, "a graph cannot wait for work outside it, such as a copy to or from the host");
      }
      if (event.capture != nullptr) stream.capture = event.capture;
      stream.before_next.include(event.before);
      emu::note_enqueued(stream);
      return cudaSuccess;
    });
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  const std::lock_guard lock(emu::device_mutex());
  *event = reinterpret_cast<cudaEvent_t>(++emu::streams().handles);
  emu::streams().events[*event].timed = (flags & cudaEventDisableTiming) == 0;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t handle) {
  return emu::with_event(__func__, handle, [&](emu::Event&) {
    emu::streams().events.erase(handle);
    return cudaSuccess;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event_handle, cudaStream_t stream_handle) {
  return emu::with_stream(__func__, stream_handle, [&](emu::Stream& stream) {
    return emu::with_event("cudaEventRecord", event_handle, [&](emu::Event& event) {
      event = {event.timed, stream.before_next, std::chrono::steady_clock::now(), stream.capture};
      emu::note_enqueued(stream);
      return cudaSuccess;
    });
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t handle) {
  return emu::with_event(__func__, handle, [](emu::Event& event) {
    emu::host_waits_for(event.before);
    return cudaSuccess;
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return emu::with_event(__func__, start, [&](emu::Event& first) {
    return emu::with_event("cudaEventElapsedTime", end, [&](emu::Event& last) {
      if (!first.timed || !last.timed || !first.time || !last.time) {
        return __emu::set_error(cudaErrorInvalidResourceHandle);
      }
      *milliseconds = std::chrono::duration<float, std::milli>(*last.time - *first.time).count();
      if (emu::streams().host.has(first.before) && emu::streams().host.has(last.before)) return cudaSuccess;
      return emu::refuse(
          cudaErrorNotReady,
          "cudaEventElapsedTime: missing wait on a stream: the work before an event may not be "
          "done. Call cudaEventSynchronize first.");
    });
  });
}

// A graph is the list of its steps, in the order in which they were captured.
cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode) {
  return emu::with_stream(__func__, handle, [](emu::Stream& stream) {
    if (stream.capture != nullptr || stream.id == 0) {
      return emu::refuse_in_capture("cudaStreamBeginCapture",
                                    "this is the default stream, or is being captured already");
    }
    stream.capture = new emu::Graph;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  return emu::with_stream(__func__, handle, [&](emu::Stream& stream) {
    emu::Graph* captured = stream.capture;
    if (captured == nullptr) return emu::refuse_in_capture("cudaStreamEndCapture", "no capture has begun");
    for (auto& [_, other] : emu::streams().live) {
      if (other.capture == captured) other.capture = nullptr;
    }
    for (auto& [_, event] : emu::streams().events) {
      if (event.capture == captured) event.capture = nullptr;
    }
    *graph = reinterpret_cast<cudaGraph_t>(captured);
    return cudaSuccess;
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long) {
  *ready = reinterpret_cast<cudaGraphExec_t>(new emu::Graph(*reinterpret_cast<emu::Graph*>(graph)));
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
  return emu::submit(__func__, stream, *reinterpret_cast<emu::Graph*>(ready));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete reinterpret_cast<emu::Graph*>(graph);
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready) {
  return cudaGraphDestroy(reinterpret_cast<cudaGraph_t>(ready));
}

}  // namespace __emu_api
