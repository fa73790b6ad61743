// An op of your own, with its gradient check. With a file name, it also draws its tape for Graphviz.
#include <foregrad/foregrad.h>

#include <fstream>
#include <iostream>

using namespace fg;

// y = x s, where s = sigmoid(x)        dx = dy (s + y (1 - s))
Tensor swish(const Tensor& x) {
  const Tensor s = sigmoid(x.detach()), y = x.detach() * s;
  return record("swish", y, {x}, [s, y](const Tensor& dy) { return Grads{dy * (s + y * (1 - s))}; });
}

int main(int argc, char** argv) {
  const CheckResult result = gradcheck([](Args a) { return swish(a[0]); }, {normal({3, 5})});
  std::cout << result << '\n';
  if (argc > 1) {
    const Linear layer(5, 2);
    std::ofstream(argv[1]) << draw_tape(sum(swish(layer(normal({3, 5})))), layer.parameters());
  }
  return result ? 0 : 1;
}
