#include <algorithm>
#include <cmath>

#include "base/json_writer.hpp"
#include "evidence/vmaf/vmaf.hpp"

namespace claimgate::evidence {
namespace {

constexpr double parity_tolerance = 5e-5;
constexpr double pooling_tolerance = 1e-6;

// The model's inputs, and last its score.
constexpr auto metrics = std::to_array<std::string_view>(
    {"integer_adm2", "integer_motion2", "integer_vif_scale0", "integer_vif_scale1", "integer_vif_scale2",
     "integer_vif_scale3", "vmaf"});
using Frame = std::array<double, metrics.size()>;
using Frames = std::array<Frame, vmaf_frames>;

// Null stands in for whatever is absent, so that a chain of these ends in one clear complaint.
json::Value part(const json::Value& object, std::string_view key) {
    const json::Value* found = object.is_object() ? object.find(key) : nullptr;
    return found != nullptr ? *found : json::Value();
}

double finite(const json::Value& value, std::string_view what) {
    if (!value.is_number()) {
        throw Error(sformat("{} is missing, or is not a finite number", what));
    }
    return value.number();
}

double score(const json::Value& value, std::string_view what) {
    const double number = finite(value, what);
    if (number < 0 || number > 100) {
        throw Error(sformat("{} is {}, outside [0, 100]", what, number));
    }
    return number;
}

std::span<const json::Value> frame_list(const json::Value& root) {
    const json::Value list = part(root, "frames");
    return list.is_array() ? list.items() : std::span<const json::Value>();
}

Frames read_frames(std::span<const json::Value> list) {
    if (list.size() != vmaf_frames) {
        throw Error(sformat("there are scores for {}, not {}", counted(list.size(), "frame"), vmaf_frames));
    }
    Frames frames{};
    for (std::size_t i = 0; i < vmaf_frames; ++i) {
        if (finite(part(list[i], "frameNum"), "frameNum") != static_cast<double>(i)) {
            throw Error("the frames are not numbered 0, 1, 2, 3");
        }
        for (std::size_t m = 0; m < metrics.size(); ++m) {
            const auto read = metrics[m] == metrics.back() ? score : finite;
            frames[i][m] =
                read(part(part(list[i], "metrics"), metrics[m]), sformat("{} of frame {}", metrics[m], i));
        }
    }
    return frames;
}

void check_scores(const json::Value& output) {
    double least = 100;
    double most = 0;
    double sum = 0;
    double reciprocals = 0;
    for (const Frame& frame : read_frames(frame_list(output))) {
        least = std::min(least, frame.back());
        most = std::max(most, frame.back());
        sum += frame.back();
        reciprocals += 1 / (frame.back() + 1);  // vmaf shifts its harmonic mean by one, to survive a zero.
    }
    const json::Value pooled = part(part(output, "pooled_metrics"), "vmaf");
    for (const auto& [name, expected] :
         {std::pair("min", least), std::pair("max", most), std::pair("mean", sum / vmaf_frames),
          std::pair("harmonic_mean", vmaf_frames / reciprocals - 1)}) {
        const std::string what = sformat("the pooled {} of vmaf", name);
        if (const double given = score(part(pooled, name), what);
            std::abs(given - expected) > pooling_tolerance) {
            throw Error(sformat("{} is {:.6f}, but the frames give {:.6f}", what, given, expected));
        }
    }
}

Judgement compare_scores(const json::Value& output, const json::Value& pinned, const json::Value* cpu) {
    const Frames actual = read_frames(frame_list(output));
    const Frames expected = read_frames(frame_list(cpu != nullptr ? *cpu : pinned));
    double largest = 0;
    std::string where;
    for (std::size_t i = 0; i < vmaf_frames; ++i) {
        for (std::size_t m = 0; m < metrics.size(); ++m) {
            if (const double difference = std::abs(actual[i][m] - expected[i][m]); difference > largest) {
                largest = difference;
                where = sformat("{} of frame {}", metrics[m], i);
            }
        }
    }
    const std::string_view baseline = cpu != nullptr ? "this run's CPU scores" : "the pinned snapshot";
    if (largest > parity_tolerance) {
        return {Verdict::Fail,
                sformat("{} differs from {} by {:.3g}; {} is allowed", where, baseline, largest,
                        parity_tolerance),
                largest};
    }
    return {Verdict::Pass,
            sformat("{} metrics of {} frames are within {} of {}", metrics.size(), vmaf_frames,
                    parity_tolerance, baseline),
            largest};
}

std::vector<std::string_view> words_of_scores() {
    std::vector<std::string_view> words{"backend_used", "frames",         "frameNum",
                                        "metrics",      "pooled_metrics", "min",
                                        "max",          "mean",           "harmonic_mean"};
    words.insert(words.end(), metrics.begin(), metrics.end());
    words.insert(words.end(), vmaf_backends.words.begin(), vmaf_backends.words.end());
    return words;
}

}  // namespace

std::string pinned_scores(const json::Value& snapshot) {
    const auto list = frame_list(snapshot);
    json::Writer out(json::Layout::Indented);
    out.begin_object().key("frames").begin_array();
    for (int number = 0; const Frame& frame : read_frames(list.first(std::min(list.size(), vmaf_frames)))) {
        out.begin_object().field("frameNum", number++).key("metrics").begin_object();
        for (std::size_t m = 0; m < metrics.size(); ++m) {
            out.field(metrics[m], frame[m]);
        }
        out.end_object().end_object();
    }
    return out.end_array().end_object().line();
}

const Rules& vmaf_rules() {
    static const Rules rules{
        .check = check_scores,
        .compare = compare_scores,
        .vocabulary = words_of_scores(),
        .pass_proves =
            "vmaf reported that it set up the requested backend, and the seven metrics that it wrote "
            "for these four frames agree with the reference",
        .pass_does_not_prove =
            "that each feature ran on that backend, that other clips, sizes or models score "
            "rightly, that the binary was built from this checkout, or anything about speed",
        .tools = {
            {"now", "claimgate evidence bundle --subject vmaf", "This collector"},
            {"now", "build/tools/vmaf", "The program under test"},
            {"by hand", "make test-fast", "The quick tests of the build"},
            {"by hand", "scripts/setup/detect.sh", "Finds out what this system needs for a build"},
            {"later: benchmarks", "build/tools/vmaf_bench", "Times features on the CPU, CUDA and SYCL"},
            {"later: benchmarks", "testdata/bench_backends.py", "Times backends; Linux only, no Metal"},
            {"later: benchmarks", "tools/vmaf-tune/vmaf-tune", "Tunes encoder settings"},
            {"later: training", "tools/ensemble-training-kit/run-full-pipeline.sh", "Trains an ensemble"},
            {"later: training", "ai/", "The training code"}}};
    return rules;
}

}  // namespace claimgate::evidence
