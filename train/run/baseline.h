// The baseline model beside another: trained on the same videos, and scored on the same test.
#pragma once

#include "train/tasks/trained_model.h"

namespace fg {

// The baseline's answers on `subset`. Its scores say how `own`, the model's, compare with them.
// They are null if there is no baseline. It never throws: the lines then say what went wrong.
// A baseline that the run lacks is trained now, and is left in the run only if it `keeps`.
Evaluation compare_with_baseline(const RunFolder& run, Model& model, const ScoredSubset& subset,
                                 const Evaluation& own, Device device, bool keeps = false);

// The same for a finished run's own test, which is stored in the run. `moved` says where its data now are.
Printout keep_baseline(RunFolder run, const DataPlaces& moved, Device device);

}  // namespace fg
