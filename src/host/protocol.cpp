#include "host/protocol.hpp"

#include <algorithm>
#include <concepts>
#include <cstring>

#include "base/error.hpp"

namespace claimgate {

bool Answer::has_fault() const {
    return is_fault(status) || std::ranges::any_of(verdicts, is_fault, &Verdict::status);
}

namespace protocol {
namespace {

template <class Message, class Wanted>
concept Is = std::same_as<std::remove_const_t<Message>, Wanted>;

// The fields that cross, listed once for both directions.
void fields(auto& io, Is<OpenRequest> auto& m) {
    io(m.plugin_file, m.library_path, m.device_index, m.threads, m.only_engines, m.test_engine,
       m.engine_options, m.target);
}
void fields(auto& io, Is<EngineInfo> auto& m) {
    io(m.name, m.raw_arch, m.device, m.memory_bytes, m.exact_on_integers, m.takes, m.version, m.is_described,
       m.description);
}
void fields(auto& io, Is<PluginInfo> auto& m) {
    io(m.file, m.name, m.version, m.library_file, m.library_version, m.rocm_version, m.max_workers, m.engines,
       m.left_out, m.settings);
}
void fields(auto& io, Is<OpenAnswer> auto& m) {
    io(m.status, m.reason, m.plugin);
}
void fields(auto& io, Is<BufferPlace> auto& m) {
    io(m.uid, m.offset, m.size, m.is_view, m.owner, m.start_offset);
}
void fields(auto& io, Is<BufferTable> auto& m) {
    io(m.memory_name, m.memory_size, m.guard_size, m.places);
}
void fields(auto& io, Is<Request> auto& m) {
    io(m.kind, m.engine, m.graph, m.buffers, m.runs);
}
void fields(auto& io, Is<Verdict> auto& m) {
    io(m.engine, m.status, m.reason, m.implementation, m.exact_on_integers);
}
void fields(auto& io, Is<Answer> auto& m) {
    io(m.status, m.reason, m.verdicts, m.nanoseconds);
}

template <class T>
concept Scalar = std::integral<T> || std::is_enum_v<T>;

[[noreturn]] void malformed() {
    throw Error("the worker sent a malformed message");
}

// Both ends are one executable on one machine, so numbers cross as they lie in memory.
class Encoder {
public:
    std::string bytes;

    void operator()(const auto&... parts) { (put(parts), ...); }

private:
    template <class T>
    void put(const T& part) {
        if constexpr (Scalar<T>) {
            bytes.append(reinterpret_cast<const char*>(&part), sizeof part);
        } else if constexpr (std::convertible_to<T, std::string_view>) {
            put(static_cast<Length>(part.size()));
            bytes += part;
        } else if constexpr (std::ranges::range<T>) {
            put(static_cast<Length>(part.size()));
            for (const auto& item : part) {
                put(item);
            }
        } else {
            fields(*this, part);
        }
    }
};

class Decoder {
public:
    explicit Decoder(std::string_view bytes) : rest_(bytes) {}

    void operator()(auto&... parts) { (get(parts), ...); }
    bool at_end() const { return rest_.empty(); }

private:
    std::string_view take(std::size_t count) {
        if (count > rest_.size()) {
            malformed();
        }
        const std::string_view taken = rest_.substr(0, count);
        rest_.remove_prefix(count);
        return taken;
    }

    template <std::integral T>
    T number() {
        T value{};
        take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
        return value;
    }

    template <class Enum>
    Enum up_to(Enum last) {
        const auto value = number<std::uint32_t>();
        if (value > static_cast<std::uint32_t>(last)) {
            malformed();
        }
        return static_cast<Enum>(value);
    }

    void get(bool& part) { part = number<std::uint8_t>() != 0; }
    void get(Status& part) { part = up_to(Status::Error); }
    void get(Request::Kind& part) { part = up_to(Request::Kind::Release); }

    template <class T>
    void get(T& part) {
        if constexpr (std::integral<T>) {
            part = number<T>();
        } else if constexpr (std::convertible_to<T, std::string_view>) {
            part = take(number<Length>());
        } else if constexpr (std::ranges::range<T>) {
            // Grown item by item, so a wild count runs out of bytes before it runs out of memory.
            for (auto count = number<Length>(); count > 0; --count) {
                get(part.emplace_back());
            }
        } else {
            fields(*this, part);
        }
    }

    std::string_view rest_;
};

std::string framed(const auto& message) {
    Encoder encoder;
    encoder(Length{}, message);
    const auto length = static_cast<Length>(encoder.bytes.size() - sizeof(Length));
    std::memcpy(encoder.bytes.data(), &length, sizeof length);
    return std::move(encoder.bytes);
}

void decode_whole(std::string_view bytes, auto& message) {
    Decoder decoder(bytes);
    decoder(message);
    if (!decoder.at_end()) {
        malformed();
    }
}

}  // namespace

std::string frame(const OpenRequest& request) {
    return framed(request);
}
std::string frame(std::span<const Request> batch) {
    return framed(batch);
}
std::string frame(const OpenAnswer& answer) {
    return framed(answer);
}
std::string frame(const Answer& answer) {
    return framed(answer);
}

void decode(std::string_view message, OpenRequest& request) {
    decode_whole(message, request);
}
void decode(std::string_view message, std::vector<Request>& batch) {
    decode_whole(message, batch);
}
void decode(std::string_view message, OpenAnswer& answer) {
    decode_whole(message, answer);
}
void decode(std::string_view message, Answer& answer) {
    decode_whole(message, answer);
}

Mailbox::Mailbox(std::span<std::byte> memory)
    : count_(reinterpret_cast<std::atomic<std::uint32_t>*>(memory.data())),
      frames_(reinterpret_cast<char*>(memory.data()) + sizeof *count_, memory.size() - sizeof *count_) {}

void Mailbox::clear() {
    *count_ = 0;
    used_ = 0;
}

bool Mailbox::has_room() const {
    constexpr std::size_t largest_answer = (max_engines + 2) * (3 * max_text + 64);
    return frames_.size() - used_ >= largest_answer;
}

void Mailbox::post(std::string_view frame) {
    if (frame.size() > frames_.size() - used_) {
        throw Error("the answer is too large for the mailbox");
    }
    used_ += frame.copy(frames_.data() + used_, frame.size());
    ++*count_;
}

std::vector<std::string> Mailbox::messages() const {
    std::vector<std::string> copies;
    Decoder decoder({frames_.data(), frames_.size()});
    for (std::size_t left = count(); left > 0; --left) {
        decoder(copies.emplace_back());
    }
    return copies;
}

}  // namespace protocol
}  // namespace claimgate
