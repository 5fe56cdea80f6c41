#pragma once

// The inputs of a case: draw_inputs() for the ordinary pass, and input_sets() for the others.
#include "numerics/inputs/draw.hpp"
#include "numerics/inputs/indices.hpp"
#include "numerics/inputs/passes.hpp"
