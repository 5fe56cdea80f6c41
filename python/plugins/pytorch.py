"""What `--plugin pytorch` runs."""

from claimgate.pytorch import require_torch

require_torch()

from claimgate.pytorch.engines import make_engines  # noqa: E402

make_engines()
