#pragma once

#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "host/messages.hpp"

// A worker reads frames (a length, then a message) from its standard input: an OpenRequest, then batches
// of Requests. It answers into a Mailbox in shared memory, and rings once a batch, with a byte on its
// standard output. So a batch costs one wake-up, answers outlive a crash, and the first request with no
// answer is the current one. It stops early after a fault, or when the mailbox is nearly full.
namespace claimgate::protocol {

inline constexpr std::size_t max_engines = 256;
inline constexpr std::size_t max_text = 1500;  // Of anything that a plugin says.

// Follows each request's share of the engine's printing. It never occurs in UTF-8.
inline constexpr char end_of_output = '\xF8';

using Length = std::uint32_t;

std::string frame(const OpenRequest& request);
std::string frame(std::span<const Request> batch);
std::string frame(const OpenAnswer& answer);
std::string frame(const Answer& answer);

// Each takes a message without its length, and throws an Error if it is malformed. A Request's graph
// points into the message.
void decode(std::string_view message, OpenRequest& request);
void decode(std::string_view message, std::vector<Request>& batch);
void decode(std::string_view message, OpenAnswer& answer);
void decode(std::string_view message, Answer& answer);

// The engine can scribble on this memory, so the parent trusts nothing in it.
class Mailbox {
public:
    static constexpr std::size_t size = 4 << 20;
    explicit Mailbox(std::span<std::byte> memory);

    void clear();
    std::size_t count() const { return *count_; }

    bool has_room() const;
    void post(std::string_view frame);

    // Copies of the messages posted so far. Throws an Error if they are malformed.
    std::vector<std::string> messages() const;

private:
    std::atomic<std::uint32_t>* count_;
    std::span<char> frames_;
    std::size_t used_ = 0;
};

}  // namespace claimgate::protocol
