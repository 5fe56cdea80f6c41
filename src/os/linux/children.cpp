#include "os/posix/children.hpp"

#include <filesystem>
#include <fstream>
#include <sstream>

namespace claimgate::os {

std::vector<pid_t> children_of(pid_t parent) {
    std::vector<pid_t> children;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
        // "ID (NAME) STATE PARENT ...", where the name may hold anything.
        std::string line;
        std::getline(std::ifstream(entry.path() / "stat"), line);
        pid_t id = 0;
        pid_t its_parent = 0;
        char state = 0;
        std::istringstream(line) >> id;
        std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> its_parent;
        if (id > 0 && its_parent == parent) {
            children.push_back(id);
        }
    }
    return children;
}

}  // namespace claimgate::os
