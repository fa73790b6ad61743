#include "autograd/inspect.h"

#include <cmath>
#include <iomanip>
#include <utility>

#include "autograd/node.h"

namespace fg {
namespace {

thread_local bool finding_nan = false;

bool holds_nan(const std::vector<Tensor>& tensors) {
  const auto is_nan = [](double value) { return std::isnan(value); };
  return std::any_of(tensors.begin(), tensors.end(), [&](const Tensor& x) {
    const std::vector<double> values = x.defined() ? x.values() : std::vector<double>();
    return std::any_of(values.begin(), values.end(), is_nan);
  });
}

[[noreturn]] void report_nan(const std::string& op, const std::vector<Tensor>& inputs) {
  std::string message =
      text(op,
           holds_nan(inputs) ? " was given a NaN that no op made: it is in the data or the weights."
                             : " gave the first NaN.",
           " It was given:");
  for (const Tensor& x : inputs) {
    if (!x.defined() || x.numel() == 0) continue;
    const std::vector<double> values = x.values();
    const auto [low, high] = std::minmax_element(values.begin(), values.end());
    message += text("\n  ", x.shape(), holds_nan({x}) ? " with a NaN" : text(" from ", *low, " to ", *high));
  }
  throw Error(message);
}

}  // namespace

std::string draw_tape(const Tensor& y, const TensorMap& names) {
  if (!y.requires_grad()) {
    throw Error("draw_tape: the tensor depends on no parameter, or was computed under NoGrad");
  }
  std::map<uint64_t, const Node*> nodes = {{y.origin().node->order, y.origin().node.get()}};
  for (const auto& [node, uses] : uses_behind(y)) nodes[node->order] = node;
  std::map<const Node*, std::string> labels;
  for (const auto& [name, x] : names) labels[x.origin().node.get()] = name;

  std::ostringstream out;
  out << "digraph tape {\n  node [shape=box, fontname=sans]; edge [fontname=sans, fontsize=10];\n";
  for (const auto& [order, node] : nodes) {
    out << "  " << order << " [label=" << std::quoted(labels.contains(node) ? labels[node] : node->name)
        << (node->is_parameter() ? ", style=filled, fillcolor=lightblue" : "") << "];\n";
    for (size_t i = 0; i < node->sources.size(); ++i) {
      if (!node->sources[i].node) continue;
      out << "  " << node->sources[i].node->order << " -> " << order << " [label=\" " << node->inputs[i].shape
          << "\"];\n";
    }
  }
  return out.str() + "}\n";
}

FindNan::FindNan() : Scoped(finding_nan, true) {}
bool FindNan::active() { return finding_nan; }

void check_for_nan(const char* op, const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
  if (finding_nan && holds_nan(outputs)) report_nan(op, inputs);
}

// A backward pass may be written with other ops. The blame goes to the op that it belongs to.
Grads run_checking_for_nan(const char* op, const std::function<Grads(const Grads&)>& backward,
                           const Grads& dys) {
  if (!finding_nan) return backward(dys);
  const Scoped pause(finding_nan, false);
  Grads dxs = backward(dys);
  if (holds_nan(dxs)) report_nan(text("the backward pass of ", op), dys);
  return dxs;
}

}  // namespace fg
