#include "import/onnx/python.hpp"

#include <cstring>

#include "host/plugin_files.hpp"

namespace claimgate::importing {

void OnnxPython::start() {
    try {
        process_ = std::make_unique<Child>(python_command(interpreter_, "claimgate_onnx.py"));
    } catch (const std::system_error& failure) {
        throw OnnxIsMissing(sformat(
            "reading ONNX takes Python and its onnx package: {}. Install Python, run `pip install onnx`, "
            "or name an interpreter with --python PATH",
            failure.what()));
    }
}

void OnnxPython::receive() {
    constexpr os::Milliseconds patience{1000};
    constexpr std::size_t kept_complaint = 2000;
    if (process_->receive(patience) || process_->output().is_open()) {
        return;
    }
    const std::unique_ptr<Child> ended = std::move(process_);
    const std::optional<os::Exit> exit = ended->wait_for(patience);
    ended->receive({});
    const std::string_view complaint = trim(ended->complaints).substr(0, kept_complaint);
    throw Error(sformat("the ONNX reader {}{}{}", (exit ? *exit : ended->kill()).describe(),
                        complaint.empty() ? "; the model is probably malformed" : ": ", complaint));
}

// Each way, a line of JSON gives the sizes of the attachments that follow it.
OnnxPython::Reply OnnxPython::ask(json::Writer& request,
                                  std::span<const std::span<const std::byte>> attachments) {
    if (!process_) {
        start();
    }
    request.key("sizes").begin_array();
    for (const std::span<const std::byte> bytes : attachments) {
        request.value(bytes.size());
    }
    process_->input().write(request.end_array().end_object().line());
    for (const std::span<const std::byte> bytes : attachments) {
        process_->input().write({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    }

    std::string& printed = process_->printed;
    std::size_t searched = 0;
    while (printed.find('\n', searched) == std::string::npos) {
        searched = printed.size();
        receive();
    }
    const std::size_t end = printed.find('\n', searched) + 1;
    Reply reply{json::Document(printed.substr(0, end), "the ONNX reader's reply")};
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
    process_->complaints.clear();
    if (const std::string advice = reply.document.root().text("missing"); !advice.empty()) {
        throw OnnxIsMissing(advice);
    }
    if (const std::string error = reply.document.root().text("error"); !error.empty()) {
        throw Error(error);
    }
    return reply;
}

}  // namespace claimgate::importing
