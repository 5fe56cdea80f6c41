#include "stand_in.hpp"

// The backend has not heard of this engine's name.
claimgate::stand_in::PluginIdentity claimgate::stand_in::plugin_identity() {
    return {"acme", {"acme:FastEngine"}};
}
