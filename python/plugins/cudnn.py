"""What `--plugin cudnn` runs."""

from claimgate.cudnn.libraries import load_libraries

load_libraries()

from claimgate.cudnn.engine import Cudnn  # noqa: E402

Cudnn()
