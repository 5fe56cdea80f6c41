#include "stand_in.hpp"

claimgate::stand_in::PluginIdentity claimgate::stand_in::plugin_identity() {
    return {"miopen", {"MIOPEN_ENGINE", "MIOPEN_ENGINE_DETERMINISTIC"}};
}
