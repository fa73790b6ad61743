// S-GEAR's model of the order of actions.
#include "train/sgear/order.h"

#include "tests/support.h"

namespace fg::sgear {
namespace {

// Two recipes that share their middle: a, b, c and d, b, e. Each action takes 8 steps of a second.
class Order : public testing::Test {
 protected:
  Order() {
    for (const char* recipe : {"abc", "dbe"}) {
      Video video{.name = recipe, .subset = "train", .duration = 30, .segments = {}, .clock = {1, 1}};
      for (int i = 0; i < 3; ++i) video.segments.push_back({2.0 + 8 * i, 10.0 + 8 * i, {recipe[i]}});
      data.videos.push_back(video);
      data.features.emplace_back(zeros({30, 1}));
    }
    for (const char* name : {"a", "b", "c", "d", "e"}) classes.push_back({name});
  }

  // The likeliest next action after 8 steps of each of these classes.
  char after(const ActionOrder& order, const std::string& seen) const {
    OrderFilter filter(order, /*pace=*/8);
    std::vector<double> forecast;
    for (size_t step = 0; step < 8 * seen.size(); ++step) {
      std::vector<double> logits(classes.size() + 1);
      logits[seen[step / 8] - 'a'] = 6;
      forecast = filter.add(logits);
    }
    return static_cast<char>('a' + (std::ranges::max_element(forecast) - forecast.begin()));
  }

  Dataset data;
  std::vector<ActionClass> classes;
};

TEST_F(Order, CutsVideosIntoActionsAndPauses) {
  const ActionOrder order(data, classes, /*tau_a=*/1);
  EXPECT_EQ(order.kinds, (std::vector<int64_t>{10, 0, 1, 2, 7, 10, 3, 1, 4, 9}));
  EXPECT_EQ(order.onset_pieces, (std::vector<int64_t>{0, 1, 2, 5, 6, 7}));
  EXPECT_EQ(order.onset_labels, (std::vector<int64_t>{0, 1, 2, 3, 1, 4}));
}

TEST_F(Order, TellsRecipesApartByWhatCameEarlier) {
  const ActionOrder order(data, classes, /*tau_a=*/1);
  EXPECT_EQ(after(order, "a"), 'b');
  EXPECT_EQ(after(order, "ab"), 'c');
  EXPECT_EQ(after(order, "db"), 'e');
  EXPECT_EQ(after(order, "eedb"), 'e');  // it finds its way again
}

TEST_F(Order, IsStoredWholeAndRefusedIfDamaged) {
  const Scratch folder;
  TensorMap tensors = ActionOrder(data, classes, /*tau_a=*/1).tensors();
  write_safetensors(folder / "whole", tensors);
  EXPECT_EQ(after(ActionOrder(read_safetensors(folder / "whole"), 5), "db"), 'e');
  tensors["order_onset_pieces"] = full({6}, 10);
  write_safetensors(folder / "damaged", tensors);
  EXPECT_THROW(ActionOrder(read_safetensors(folder / "damaged"), 5), InputError);
}

}  // namespace
}  // namespace fg::sgear
