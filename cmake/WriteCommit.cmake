# Run at every build, with SOURCE and OUTPUT set. OUTPUT is touched only when the commit has changed.

# `git archive` fills this in.
set(commit "$Format:%h$")
if(NOT commit MATCHES "^[0-9a-f]+$")
    set(commit "")
    if(EXISTS ${SOURCE}/.git)
        execute_process(COMMAND git -C ${SOURCE} describe --always --dirty --abbrev=12 --exclude=*
                        OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    endif()
endif()
if(commit STREQUAL "")
    set(commit unknown)
endif()

file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
#include "cli/commit.hpp"
std::string_view claimgate::cli::commit() { return "@commit@"; }
]])
