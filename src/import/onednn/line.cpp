#include "import/onednn/line.hpp"

#include <algorithm>
#include <ranges>

#include "import/onednn/onednn.hpp"

namespace claimgate::importing {
namespace {

constexpr std::size_t record_fields = 7;
constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz";
constexpr auto npos = std::string_view::npos;

std::optional<Descriptor> parse_descriptor(std::string_view text) {
    Descriptor descriptor;
    if (const std::size_t mask = text.rfind("_mask"); mask != npos && text.starts_with("bia")) {
        descriptor.mask = log_integer(text.substr(mask + 5));
    }
    std::vector<std::string_view> parts = split(text, ':');
    if (parts.size() < 4) {
        throw Error(sformat("\"{}\" is not a memory descriptor", text));
    }
    if (parts[1].find_first_not_of("apo0") == npos) {
        // The older form joins name and type with `_`, which the names of 8- and 4-bit floats also have.
        const std::string_view both = parts[0];
        const std::size_t joint = std::min({both.rfind('_'), both.find("_f8_"), both.find("_f4_")});
        parts[0] = both.substr(0, joint);
        parts.insert(parts.begin() + 1, both.substr(joint + 1));
    }
    parts.resize(std::max<std::size_t>(parts.size(), 6));
    // The flags end it, in hex. A wrapped line may have lost the space between them and the next descriptor.
    const auto flags = std::ranges::find_if(parts | std::views::drop(5),
                                            [](std::string_view part) { return part.starts_with('f'); });
    if (flags != parts.end() &&
        flags->substr(0, flags->find("_mask")).find_first_not_of("0123456789abcdef") != npos) {
        throw Error(sformat("\"{}\" runs two memory descriptors together", text));
    }

    if (parts[1] == "undef" || parts[0] == "ws") {
        return std::nullopt;
    }
    require_expressible(parts[3] != "sparse", "a tensor is sparse");
    require_expressible(parts[4] != "*", "its shapes are given only at run time");
    descriptor.name = parts[0];
    descriptor.type = onednn_type(parts[1]);
    descriptor.is_u4 = parts[1] == "u4";
    descriptor.tag = parts[3] == "blocked" ? parts[4] : parts[3];
    // With flags, it also holds sums that only the primitive can ask for.
    descriptor.is_opaque = parts[3] != "blocked" || (flags != parts.end() && !flags->starts_with("f0"));
    descriptor.is_any = descriptor.is_opaque || parts[2].find('a') != npos;
    if (!parts[5].empty() && parts[5].find_first_not_of("0123456789x") == npos) {
        descriptor.strides = log_dims(parts[5]);
    }
    return descriptor;
}

void add_post_ops(std::string_view list, char separator, std::vector<PostOp>& post_ops) {
    for (const std::string_view entry : split(list, separator)) {
        if (!entry.empty()) {
            const std::vector<std::string_view> parts = split(entry, ':');
            post_ops.push_back({parts.front(), {parts.begin() + 1, parts.end()}});
        }
    }
}

// "src0:0:f32:host_scalar+wei:3:f16:32x1+dst:0". oneDNN 2 logs a value in place of the type.
void add_quantisations(std::string_view list, DataType usual_type, Quantisations& all) {
    for (const std::string_view entry : split(list, '+')) {
        const std::vector<std::string_view> parts = split(entry, ':');
        if (parts.size() < 2) {
            throw Error(sformat("\"{}\" lacks its mask", entry));
        }
        Quantisation& given =
            all[parts[0] == "src0" ? "src" : parts[0]] = {log_integer(parts[1]), usual_type};
        if (parts.size() > 2 && parts[2] != "*" && !parse_number(parts[2])) {
            given.type = onednn_type(parts[2]);
            given.is_u4 = parts[2] == "u4";
        }
        for (const std::string_view more : parts | std::views::drop(3)) {
            if (more == "host_scalar") {
                given.is_host_scalar = true;
            } else {
                require_expressible(!more.starts_with("dynamic"), "it computes scales of its own");
                given.groups = log_dims(more);
            }
        }
    }
}

bool is_engine(std::string_view field) {
    return field.starts_with("cpu") || field.starts_with("gpu");
}

// Such a line has one more field before the engine, and its reason in place of a time.
bool reports_failure(std::string_view step) {
    return step == "error" || step == "create:dispatch";
}

bool is_step(std::string_view field) {
    return field.starts_with("exec") || field.starts_with("create") || field == "error";
}

}  // namespace

// After the marker come a format version, a timestamp and a component, each only in some logs. Then the
// step, the engine, the record and its time.
std::optional<LogRecord> find_onednn_record(std::string_view line) {
    const std::size_t marker =
        std::min({line.find("onednn_verbose,"), line.find("dnnl_verbose,"), line.find("mkldnn_verbose,")});
    if (marker == npos) {
        return std::nullopt;
    }
    const std::vector<std::string_view> all = split(line.substr(marker), ',');
    const auto limit = all.begin() + std::min<std::ptrdiff_t>(std::ssize(all), 5);
    auto step = std::find_if(all.begin(), limit, is_step);
    if (step == limit || all.end() - step < 3 || step->starts_with("create_nested") ||
        step->ends_with(":check") || step->ends_with(":debug")) {
        return std::nullopt;
    }
    const std::string_view component = *(step - 1);
    if (component == "graph" || component == "ukernel") {
        return LogRecord{component, component, true};
    }
    if (reports_failure(*step)) {
        ++step;
        if (all.end() - step < 3 || !is_engine(step[1])) {
            return std::nullopt;
        }
    }
    if (!is_engine(step[1])) {
        return LogRecord{step[1], "mkldnn", true};
    }
    const std::span fields(step + 2, all.end());
    const std::string_view last = fields[std::min(fields.size(), record_fields) - 1];
    const std::size_t size = last.data() + last.size() - fields[0].data();
    return LogRecord{fields[0], {std::to_address(fields[0].begin()), size}, fields.size() > record_fields};
}

bool continues_onednn_record(std::string_view line, std::string_view next) {
    const std::optional<LogRecord> record = find_onednn_record(line);
    if (!record || record->is_surely_whole || next.find("_verbose,") != npos) {
        return false;
    }
    if (split(record->text, ',').size() < record_fields) {
        return true;
    }
    // Only the rest of its shapes, and its time, can follow.
    const std::vector<std::string_view> rest = split(trim(next), ',');
    return rest[0].find_first_not_of("0123456789:_xbcdghikmopsw") == npos &&
           next.find_first_of("0123456789") != npos;
}

DataType onednn_type(std::string_view word) {
    using enum DataType;
    static const std::map<std::string_view, DataType> types{
        {"f64", Double},      {"f32", Float},       {"f16", Half},  {"bf16", BFloat16},
        {"f8_e4m3", Fp8E4M3}, {"f8_e5m2", Fp8E5M2}, {"s32", Int32}, {"s8", Int8},
        {"u8", UInt8},        {"s4", Int4},         {"u4", Int4},   {"f4_e2m1", Fp4E2M1},
        {"e8m0", Fp8E8M0}};
    const auto known = types.find(word);
    require_expressible(known != types.end(), sformat("its data type {} is not imported", word));
    return known->second;
}

std::optional<Dims> Descriptor::strides_for(const Dims& dims) const {
    const std::string_view axes = letters.substr(0, tag.size());
    if (tag.empty() || !std::ranges::is_permutation(tag, axes)) {
        return std::nullopt;
    }
    if (tag.size() != dims.size() || (!strides.empty() && strides.size() != dims.size())) {
        throw Error(sformat("the layout {} of {} does not fit {}", tag, name, describe(dims)));
    }
    return strides.empty() ? strides_in_order(dims, axes, tag) : strides;
}

PrimitiveLine::PrimitiveLine(std::string_view record) {
    const std::vector<std::string_view> fields = split(record, ',');
    if (fields.size() != record_fields) {
        throw Error(sformat("it has {} after the engine, not {} and a time", counted(fields.size(), "field"),
                            record_fields));
    }
    kind = fields[0];
    propagation = fields[2];
    auxiliary = fields[5];
    problem = fields[6];
    for (const std::string_view word : words_of(fields[3])) {
        if (const auto descriptor = parse_descriptor(word)) {
            descriptors.push_back(*descriptor);
        }
    }
    read_attributes(fields[4]);
}

void PrimitiveLine::read_attributes(std::string_view text) {
    for (std::string_view word : words_of(text)) {
        // Up to 2.2, attributes end in `;`, and post-ops are "post_ops:'sum;eltwise_relu;';".
        const std::vector<std::string_view> quoted = split(word, '\'');
        for (std::size_t i = 0; i < quoted.size(); ++i) {
            if (i % 2 == 1) {
                add_post_ops(quoted[i], ';', post_ops);
                continue;
            }
            for (const std::string_view attribute : split(quoted[i], ';')) {
                read_attribute(attribute == "post_ops:" ? "" : attribute);
            }
        }
    }
}

void PrimitiveLine::read_attribute(std::string_view attribute) {
    std::string_view name = attribute.substr(0, attribute.find(':'));
    const std::string_view value = attribute.substr(std::min(name.size() + 1, attribute.size()));
    const std::string_view first = value.substr(0, value.find(':'));
    name.remove_prefix(name.starts_with("attr-") ? 5 : 0);
    if (name == "post-ops") {
        add_post_ops(value, '+', post_ops);
    } else if (name == "scales") {
        add_quantisations(value, DataType::Float, scales);
    } else if (name == "zero-points") {
        add_quantisations(value, DataType::Int32, zero_points);
    } else if (name == "oscale") {
        scales["output"] = {log_integer(first), DataType::Float};
    } else if (name == "fpmath") {
        const auto mode = std::ranges::find(native::math_modes.words, first);
        require_expressible(mode != native::math_modes.words.end(),
                            sformat("graphs cannot say its fpmath mode {}", first));
        math_mode = static_cast<native::MathMode>(mode - native::math_modes.words.begin());
        math_mode_takes_integers = value.ends_with(":true");
    } else {
        // These say how to compute, not what.
        require_expressible(name.empty() || name.starts_with("scratchpad") || name == "deterministic" ||
                                (name == "acc-mode" && value == "strict"),
                            sformat("graphs cannot say its attribute {}", name));
    }
}

const Descriptor* PrimitiveLine::find(std::initializer_list<std::string_view> names, int nth) const {
    for (const Descriptor& descriptor : descriptors) {
        if (std::ranges::find(names, descriptor.name) != names.end() && nth-- == 0) {
            return &descriptor;
        }
    }
    return nullptr;
}

const Descriptor& PrimitiveLine::get(std::initializer_list<std::string_view> names, int nth) const {
    const Descriptor* found = find(names, nth);
    if (found == nullptr) {
        throw Error(sformat("it lacks a memory descriptor for {}", *names.begin()));
    }
    return *found;
}

std::optional<std::string_view> PrimitiveLine::find_setting(std::string_view key) const {
    for (const std::string_view word : words_of(auxiliary)) {
        if (word.starts_with(key) && word.substr(key.size(), 1) == ":") {
            return word.substr(key.size() + 1);
        }
    }
    return std::nullopt;
}

std::string_view PrimitiveLine::setting(std::string_view key) const {
    if (const std::optional<std::string_view> found = find_setting(key)) {
        return *found;
    }
    throw Error(sformat("it does not give its {}", key));
}

std::vector<Dims> PrimitiveLine::shapes(std::size_t least) const {
    std::vector<Dims> shapes;
    // Some releases put a space before the result's.
    for (const std::string_view word : words_of(problem)) {
        for (const std::string_view text : split(word, ':')) {
            require_expressible(text.find('*') == npos, "its shapes are given only at run time");
            shapes.push_back(log_dims(text));
        }
    }
    if (shapes.size() < least) {
        throw Error(sformat("\"{}\" should give {}", problem, counted(least, "shape")));
    }
    return shapes;
}

std::optional<std::int64_t> PrimitiveLine::find_size(std::string_view key) const {
    std::optional<std::int64_t> found;
    for (std::string_view rest : split(problem, '_')) {
        while (!rest.empty()) {
            const std::size_t digits = std::min(rest.find_first_not_of(letters), rest.size());
            const std::size_t end = std::min(rest.find_first_of(letters, digits), rest.size());
            const std::int64_t number = log_integer(rest.substr(digits, end - digits));
            found = rest.substr(0, digits) == key ? number : found;
            rest.remove_prefix(end);
        }
    }
    return found;
}

std::int64_t PrimitiveLine::size(std::string_view key, std::optional<std::int64_t> fallback) const {
    const auto found = find_size(key);
    if (!found && !fallback) {
        throw Error(sformat("\"{}\" does not give {}", problem, key));
    }
    return found ? *found : *fallback;
}

Dims PrimitiveLine::spatial(char prefix) const {
    Dims sizes;
    for (const char axis : {'d', 'h', 'w'}) {
        if (const auto found = find_size(std::string{prefix, axis})) {
            sizes.push_back(*found);
        }
    }
    return sizes;
}

}  // namespace claimgate::importing
