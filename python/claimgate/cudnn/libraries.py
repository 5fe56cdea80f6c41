"""Loads what cuDNN needs. Without its driver or its compiler, it would decline graphs that it supports."""

import ctypes
import importlib.util
import os
import sys
from pathlib import Path

from claimgate.engine import options
from claimgate.errors import Unavailable

STUB_LIBRARY = 34  # CUDA_ERROR_STUB_LIBRARY
DRIVER_ADVICE = (
    "With no GPU, install conda-forge's cuda-compat, and put its folder cuda-compat in LD_LIBRARY_PATH"
)


def driver_version() -> int:
    try:
        driver = ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
    except OSError as error:
        raise Unavailable(
            f"cuDNN cannot tell what it supports without libcuda ({error}). {DRIVER_ADVICE}"
        ) from None
    version = ctypes.c_int()
    if driver.cuDriverGetVersion(ctypes.byref(version)) == STUB_LIBRARY or driver.cuInit(0) == STUB_LIBRARY:
        raise Unavailable(
            f"libcuda is only the stub for linking, with which cuDNN builds nothing. {DRIVER_ADVICE}"
        )
    return version.value


def load_libraries() -> None:
    if importlib.util.find_spec("cudnn") is None:
        raise Unavailable(
            f"{sys.executable} has no cuDNN frontend. Install claimgate's wheel with its extra [cudnn]"
        )
    driver_version()
    if chosen := options.library:  # The frontend looks there first.
        os.environ["LD_LIBRARY_PATH"] = chosen if os.path.isdir(chosen) else os.path.dirname(chosen)
    # cuDNN opens these by name, which does not find them in NVIDIA's wheels.
    packages = importlib.util.find_spec("nvidia")
    for folder in (packages and packages.submodule_search_locations) or []:
        for stem in ("cudart", "nvrtc", "nvrtc-builtins", "cublasLt"):
            for file in Path(folder).glob(f"*/lib/lib{stem}.so.*"):
                ctypes.CDLL(str(file), ctypes.RTLD_GLOBAL)


def loaded_file() -> str:
    lines = Path("/proc/self/maps").read_text().splitlines()
    return next((line.split(None, 5)[-1] for line in lines if "/libcudnn.so" in line), "")
