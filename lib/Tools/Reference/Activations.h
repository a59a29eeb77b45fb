// The host's own formulas for the activations, which share nothing with the kernels' regions.
#pragma once

#include "tilegemm/Ops/Matmul/Epilogue.h"

namespace tilegemm {

/// A value that a right kernel gives to within `error`.
struct Estimate {
  double value = 0, error = 0;
};

class HostActivation {
public:
  /// With no activation, it passes `gate` on.
  static Result<HostActivation> find(const std::optional<Activation> &activation);

  /// An activation without a gate takes its value as `gate`.
  Estimate operator()(Estimate gate, Estimate up) const;

private:
  double valueAt(double gate, double up) const;

  Activation parameters;
  double (*formula)(double gate, double up, const Activation &) = nullptr;
};

} // namespace tilegemm
