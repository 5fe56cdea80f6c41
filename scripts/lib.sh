# shellcheck shell=bash
# Shared by the scripts in this folder. Sourcing it moves to the top of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

cache=${XDG_CACHE_HOME:-$HOME/.cache}/claimgate
export CLAIMGATE_CONDA_DIR=${CLAIMGATE_CONDA_DIR:-$cache/conda}

# The project's files that match the patterns, NUL-separated, committed or not.
tracked() {
    git ls-files -z --cached --others --exclude-standard -- "$@"
}

# The entries of scripts/packages/NAME.txt for each NAME, less comments.
packages_of() {
    local name
    for name; do
        sed -e 's/#.*//' "scripts/packages/$name.txt"
    done | tr -s ' ' '\n' | grep . | sort -u
}

is_installed() {
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

# Installs the Debian packages of the named lists. "a|b" is the first that apt offers.
install_packages() {
    local entry choice missing=() chosen=() as_root=()
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu. If a step below fails, install your system's versions of:"
        packages_of "$@" | xargs | fold -s
        return
    fi
    for entry in $(packages_of "$@"); do
        for choice in ${entry//|/ }; do
            is_installed "$choice" && continue 2
        done
        missing+=("$entry")
    done
    ((${#missing[@]})) || return 0

    ((EUID == 0)) || as_root=(sudo)
    echo "Installing missing packages with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    for entry in "${missing[@]}"; do
        for choice in ${entry//|/ }; do
            [[ $(apt-cache policy "$choice") == *"Candidate: "[0-9]* ]] && break
        done
        chosen+=("$choice")
    done
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${chosen[@]}"
}

# Creates the conda-forge environment $CLAIMGATE_CONDA_DIR/NAME from the further arguments, once.
install_conda_environment() {
    local prefix=$CLAIMGATE_CONDA_DIR/$1
    shift
    [[ -f $prefix/.specs && $(<"$prefix/.specs") == "$*" ]] && return
    if ! command -v micromamba >/dev/null; then
        echo "micromamba is needed to install $* from conda-forge, and is not on PATH." >&2
        return 1
    fi
    echo "Installing $* from conda-forge into $prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
    echo "$*" >"$prefix/.specs"
}

# Creates the virtual environment of the tests, once, and puts it first on PATH.
use_python_environment() {
    local prefix=$cache/venv wanted
    mapfile -t wanted < <(packages_of python)
    if [[ ! -f $prefix/.specs || $(<"$prefix/.specs") != "${wanted[*]}" ]]; then
        install_packages test
        echo "Installing ${wanted[*]} from PyPI into $prefix"
        python3 -m venv --clear "$prefix"
        "$prefix/bin/pip" install --quiet "${wanted[@]}"
        echo "${wanted[*]}" >"$prefix/.specs"
    fi
    export PATH=$prefix/bin:$PATH
}

# Configures and builds a preset. Further arguments go to `cmake --build`.
build() {
    cmake --preset "$1" --log-level=NOTICE
    cmake --build --preset "$@"
}

install_onednn3() { install_conda_environment onednn 'onednn=3.13'; }
install_onnxruntime() { install_conda_environment onnxruntime 'onnxruntime-cpp=1.24.*=*cpu*'; }
install_zig() { install_conda_environment zig 'zig=0.15'; }

# conda-forge builds Triton only with CUDA. Its makers' own wheel runs kernels on a CPU too, in its interpreter.
install_pytorch() {
    install_conda_environment pytorch 'pytorch-cpu=2.14' numpy
    "$CLAIMGATE_CONDA_DIR/pytorch/bin/python" -m pip install --quiet --root-user-action=ignore 'triton==3.9.*' \
        'pytest==8.*' 'pytest-xdist==3.*' 'safetensors==0.*'
}

# A real model for the tests of projects. They say so if they had to go without it.
install_minilm() {
    [[ -f $cache/models/onnx/model.onnx ]] ||
        HF_HUB_DISABLE_TELEMETRY=1 "$cache/venv/bin/hf" download --quiet Xenova/all-MiniLM-L6-v2 onnx/model.onnx --local-dir "$cache/models" ||
        echo "MiniLM could not be downloaded." >&2
}

# cuDNN from PyPI, in an environment of its own, and from conda-forge the part of NVIDIA's driver that needs no GPU.
install_cudnn() {
    local prefix=$cache/cudnn
    local wanted=(numpy ml_dtypes 'nvidia-cudnn-frontend==1.35.1' 'nvidia-cudnn-cu13==9.28.1.4' 'nvidia-cublas==13.11.*'
        'nvidia-cuda-nvrtc==13.5.*' 'nvidia-cuda-runtime==13.5.*')
    install_conda_environment cuda-compat cuda-compat=13.2
    [[ -f $prefix/.specs && $(<"$prefix/.specs") == "${wanted[*]}" ]] && return
    echo "Installing cuDNN from PyPI into $prefix"
    python3 -m venv --clear "$prefix"
    # The frontend also asks for a compiler of its own kernels, which the plugin does not use.
    "$prefix/bin/pip" install --quiet --no-deps "${wanted[@]}"
    echo "${wanted[*]}" >"$prefix/.specs"
}

# Runs the gate on suite/ with cuDNN, for the archs that it has claims for. Arguments are further flags.
run_suite_on_cudnn() {
    LD_LIBRARY_PATH=$CLAIMGATE_CONDA_DIR/cuda-compat/cuda-compat build/release/bin/claimgate run suite --plugin cudnn \
        --python "$cache/cudnn/bin/python" "${suite_targets[@]}" "$@"
}
suite_targets=(--target sm_80 --target sm_90 --target sm_100 --target sm_120)
