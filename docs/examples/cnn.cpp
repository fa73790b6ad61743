// cnn [FOLDER [EPOCHS]]: a small residual network learns to classify images.
// FOLDER has a subfolder of JPEG, PNG, BMP or PPM files for each class. Without one, the images are made up.
#include <foregrad/foregrad.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>

using namespace fg;
namespace fs = std::filesystem;

constexpr int64_t kSide = 32, kBatch = 32;

// ---- The network

// relu(f(x) + x). With a stride of 2, a 1 x 1 convolution brings x to the shape of f(x).
struct Block : Module {
  Block(int64_t inputs, int64_t outputs, int64_t stride)
      : conv1(inputs, outputs, 3, {.stride = stride, .padding = 1}, /*bias=*/false),
        conv2(outputs, outputs, 3, {.padding = 1}, /*bias=*/false),
        norm1(outputs),
        norm2(outputs) {
    if (stride != 1 || inputs != outputs) shortcut = Conv2d(inputs, outputs, 1, {.stride = stride});
  }

  Tensor operator()(const Tensor& x) const {
    const Tensor f = norm2(conv2(relu(norm1(conv1(x)))));
    return relu(f + (shortcut ? (*shortcut)(x) : x));
  }

  void list(Members& members) override {
    members.add("conv1", conv1);
    members.add("conv2", conv2);
    members.add("norm1", norm1);
    members.add("norm2", norm2);
    members.add("shortcut", shortcut);
  }

  Conv2d conv1, conv2;
  BatchNorm norm1, norm2;
  std::optional<Conv2d> shortcut;
};

struct Network : Module {
  explicit Network(int64_t classes) : head(64, classes) {}

  Tensor operator()(const Tensor& images) const {           // [N, 3, 32, 32]
    Tensor x = max_pool2d(relu(norm(stem(images))), 2, 2);  // [N, 16, 16, 16]
    for (const Block& block : blocks) x = block(x);         // [N, 64, 4, 4]
    return head(reshape(avg_pool2d(x, 4, 4), {-1, 64}));    // [N, classes]
  }

  void list(Members& members) override {
    members.add("stem", stem);
    members.add("norm", norm);
    members.add("blocks", blocks);
    members.add("head", head);
  }

  Conv2d stem{3, 16, 3, {.padding = 1}, /*bias=*/false};
  BatchNorm norm{16};
  std::vector<Block> blocks = {Block(16, 16, 1), Block(16, 32, 2), Block(32, 64, 2)};
  Linear head;
};

// ---- The data

struct Dataset {
  std::vector<Tensor> images;  // each [3, kSide, kSide], from 0 to 1
  std::vector<double> labels;
  int64_t classes = 0;
};

// Sorted, so that the classes get the same numbers on every machine. Hidden entries are left out.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!entry.path().filename().string().starts_with('.')) entries.push_back(entry);
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

bool is_image(const fs::path& file) {
  std::string type = file.extension();
  std::transform(type.begin(), type.end(), type.begin(), [](unsigned char c) { return std::tolower(c); });
  return type == ".jpg" || type == ".jpeg" || type == ".png" || type == ".bmp" || type == ".ppm";
}

Dataset read_folder(const fs::path& folder) {
  Dataset data;
  for (const fs::path& subfolder : entries_of(folder)) {
    if (!fs::is_directory(subfolder)) continue;
    const size_t before = data.images.size();
    for (const fs::path& file : entries_of(subfolder)) {
      if (!is_image(file)) continue;
      data.images.push_back(load_image(file, kSide));
      data.labels.push_back(static_cast<double>(data.classes));
    }
    if (data.images.size() == before) throw InputError(subfolder, " has no JPEG, PNG, BMP or PPM image");
    ++data.classes;
  }
  if (data.classes < 2 || data.images.size() < 5) {
    throw InputError(folder.string(),
                     " needs a subfolder of images for each of at least 2 classes, and 5 images in all");
  }
  return data;
}

// Noisy stripes. The class is their direction.
Dataset made_up() {
  Dataset data{.images = {}, .labels = {}, .classes = 4};
  const Tensor across = arange(kSide).to(DType::float32), down = reshape(across, {kSide, 1});
  for (int i = 0; i < 400; ++i) {
    const double label = i % 4, angle = label * M_PI / 4;
    const Tensor along = std::cos(angle) * across + std::sin(angle) * down;
    const Tensor stripes = sin(along * uniform({}, 0.5, 1.5) + uniform({}, 0, 2 * M_PI));
    data.images.push_back(0.5 + 0.2 * stripes + uniform({3, kSide, kSide}, -0.3, 0.3));
    data.labels.push_back(label);
  }
  return data;
}

// ---- Training

void train(const Dataset& data, int64_t epochs) {
  const Tensor images = stack(data.images, 0);
  const Tensor labels = from_values({images.size(0)}, data.labels, {DType::int64});

  // A fifth of the images is held out, to show whether the network has learnt or only memorised.
  const int64_t count = images.size(0);
  const std::vector<Tensor> parts = split(permutation(count), 0, {count - count / 5, count / 5});
  const Tensor &seen = parts[0], &held_out = parts[1];
  const auto batch_of = [](const Tensor& indices, int64_t first) {
    return slice(indices, 0, first, std::min(kBatch, indices.size(0) - first));
  };

  Network model(data.classes);
  AdamW optimizer({{model.parameters(), /*lr=*/2e-3, /*weight_decay=*/0.01}});
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    model.set_training(true);  // BatchNorm uses each batch's own statistics
    const Tensor order = gather(seen, permutation(seen.size(0)));
    double total_loss = 0;
    for (int64_t first = 0; first < order.size(0); first += kBatch) {
      const Tensor batch = batch_of(order, first);
      const Tensor losses = cross_entropy(model(gather(images, batch)), gather(labels, batch));
      optimizer.zero_grad();
      backward(mean(losses));
      optimizer.step();
      total_loss += sum(losses).item();
    }

    model.set_training(false);  // and now their running averages
    const NoGrad no_grad;
    double right = 0;
    for (int64_t first = 0; first < held_out.size(0); first += kBatch) {
      const Tensor batch = batch_of(held_out, first);
      const Tensor guesses = squeeze(argmax(model(gather(images, batch)), 1), 1);
      right += sum(equal(guesses, gather(labels, batch)).to(DType::float32)).item();
    }
    std::cout << "epoch " << epoch << ": loss " << total_loss / static_cast<double>(seen.size(0)) << ", "
              << right << " of " << held_out.size(0) << " held-out images are right\n";
  }
}

int main(int argc, char** argv) {
  try {
    char* rest = nullptr;
    const int64_t epochs = std::strtol(argc > 2 ? argv[2] : "10", &rest, 10);
    if (epochs < 1 || *rest != '\0') {
      throw InputError("usage: cnn [FOLDER [EPOCHS]], with a whole number of epochs");
    }
    const Dataset data = argc > 1 ? read_folder(argv[1]) : made_up();
    std::cout << data.images.size() << " images of " << data.classes << " classes\n";
    train(data, epochs);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 2;
  }
}
