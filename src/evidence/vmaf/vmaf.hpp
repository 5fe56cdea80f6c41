#pragma once

#include "evidence/rules.hpp"
#include "evidence/subject.hpp"

namespace claimgate::evidence {

enum class VmafBackend { Cpu, Cuda, Sycl, Hip, Metal };
inline constexpr auto vmaf_backends = spell<VmafBackend>("backend", "cpu", "cuda", "sycl", "hip", "metal");

inline constexpr std::size_t vmaf_frames = 4;

// A build of VMAFx's `vmaf`, on four frames from the checkout around the working directory.
std::unique_ptr<Subject> make_vmaf_subject(const Options& options);

const Rules& vmaf_rules();

// The checked metrics of a snapshot's first four frames, as JSON. Throws an Error if it lacks any.
std::string pinned_scores(const json::Value& snapshot);

}  // namespace claimgate::evidence
