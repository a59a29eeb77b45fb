// One expert on the host, for some tokens: without rounding, and as the usual recipe rounds.
#pragma once

#include "Activations.h"
#include "Panels.h"
#include "tilegemm/Runtime/Moe/Description.h"

namespace tilegemm {

class HostExperts {
public:
  /// The tensors are in host memory, and outlive the result.
  static Result<HostExperts> make(const Moe &moe);

  /// Two rows for each token: the unrounded result, and then the usual recipe's. That recipe
  /// quantises what each product reads, and rounds what it gives to BF16.
  Panel apply(int64_t expert, std::span<const int64_t> tokens) const;

private:
  Panel project(const Panel &rows, const Description &product, int64_t expert) const;
  double globalScale(const Description &product, int64_t expert, int64_t column) const;
  Panel readTokens(std::span<const int64_t> tokens) const;
  void quantise(Panel &rows, const Description &product) const;
  Panel activate(const Panel &sums) const;

  MoeProblem problem;
  Binding binding;
  Tensor x{};
  std::optional<Description> quantisedX;
  Description gateUp, down;
  HostActivation activation;
};

} // namespace tilegemm
