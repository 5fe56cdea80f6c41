#include "import/python_helper.hpp"

#include <array>

#include "host/plugin_files.hpp"

namespace claimgate::importing {

void PythonHelper::start() {
    try {
        process_ = std::make_unique<Child>(python_command(interpreter_, "claimgate_helper.py"));
    } catch (const std::system_error& failure) {
        throw PackageIsMissing(
            sformat("ONNX models and PyTorch programs take Python: {}. Install it, run `pip install onnx` or "
                    "`pip install torch`, or name an interpreter with --python PATH",
                    failure.what()));
    }
}

void PythonHelper::receive() {
    constexpr os::Milliseconds patience{1000};
    constexpr std::size_t kept_complaint = 2000;
    if (parent_) {
        os::wait_for_any({&parent_->from_parent}, patience);
        std::array<char, 1 << 16> block;
        const std::optional<std::size_t> size = parent_->from_parent.read_available(block);
        if (!size) {
            throw Interrupted();
        }
        from_parent_.append(block.data(), *size);
        return;
    }
    if (process_->receive(patience) || process_->output().is_open()) {
        return;
    }
    const std::unique_ptr<Child> ended = std::move(process_);
    const std::optional<os::Exit> exit = ended->wait_for(patience);
    ended->receive({});
    const std::string_view complaint = trim(ended->complaints).substr(0, kept_complaint);
    throw Error(sformat("the Python helper {}{}{}", (exit ? *exit : ended->kill()).describe(),
                        complaint.empty() ? "; the model is probably malformed" : ": ", complaint));
}

// Each way, a line of JSON gives the sizes of the attachments that follow it.
PythonHelper::Reply PythonHelper::ask(json::Writer& request,
                                      std::span<const std::span<const std::byte>> attachments) {
    if (!process_ && !parent_) {
        start();
    }
    os::Stream& requests = parent_ ? parent_->to_parent : process_->input();
    request.key("sizes").begin_array();
    for (const std::span<const std::byte> bytes : attachments) {
        request.value(bytes.size());
    }
    requests.write(request.end_array().end_object().line());
    for (const std::span<const std::byte> bytes : attachments) {
        requests.write({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    }

    std::string& printed = parent_ ? from_parent_ : process_->printed;
    std::size_t searched = 0;
    while (printed.find('\n', searched) == std::string::npos) {
        searched = printed.size();
        receive();
    }
    const std::size_t end = printed.find('\n', searched) + 1;
    Reply reply{json::Document(printed.substr(0, end), "the Python helper's reply")};
    printed.erase(0, end);
    for (const std::int64_t size : reply.document.root()["sizes"].integers()) {
        for (std::span<std::byte> rest = reply.attachments.emplace_back(size); !rest.empty();) {
            if (printed.empty()) {
                receive();
            }
            const std::size_t count = printed.copy(reinterpret_cast<char*>(rest.data()), rest.size());
            printed.erase(0, count);
            rest = rest.subspan(count);
        }
    }
    if (process_) {
        process_->complaints.clear();
    }
    if (const std::string advice = reply.document.root().text("missing"); !advice.empty()) {
        throw PackageIsMissing(advice);
    }
    if (const std::string error = reply.document.root().text("error"); !error.empty()) {
        throw Error(error);
    }
    return reply;
}

}  // namespace claimgate::importing
