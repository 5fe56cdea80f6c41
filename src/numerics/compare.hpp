#pragma once

// What it takes to judge an engine's numbers. For one case, whose graph has passed validate():
//
//     if (missing_feature(graph)) ...                   only golden data can judge it
//     draw_inputs(graph, seed, fills, settings, buffers);
//     // mark_unwritten() the outputs, and run the engine on those buffers.
//     Comparer comparer(graph, buffers, tolerances);
//     stream_reference(graph, buffers, settings, a sink that calls comparer.add());
//     const Comparison result = comparer.finish();
//
// With golden outputs, each tile goes through expect_golden() first.
#include "numerics/compare/comparer.hpp"
#include "numerics/compare/golden.hpp"
#include "numerics/compare/markers.hpp"
#include "numerics/compare/output_scan.hpp"
#include "numerics/reference.hpp"
