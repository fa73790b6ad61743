// The readers among which Backbone chooses, and what they share. `config` is the content of config.json.
#pragma once

#include "train/pretrained/pretrained.h"

namespace fg {

void read_vit(ModelFiles& files, const Json& config, Backbone& backbone);
void read_resnet(ModelFiles& files, const Json& config, Backbone& backbone);

// Takes image_size, pixel_mean and pixel_std from the files that state them. Returns whether any states the
// last two.
bool read_preprocessing(ModelFiles& files, const Json& config, Backbone& backbone);

// Maps the weights, and takes as the prefix what stands before one of the `anchors` in a tensor's name.
// Returns that anchor, or else the first.
std::string map_weights(ModelFiles& files, const std::vector<std::string>& anchors, Backbone& backbone);

// Throws InputError if timm's model_args hold a value other than the `usual` one, for a key that is not
// `harmless`.
void require_plain_arguments(const Json& config, const Json& usual, const std::string& harmless);

// Throws InputError if `object` has the key, with a value that is none of `supported`.
void require_supported(const Json& object, const std::string& key, const std::vector<Json>& supported);
void require_square(const Json& object,
                    const std::string& key);  // a size is one number, or ends in a height and a width

// Runs `read`, and puts the file's name before its faults.
void reading(const Path& file, const std::function<void()>& read);

}  // namespace fg
