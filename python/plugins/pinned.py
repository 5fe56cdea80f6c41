"""What `--plugin pinned` runs."""

from claimgate.pytorch import require_torch

require_torch()

from claimgate.checking.pinned import make_engines  # noqa: E402

make_engines()
