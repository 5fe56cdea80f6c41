// MinGW's std::filesystem::path gives its string() in UTF-8, but reads a narrow string as Latin-1. The
// linker puts this in the place of the conversion that it uses for that; see CMakeLists.txt.
#include <locale>

#include "os/windows/win32.hpp"

namespace claimgate::os {

// The parameters are those of std::codecvt<wchar_t, char, std::mbstate_t>::do_in, after `this`.
std::codecvt_base::result read_utf8(const void*, std::mbstate_t&, const char*, const char*, const char*&,
                                    wchar_t*, wchar_t*, wchar_t*&) asm("__wrap_" CLAIMGATE_DO_IN);

std::codecvt_base::result read_utf8(const void* /*facet*/, std::mbstate_t& /*state*/, const char* from,
                                    const char* from_end, const char*& from_next, wchar_t* to,
                                    wchar_t* to_end, wchar_t*& to_next) {
    const std::wstring text = widen({from, from_end});
    const bool fits = std::ssize(text) <= to_end - to;
    from_next = fits ? from_end : from;
    to_next = fits ? std::ranges::copy(text, to).out : to;
    return fits ? std::codecvt_base::ok : std::codecvt_base::partial;
}

}  // namespace claimgate::os
