#pragma once

#include <string>
#include <string_view>
#include <vector>

// A user's text stays text through these, in a table's cell or anywhere else within a line.
namespace claimgate::markdown {

std::string text(std::string_view words);
// Sets text in fixed width, where GitHub makes no link of `#12` or `@name`.
std::string code(std::string_view words);

// One line of a table, of cells that are Markdown already.
std::string row(const std::vector<std::string>& cells);
// The first two lines of a table.
std::string header(const std::vector<std::string>& cells);

}  // namespace claimgate::markdown
