#pragma once

// The float64 reference, with the bounds that docs/error-model.md derives. Like the rest of numerics/, it may
// be called from several threads at once, and throws an Error soon after os::interrupted() turns true.
#include "numerics/reference/stream.hpp"
#include "numerics/reference/sum_rules.hpp"
