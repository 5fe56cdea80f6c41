#include "base/json_writer.hpp"
#include "report/matrix/matrix.hpp"

namespace claimgate {
namespace embedded {
extern const std::string_view matrix_page;
extern const std::string_view matrix_style;
extern const std::string_view matrix_script;
}  // namespace embedded

namespace matrix {
namespace {

void write_row(json::Writer& out, const RowKey& key, const Row& row) {
    out.begin_object()
        .field("family", row.family)
        .field("operation", key.operation)
        .field("layout", key.layout);
    out.field("type", key.data_type).field("scenario", key.scenario).key("parts").begin_array();
    for (const Part& part : row.parts) {
        out.begin_object().field("bundle", part.bundle).key("cases").begin_array();
        for (const Entry& entry : part.cases) {
            out.begin_array().value(entry.id).value(entry.shapes).value(entry.footprint);
            out.value(static_cast<int>(entry.level)).value(entry.failing);
            for (const auto& [allowance, footprint] : entry.allowed) {
                out.begin_array().value(allowance_names[allowance]).value(footprint).end_array();
            }
            out.end_array();
        }
        out.end_array().end_object();
    }
    out.end_array().end_object();
}

std::string to_json(const Matrix& matrix) {
    json::Writer out;
    out.begin_object()
        .field("levels", levels.words)
        .field("leftOut", matrix.left_out)
        .key("columns")
        .begin_array();
    for (const auto& [engine, target] : matrix.columns) {
        out.begin_object().field("engine", engine).field("target", target.describe());
        out.field("isDescribed", matrix.described_archs.contains(target.arch)).end_object();
    }
    out.end_array().field("footprints", matrix.footprints).key("rows").begin_array();
    for (const auto& [key, row] : matrix.rows) {
        write_row(out, key, row);
    }
    out.end_array().key("models").begin_array();
    for (const auto& [name, index] : matrix.models) {
        out.begin_object().field("name", name).key("uses").begin_array();
        for (const auto& [key, use] : index.cases) {
            out.begin_array().value(key).value(use.describe()).end_array();
        }
        out.end_array().end_object();
    }
    return out.end_array().end_object().text();
}

}  // namespace

std::string to_html(const Matrix& matrix) {
    std::string_view page = embedded::matrix_page;
    std::string out;
    const auto copy_up_to = [&](std::string_view slot) {
        out += page.substr(0, page.find(slot));
        page.remove_prefix(page.find(slot) + slot.size());
    };
    copy_up_to("@STYLE@");
    out += embedded::matrix_style;
    copy_up_to("@DATA@");
    // Inside a script element, only `<` could end the element or open a comment.
    for (const char letter : to_json(matrix)) {
        out += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
    }
    copy_up_to("@SCRIPT@");
    out.append(embedded::matrix_script).append(page);
    std::erase(out, '\r');  // From a checkout on Windows; the page is the same on every platform.
    return out;
}

}  // namespace matrix
}  // namespace claimgate
