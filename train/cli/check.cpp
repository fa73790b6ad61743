#include <iomanip>

#include "engine/host_device.h"
#include "engine/storage.h"
#include "train/cli/training_options.h"
#include "train/run/training.h"
#include "train/tasks/statistics.h"

namespace fg::cli {
namespace {

void count_classes(const Subsets& subsets, Printout& findings) {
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
      Count& count = counts[segment.label];
      if (i < subsets.train.size()) count.lengths.push_back(segment.end - segment.start);
      if (i >= subsets.train.size()) ++count.held_out;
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
    warn("no segment to train on for ", counted(std::ssize(untrained), "class"), ": ", some_of(untrained));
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
void estimate(Model& model, Device device, Printout& findings) {
  const TrainingSettings& settings = model.settings();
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
    const std::optional<Workload> work = model.training_workload(size, device);
    if (!work) return;
    double fastest = INFINITY;
    for (int repeat = 0; repeat < 3 && (repeat == 0 || fastest < 1); ++repeat) {
      const Stopwatch watch;
      work->run();
      synchronize(device);
      fastest = std::min(fastest, watch.seconds());
    }
    probes.push_back(
        {static_cast<double>(size), fastest, static_cast<double>(memory_stats(device).peak_held_bytes)});
    parameters = work->parameters;
  }
  const Probe &low = probes.end()[-2], &high = probes.back();
  const auto at = [&](double batch, double Probe::*value) {
    return high.*value +
           std::max(high.*value - low.*value, 0.0) * (batch - high.batch) / (high.batch - low.batch);
  };
  const auto steps =
      static_cast<double>(settings.loop.epochs * ceil_div(model.num_samples, settings.loop.batch_size));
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

Printout findings_for(const ModelKind& kind, const TrainingRequest& request) {
  const std::unique_ptr<Model> model = kind.make();
  const Plan plan = make_plan(*model, request, Use::check);
  const TrainingSettings& settings = model->settings();
  Printout findings{{{"passed", true}}};
  count_classes(plan.subsets, findings);
  const bool has_media = !request.data.media().empty();
  const bool knows_steps = has_media || !plan.train.features.empty();
  if (settings.detects()) {
    if (!knows_steps) warn_of_odd_segments(plan.train.videos);
    warn_of_odd_segments(plan.val.videos);
    warn_of_odd_segments(plan.test.videos);
  }
  if (knows_steps) {
    findings.object.update(
        {{"step_seconds", settings.step_seconds}, {"window_seconds", settings.window_seconds}});
    findings.add(model->describe(plan));
  } else {
    findings.lines += "\nAdd --features or --videos to check those too, and to see what training needs.\n";
  }
  if (has_media) estimate(*model, request.device, findings);
  findings.lines += "\nNo faults.\n";
  return findings;
}

}  // namespace

Status check(CommandLine& line) {
  std::string name = models()[0].name;
  line.option("model", name, model_names(), "The model to check for [that of --recipe, or " + name + "]");
  TrainingOptions options(line);
  options.add_recipe();
  line.require({"--annotations"});
  line.parse();

  try {
    const bool follows_recipe = line.has("--recipe") && !line.has("model");
    const ModelKind& kind = follows_recipe ? model_of_recipe(options.given.recipe) : model_named(name);
    line.print(findings_for(kind, options.request(kind)));
  } catch (const InputError& error) {
    line.print({{"passed", false}, {"faults", error.what()}}, "");
    throw;
  }
  return kSuccess;
}

}  // namespace fg::cli
