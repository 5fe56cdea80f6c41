"""The stand-in for ROCm in tests/engines/rocm."""

from harness import BUILD

ROCM = BUILD / "tests" / "rocm"
BACKEND = ROCM / "lib" / "libhipdnn_backend.so"
MIOPEN = ROCM / "lib" / "hipdnn_plugins" / "engines" / "libmiopen_plugin.so"
ACME = MIOPEN.with_name("libacme_plugin.so")


class StandIn:
    def __init__(self, log):
        self.log = log

    def playing(self, *parts, **more):
        """The environment of a run."""
        return {"STAND_IN_LOG": self.log, "STAND_IN_PLAYS": ",".join(parts), "ROCM_PATH": ROCM, **more}

    def lines(self):
        return self.log.read_text().splitlines() if self.log.exists() else []

    def complaints(self):
        return [line for line in self.lines() if line.startswith(("misuse", "leak"))]

    def executed(self):
        return {line.split()[1] for line in self.lines() if line.startswith("executed")}
