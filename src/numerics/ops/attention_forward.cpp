#include "numerics/ops/ops.hpp"

namespace claimgate::numerics {

void evaluate(const op::Sdpa& /*sdpa*/, Evaluation& /*evaluation*/) {
    throw Error("the reference lacks attention");
}

}  // namespace claimgate::numerics
