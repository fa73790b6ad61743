// The library's public interface: tensors, ops, gradient checks, layers, optimisers and weight files.
// docs/reference.md lists the names that later releases keep. Everything else is internal.
#pragma once

#include "autograd/gradcheck.h"
#include "autograd/inspect.h"
#include "autograd/ops.h"
#include "data/array.h"
#include "data/safetensors.h"
#include "data/video/load_image.h"
#include "engine/dispatch.h"
#include "engine/random.h"
#include "layers/conv.h"
#include "layers/transformer.h"
#include "train/optimizer.h"
