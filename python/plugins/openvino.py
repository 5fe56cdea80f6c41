"""What `--plugin openvino` runs."""

import importlib.util
import sys

from claimgate import Unavailable

if importlib.util.find_spec("openvino") is None:
    raise Unavailable(f"{sys.executable} has no OpenVINO. Run `{sys.executable} -m pip install openvino`")

# OpenVINO imports its model converter if it can, and that sends a usage report over the network.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

from claimgate.openvino.engines import make_engines  # noqa: E402

make_engines()
