#include <iomanip>

#include "data/stores/features.h"
#include "engine/host_device.h"
#include "engine/storage.h"
#include "train/checks/workloads.h"
#include "train/cli/commands.h"
#include "train/hat/defaults.h"
#include "train/hat/run.h"
#include "train/inputs/extractor.h"
#include "train/inputs/rows.h"
#include "train/run/recipes.h"
#include "train/run/request.h"
#include "train/run/statistics.h"
#include "train/sgear/plan.h"

namespace fg::cli {
namespace {

struct Findings {
  Json object;
  std::string lines;
};

void count_classes(const Subsets& subsets, Findings& findings) {
  constexpr size_t kShown = 40;
  struct Count {
    std::vector<double> lengths;  // in training
    int64_t held_out = 0;
  };
  std::map<std::string, Count> counts;
  const std::vector<Video> videos = subsets.all();
  for (size_t i = 0; i < videos.size(); ++i) {
    for (const Segment& segment : videos[i].segments) {
      if (segment.label.empty()) continue;
      i < subsets.train.size() ? counts[segment.label].lengths.push_back(segment.end - segment.start)
                               : void(++counts[segment.label].held_out);
    }
  }
  findings.lines += describe(subsets) + "\n   train  held out  median s  class\n";
  std::vector<std::string> untrained;
  Json classes;
  for (const auto& [label, count] : counts) {
    append(classes, label) = {{"train", count.lengths.size()},
                              {"held_out", count.held_out},
                              {"median_seconds", rounded_seconds(median(count.lengths))}};
    if (count.lengths.empty()) untrained.push_back(in_quotes(label));
    if (classes.size() > kShown) continue;
    findings.lines += text(std::setw(8), count.lengths.size(), std::setw(10), count.held_out, std::setw(10),
                           decimals(median(count.lengths), 2), "  ", in_quotes(label), '\n');
  }
  if (counts.size() > kShown) {
    findings.lines += text("  and ", counts.size() - kShown, " more, which --json lists\n");
  }
  if (!untrained.empty()) {
    warn(text("no segment to train on for ", counted(std::ssize(untrained), "class"), ": ",
              some_of(untrained)));
  }

  Json sizes;
  int64_t segments = 0;
  for (const Video& video : subsets.annotations.videos) {
    Json& size = sizes.emplace(video.subset, Json{{"videos", 0}, {"segments", 0}}).first.value();
    size = {{"videos", size["videos"].get<int64_t>() + 1},
            {"segments", size["segments"].get<size_t>() + video.segments.size()}};
    segments += std::ssize(video.segments);
  }
  findings.object.update({{"num_videos", subsets.annotations.videos.size()},
                          {"num_segments", segments},
                          {"num_classes", counts.size()},
                          {"subsets", sizes},
                          {"classes", classes}});
}

// Times one step at two small batch sizes, and draws a line through both to the real size.
void estimate(const std::string& workload, const TrainingSettings& settings, int64_t samples, Device device,
              Findings& findings) {
  const Json values = settings.to_json();
  std::vector<std::string> assignments;
  for (const auto& [key, value] : values.items()) {
    assignments.push_back(key + '=' + (value.is_string() ? value.get<std::string>() : dump(value)));
  }
  const auto held = static_cast<double>(settings.loop.micro_batch > 0
                                            ? std::min(settings.loop.micro_batch, settings.loop.batch_size)
                                            : settings.loop.batch_size);
  struct Probe {
    double batch, seconds, bytes;
  };
  std::vector<Probe> probes;
  int64_t parameters = 0;
  for (int64_t size = 1;
       probes.size() < 2 || (size <= settings.loop.batch_size && probes.back().seconds < 0.05);
       size *= probes.back().seconds < 1 ? 4 : 2) {
    const Workload work = make_workload(workload, size, assignments, device);
    double fastest = INFINITY;
    for (int repeat = 0; repeat < 3 && (repeat == 0 || fastest < 1); ++repeat) {
      const Stopwatch watch;
      work.run();
      synchronize(device);
      fastest = std::min(fastest, watch.seconds());
    }
    probes.push_back(
        {static_cast<double>(size), fastest, static_cast<double>(memory_stats(device).peak_held_bytes)});
    parameters = work.parameters;
  }
  const Probe &low = probes.end()[-2], &high = probes.back();
  const auto at = [&](double batch, double Probe::*value) {
    return high.*value +
           std::max(high.*value - low.*value, 0.0) * (batch - high.batch) / (high.batch - low.batch);
  };
  const auto steps = static_cast<double>(settings.loop.epochs * ceil_div(samples, settings.loop.batch_size));
  const double seconds = steps * at(static_cast<double>(settings.loop.batch_size), &Probe::seconds),
               memory = at(held, &Probe::bytes);
  findings.object.update({{"parameters", parameters},
                          {"estimated_seconds", seconds},
                          {"estimated_memory_bytes", memory},
                          {"estimated_disk_bytes", disk_bytes_for(parameters)}});
  findings.lines +=
      text("\nTraining ", with_commas(parameters), " parameters for ", counted(settings.loop.epochs, "epoch"),
           " on ", device, " needs about ", as_duration(seconds), ", ", as_bytes(memory), " for tensors and ",
           as_bytes(disk_bytes_for(parameters)), " of disk. Extraction and scoring come on top.\n");
  if (on_host(device) && memory > static_cast<double>(host_memory_bytes())) {
    warn("that is more memory than this machine has. Set micro_batch.");
  }
}

// Features of the right size, without extracting them. Their values are never read.
std::vector<Array> rows_to_come(const DataPlaces& places, std::vector<Video>& videos,
                                TrainingSettings& settings) {
  const std::vector<Recording> recordings = timed_recordings(places.videos, videos, settings.folder_rate);
  const FrameStore ends(recordings, 1, 0);
  choose_extractor(videos, recordings, settings);
  const int64_t width = Extractor(settings, Device::cpu).width();
  std::vector<Array> rows;
  for (size_t i = 0; i < videos.size(); ++i) {
    videos[i].duration = static_cast<double>(recordings[i].frames) / recordings[i].rate;
    videos[i].clock = settings.clock();
    rows.emplace_back(std::max<int64_t>(std::llround(*videos[i].duration / settings.step_seconds), 1), width,
                      nullptr);
  }
  require_labels_in_time(videos, settings);
  return rows;
}

// With no features, and if the step is known, the durations say how many there would be.
std::vector<Array> rows_of_durations(std::vector<Video>& videos, const hat::RunSettings& settings) {
  require_labels_in_time(videos, settings);
  std::vector<Array> rows;
  for (Video& video : videos) {
    if (!video.duration || settings.step_seconds == 0) return {};
    video.clock = settings.clock();
    rows.emplace_back(static_cast<int64_t>(std::clamp(*video.duration / settings.step_seconds, 1.0, 1e12)),
                      settings.config.feat_dim, nullptr);
  }
  return rows;
}

void compare_with_anchors(const std::vector<Video>& videos, const hat::RunSettings& settings,
                          Findings& findings) {
  const std::vector<int64_t>& anchors = settings.config.anchors;
  int64_t count = 0, shorter = 0, longer = 0;
  for (const Video& video : videos) {
    for (const Segment& segment : video.segments) {
      const double steps = (segment.end - segment.start) / settings.step_seconds;
      ++count;
      shorter += steps < static_cast<double>(anchors.front());
      longer += steps > static_cast<double>(anchors.back());
    }
  }
  findings.object.update({{"step_seconds", settings.step_seconds},
                          {"window_seconds", settings.window_seconds},
                          {"anchors", anchors},
                          {"shorter_than_anchors", shorter},
                          {"longer_than_anchors", longer}});
  findings.lines += text("\nThe anchors are ", dump(anchors), " steps of ", settings.step_seconds, " s. Of ",
                         count, " actions, ", shorter, " are shorter than all, and ", longer, " longer.\n");
}

void check_for_hat(const Arguments& arguments, Findings& findings) {
  hat::RunSettings settings;
  if (!arguments.recipe.empty()) apply_recipe(arguments.recipe, "hat", settings);
  settings.assign(training_assignments(arguments, "hat"));
  DataPlaces places = places_in(arguments);
  Faults faults;
  const Subsets subsets = open_subsets(places, settings, {}, faults);
  if (!places.media().empty()) faults.attempt([&] { hat::require_whole_videos(subsets.annotations); });
  hat::Dataset data{subsets.all(), {}};
  faults.attempt([&] {
    const int64_t width = settings.source("feat_dim") > Source::data ? settings.config.feat_dim : 0;
    data.features = !places.videos.empty() ? rows_to_come(places, data.videos, settings)
                    : !places.features.empty()
                        ? open_rows({places, arguments.device, width, /*trained=*/false,
                                     subsets.annotations.counts_frames},
                                    data.videos, settings)
                        : rows_of_durations(data.videos, settings);
  });
  faults.throw_if_any();
  count_classes(subsets, findings);
  if (data.features.empty()) {
    warn_of_odd_segments(subsets.all());
    findings.lines += "\nAdd --features or --videos to check those too, and to see what training needs.\n";
    return;
  }
  warn_of_odd_segments({data.videos.begin() + std::ssize(subsets.train), data.videos.end()});
  const hat::Dataset train = data.part(0, subsets.train.size());
  const hat::Actions actions =
      hat::training_actions(train, subsets.annotations.classes(), places.annotations);
  settings.take_from("num_classes", subsets.annotations.classes().size(), places.annotations);
  settings.take_from("feat_dim", train.features[0].cols(), places.media());
  const int64_t steps = places.media().empty() ? train.steps() : std::ssize(train.labelled_steps());
  if (arguments.recipe.empty()) derive_settings(actions, steps, settings);
  settings.validate();
  compare_with_anchors(data.videos, settings, findings);
  warn_of_poor_anchors(actions, settings.config);
  if (!places.media().empty()) estimate("hat-train", settings, steps, arguments.device, findings);
}

void check_for_sgear(const Arguments& arguments, Findings& findings) {
  TrainingRequest request;
  request.data = places_in(arguments);
  request.recipe = arguments.recipe;
  request.assignments = training_assignments(arguments, "sgear");
  if (request.data.media().empty()) throw InputError("check sgear needs --features or --videos");
  const sgear::Plan plan(request);
  const FrameStore ends(plan.media.recordings, 1, 0);
  count_classes(plan.subsets, findings);
  findings.object.update({{"train_clips", plan.clips.size()}, {"test_samples", plan.test_clips.size()}});
  findings.lines += text("\nThere are ", plan.clips.size(), " clips to train on, and ",
                         plan.test_clips.size(), " test samples with something to observe.\n");
  const sgear::RunSettings& settings = plan.config.settings;
  estimate(settings.config.from_frames() ? "sgear-frames-train" : "sgear-train", settings,
           std::ssize(plan.clips), arguments.device, findings);
}

}  // namespace

Status check(const Arguments& arguments) {
  Findings findings{{{"passed", true}}, ""};
  try {
    model_named(arguments.subject) == "sgear" ? check_for_sgear(arguments, findings)
                                              : check_for_hat(arguments, findings);
  } catch (const InputError& error) {
    if (arguments.json) print(arguments, {{"passed", false}, {"faults", error.what()}}, "");
    throw;
  }
  print(arguments, findings.object, findings.lines + "\nNo faults.\n");
  return kSuccess;
}

}  // namespace fg::cli
