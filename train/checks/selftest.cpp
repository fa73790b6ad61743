#include "train/checks/selftest.h"

#include <cmath>

#include "autograd/ops.h"
#include "engine/cpu/isa.h"
#include "engine/random.h"
#include "train/optimizer.h"

namespace fg {
namespace {

// One way to run on a device.
struct Route {
  std::string name;
  Options options;
  cpu::Isa isa = cpu::current_isa();
  GpuGemm gemm = gpu_gemm();

  void enter() const {
    cpu::force_isa(cpu::name_of(isa));
    set_gpu_gemm(gemm);
  }
};

std::vector<Route> routes_of(Device device) {
  std::vector<Route> routes = {{text(device, " in float64"), {DType::float64, device}}};
  const Options options{DType::float32, device};
  if (device == Device::cpu) {
    for (const cpu::Isa isa : cpu::supported_isas()) {
      routes.push_back({"cpu with " + cpu::name_of(isa), options, isa});
    }
  } else if (device == Device::reference) {
    routes[0] = {"reference in float32", options};
  } else {
    routes.push_back({text(device, " with cuBLAS"), options, cpu::current_isa(), GpuGemm::cublas});
    routes.push_back({text(device, " with our GEMM"), options, cpu::current_isa(), GpuGemm::own});
  }
  return routes;
}

// A kernel that works in place has no gradient. These cases return what it left behind.

template <class Method, class MethodOptions>
OpCase optimizer_case(const std::string& name, MethodOptions options) {
  return {name, {normal({5, 261}), uniform({5, 261}, 0.5, 2)}, [=](Args a) {
            const Tensor weight = parameter(a[0]);
            Method optimizer({{{{"weight", weight}}, /*lr=*/0.1, /*weight_decay=*/0.01}}, options);
            for (int step = 0; step < 3; ++step) {
              optimizer.zero_grad();
              backward(sum(weight * a[1].detach() * (step - 1.5)));
              optimizer.step();
            }
            return weight.detach();
          }};
}

std::vector<OpCase> in_place_cases(uint64_t seed) {
  const RandomScope scope(seed);
  return {optimizer_case<Adam>("adam", AdamOptions{}), optimizer_case<AdamW>("adamw", AdamOptions{}),
          optimizer_case<Sgd>("sgd", SgdOptions{.momentum = 0.9}),
          optimizer_case<Sgd>("sgd_nesterov", SgdOptions{.momentum = 0.9, .nesterov = true})};
}

CheckResult run_on(const Route& route, const OpCase& op, uint64_t seed) {
  const Route before;
  route.enter();
  CheckResult result;
  try {
    result = matches_reference(op.function, op.inputs, route.options, seed);
  } catch (const KernelError& error) {
    result = {INFINITY, error.what()};
  }
  before.enter();
  return result;
}

}  // namespace

std::vector<Check> selftest_checks(const std::vector<Device>& devices, uint64_t seed) {
  std::vector<Check> checks;
  std::vector<OpCase> cases = op_cases(seed);
  for (const OpCase& op : cases) {
    checks.push_back({"gradients against finite differences", op.name,
                      [=] { return gradcheck(op.function, op.inputs, {.seed = seed}); }});
  }
  for (const OpCase& op : in_place_cases(seed)) cases.push_back(op);
  for (const Device device : devices) {
    for (const Route& route : routes_of(device)) {
      for (const OpCase& op : cases) {
        checks.push_back({route.name, op.name, [=] { return run_on(route, op, seed); }});
      }
    }
    if (on_host(device)) continue;
    for (const auto& more : {precision_checks(device, cases, seed), replay_checks(device, seed)}) {
      checks.insert(checks.end(), more.begin(), more.end());
    }
  }
  return checks;
}

}  // namespace fg
