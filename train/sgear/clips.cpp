#include "train/sgear/inputs.h"

#include "train/tasks/anticipation.h"

namespace fg::sgear {

int64_t label_at(double time, const std::vector<Segment>& segments, const ClassNumbers& classes,
                 bool released) {
  // A fault of the released code: it takes half the length for the middle.
  const auto distance = [&](const Segment& s) {
    return std::abs(time - (released ? s.end - s.start : s.end + s.start) / 2);
  };
  const Segment* best = nullptr;
  for (const Segment& segment : segments) {
    if (segment.start <= time && time <= segment.end &&
        (best == nullptr || distance(segment) < distance(*best))) {
      best = &segment;
    }
  }
  return best != nullptr ? classes[best->label] : -1;
}

// A frame from before the video, or from more than tau_o before the end,
// gives way to the earliest one that is not.
std::vector<int64_t> window_frames(const Track& track, int64_t last, double end_seconds,
                                   const RunSettings& settings) {
  const int64_t stride = window_stride(track, settings);
  std::vector<int64_t> frames(settings.config.num_frames, last);
  for (int64_t j = std::ssize(frames) - 2; j >= 0; --j) {
    const int64_t earlier = frames[j + 1] - stride;
    const bool available = earlier >= 0 && static_cast<double>(earlier + 1) >
                                               track.clock.steps_at(end_seconds - settings.tau_o) + 1e-6;
    frames[j] = available ? earlier : frames[j + 1];
  }
  return frames;
}

std::vector<Clip> cut_clips(std::span<const Track> tracks, const ClassNumbers& classes,
                            const RunSettings& settings, const std::vector<int64_t>& shifts) {
  std::vector<Clip> clips;
  std::vector<std::string> too_late;
  int64_t segments = 0;
  Faults faults;
  const bool released = settings.config.released();
  for (const Track& track : tracks) {
    const double duration = track.end_of(track.frames - 1);
    // In the released code a dropped segment labels no frame.
    std::vector<Segment> past = track.video.segments;
    std::erase_if(past, [&](const Segment& segment) {
      return released && rows_before(track.clock, segment, settings.tau_a) == 0;
    });
    for (const Segment& segment : track.video.segments) {
      ++segments;
      // An extractor may leave out the last rows of a video.
      const double missing = rows_missing(track.clock, track.frames, segment, settings.tau_a);
      if (missing > 4 && segment.start < track.video.duration) {
        faults.add("the features of ", in_quotes(track.video.name), " end at ", duration,
                   " s, so they have no frame of the sample ", in_quotes(segment.id), ". Use whole ones.");
      }
      if (missing > 2) {
        too_late.push_back(text(in_quotes(segment.id), " (at ", segment.start, " s of ", duration, ")"));
        continue;
      }
      const int64_t seen = rows_before(track.clock, segment, settings.tau_a);
      for (const int64_t shift : shifts) {
        if (seen == 0 || seen + shift < 1) continue;
        const int64_t count = std::min(seen + shift, track.frames);
        const double end =
            segment.start - settings.tau_a + static_cast<double>(count - seen) / track.clock.rate;
        Clip clip{track.source,
                  window_frames(track, count - 1, end, settings),
                  {},
                  classes[segment.label],
                  &segment};
        for (const int64_t frame : clip.frames) {
          clip.past_labels.push_back(label_at(track.end_of(frame), past, classes, released));
        }
        clips.push_back(std::move(clip));
      }
    }
  }
  faults.throw_if_any();
  const std::string subset = in_quotes(tracks[0].video.subset);
  if (!too_late.empty()) {
    warn("in subset ", subset, ", ", too_late.size(), " of ", segments,
         " segments start after their video ends, and are dropped: ", some_of(too_late));
  }
  if (clips.empty()) throw nothing_to_observe(tracks[0].video.subset, settings.tau_a);
  return clips;
}

Memory::Memory(const Network& network, const Standardizer& standardizer, const ActionOrder& order,
               const Clock& clock)
    : means_(standardizer, network.config.pace_seconds * clock.rate) {
  if (order.empty()) return;
  filter_.emplace(order, network.config.pace_seconds * clock.rate);
  weight_ = network.step_classifier->weight.detach().to(Options{});
  bias_ = network.step_classifier->bias.detach().to(Options{});
}

Recollection Memory::add(const std::vector<float>& row) {
  const NoGrad no_grad;
  const Tensor means = means_.add(row);
  if (!filter_) return {means, {}};
  const Tensor logits = linear(slice(means, 1, 0, std::ssize(row)), weight_, bias_);
  const std::vector<double> expected = filter_->add(logits.values());
  return {means, from_values({1, std::ssize(expected)}, expected)};
}

void remember(const Dataset& media, const Network& network, const Standardizer& standardizer,
              const ActionOrder& order, std::span<Clip> clips) {
  std::map<int64_t, std::multimap<int64_t, Clip*>> by_source;  // and by last frame
  for (Clip& clip : clips) by_source[clip.source].emplace(clip.frames.back(), &clip);
  for (const auto& [source, by_frame] : by_source) {
    if (const std::optional<int64_t> row = first_missing_row(media.features[source])) {
      throw InputError("the database has no frame ", *row + 1, " of ", in_quotes(media.videos[source].name),
                       ", and a run with pace_seconds reads every frame. Use the full database.");
    }
    Memory memory(network, standardizer, order, media.videos[source].clock);
    Recollection latest;
    for (int64_t next = 0; const auto& [frame, clip] : by_frame) {
      for (; next <= frame; ++next) latest = memory.add(media.features[source].row(next));
      clip->memory = latest;
    }
  }
}

Recollection memory_of(std::span<const Clip> clips) {
  const auto stacked = [&](Tensor Recollection::*part) {
    if (!(clips[0].memory.*part).defined()) return Tensor();
    return concat(transformed(clips, [&](const Clip& clip) { return clip.memory.*part; }), 0);
  };
  return {stacked(&Recollection::means), stacked(&Recollection::expected)};
}

void report_missing_rows(const Dataset& media, std::span<const Clip> clips) {
  if (media.features.empty() || !media.features[0].may_lack_rows()) return;
  int64_t exact = 0, earlier = 0;
  Faults faults;
  for (const Clip& clip : clips) {
    for (const int64_t frame : clip.frames) {
      const int64_t back = media.features[clip.source].look_back(frame);
      ++(back == 0 ? exact : earlier);
      if (back >= 0) continue;
      faults.add("the database has no frame ", frame + 1, " of ", in_quotes(media.videos[clip.source].name),
                 ", nor one just before it",
                 clip.segment != nullptr ? ", for the sample " + in_quotes(clip.segment->id) : "",
                 ". Use the full database, or a shorter window.");
      break;
    }
  }
  faults.throw_if_any();
  if (earlier > 0) {
    warn("of the frames that ", counted(std::ssize(clips), "clip"), " read, the database has ", exact,
         "; one just before stands in for ", earlier);
  }
}

}  // namespace fg::sgear
