"""The packages and FetchContent, used away from the checkout. Run by scripts/test-packages."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from harness import BUILD, CONDA, ROOT, Tree, python_engine

AVX2 = {**os.environ, "ONEDNN_MAX_CPU_ISA": "AVX2"}


def succeed(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


@pytest.fixture(scope="module", params=["deb", "tar.gz"])
def prefix(request, tmp_path_factory):
    [package] = (BUILD / "packages").glob(f"*.{request.param}")
    folder = tmp_path_factory.mktemp("moved") / "à côté"
    folder.mkdir()
    if request.param == "deb":
        succeed("dpkg-deb", "--extract", package, folder)
    else:
        succeed("tar", "-xf", package, "-C", folder)
    [top] = folder.iterdir()
    return top


def test_contents(prefix):
    for name in [
        *(f"lib/claimgate/{plugin}.so" for plugin in ("example", "onednn", "onnxruntime", "hipdnn")),
        "include/claimgate/engine.h",
        "share/man/man1/claimgate.1",
        "share/bash-completion/completions/claimgate",
        "share/doc/claimgate/docs/support-claims-failures.md",
    ]:
        assert (prefix / name).is_file(), name
    assert list(prefix.glob("*/cmake/claimgate/claimgate*onfig.cmake"))


def test_the_links_of_the_installed_manual_lead_somewhere(prefix):
    links = [
        page.parent / link
        for page in (prefix / "share").rglob("*.md")
        for link in re.findall(r"\]\((?!https://|#)([^)#]+)", page.read_text())
    ]
    assert len(links) > 150 and [str(link) for link in links if not link.exists()] == []


def is_binary(file):
    return file.is_file() and file.read_bytes().startswith(b"\x7fELF")


def test_no_binary_looks_for_libraries_where_it_was_built(prefix):
    for binary in [prefix / "bin/claimgate", *(f for f in prefix.glob("lib/claimgate/**/*") if is_binary(f))]:
        assert "PATH)" not in succeed("readelf", "--dynamic", binary), binary
        assert str(ROOT).encode() not in binary.read_bytes(), binary
        assert str(CONDA).encode() not in binary.read_bytes(), binary


def test_nothing_under_the_lgpl_is_linked_in():
    assert not re.search(r"lib(nettle|acl)\.a", (ROOT / "build/package/build.ninja").read_text())


def test_no_binary_needs_more_than_glibc_2_28(prefix):
    for binary in filter(is_binary, prefix.glob("[bl]i[nb]/**/*")):
        needs = succeed("readelf", "--dynamic", "--version-info", binary)
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 28, binary
        assert set(re.findall(r"NEEDED.*\[(\w+)", needs)) <= {
            "ld",
            "libc",
            "libdl",
            "libm",
            "libpthread",
            "librt",
        }


def test_the_gate_runs_on_the_shipped_suite_with_the_shipped_plugins(prefix, tmp_path):
    program = prefix / "bin/claimgate"
    assert str(BUILD) not in succeed(program, "engines", cwd=tmp_path)
    engines = ["--require-engine", "ONEDNN_ENGINE", "--require-engine", "EXAMPLE_ENGINE"]
    assert "PASSED" in succeed(
        program, "run", prefix / "share/claimgate/suite", *engines, cwd=tmp_path, env=AVX2
    )


def test_another_onednn_turns_the_gate_red(prefix):
    gate = [
        prefix / "bin/claimgate",
        "run",
        prefix / "share/claimgate/examples/regression",
        "--plugin",
        "onednn",
    ]
    succeed(*gate, "--require-claims", env=AVX2)
    newer = ["--engine-library", CONDA / "onednn/lib/libdnnl.so.3"]
    done = subprocess.run([*gate, *newer], capture_output=True, text=True, env=AVX2)
    assert done.returncode == 1 and "FAIL claim-broken" in done.stdout


def test_the_wheel_goes_from_a_model_to_a_verdict_in_a_new_environment(tmp_path):
    [wheel] = (BUILD / "packages").glob("*-py3-none-manylinux_2_28_*.whl")
    environment = tmp_path / "à côté"
    succeed(sys.executable, "-m", "venv", environment)
    succeed(environment / "bin/pip", "install", "--no-compile", f"{wheel}[onnxruntime]")
    succeed(environment / "bin/python", "-c", "import claimgate; claimgate.Engine('FOR_AN_EDITOR')")
    program, bare = environment / "bin/claimgate", {"env": {"PATH": "/usr/bin:/bin"}}
    succeed(
        program, "import", ROOT / "examples/import/transformer.onnx", "--dim=batch=1", "--into=graphs", **bare
    )
    printed = succeed(program, "run", "graphs", "--plugin=onnxruntime", "--passes=exact", **bare)
    assert str(environment) in printed and re.search(r"PASSED.* [1-9]\d+ verified", printed)

    Tree(tmp_path / "tree").single("quick/Add")
    source = f"import sys\nassert sys.prefix == {str(environment)!r}\nengine.op('add')(lambda a, b: a + b)"
    assert "1 verified" in succeed(program, "run", "tree", *python_engine(source)[:2], **bare)


def test_the_script_for_gpus_writes_an_archive_with_the_cpu_in_their_place(tmp_path):
    [wheel] = (BUILD / "packages").glob("*.whl")
    variables = {"PYTHON": str(CONDA / "pytorch/bin/python"), "ATEN_CPU_CAPABILITY": "avx2"}
    variables |= {"TRITON_INTERPRET": "1", "CLAIMGATE_OPENCL_PLATFORM": "portable"}
    succeed(ROOT / "scripts/test-gpu", wheel, env=AVX2 | variables)
    [archive] = tmp_path.glob("claimgate-evidence-*.tar.gz")
    report = succeed(BUILD / "bin/claimgate", "evidence", "inspect", archive)
    assert "TORCH_CPU_OPTIMIZED" in report and "TRITON_MATMUL" in report
    logs = succeed("tar", "-xOf", archive)
    assert len(re.findall(r"^[1-9]\d* results? judged by the GPU reference", logs, re.M)) == 3


def test_pip_builds_it_from_a_git_repository(tmp_path):
    succeed(sys.executable, "-m", "venv", "environment")
    # Laid out and compiled like the release build, so that ccache has nearly every object.
    alike = ["-Cbuild-dir=build/release", "-Ccmake.define.CLAIMGATE_WERROR=ON"]
    variables = {
        **os.environ,
        "CC": "cc",
        "CXX": "c++",
        "TMPDIR": str(tmp_path),
        "CCACHE_BASEDIR": str(tmp_path),
    }
    pip = [sys.executable, "-m", "pip", "--python", "environment/bin/python"]
    succeed(*pip, "install", "--no-deps", *alike, f"git+{ROOT.as_uri()}", env=variables)
    assert "EXAMPLE_ENGINE" in succeed("environment/bin/claimgate", "engines")


PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(mine C)
include(FetchContent)
FetchContent_Declare(claimgate GIT_REPOSITORY {url} GIT_TAG {commit})
FetchContent_MakeAvailable(claimgate)

enable_testing()
add_library(my_engine MODULE example.c)
target_link_libraries(my_engine PRIVATE claimgate::engine)
add_external_integration_test_target(
    TARGET_NAME gate PLUGIN_TARGET my_engine ENGINE_NAME EXAMPLE_ENGINE
    BUNDLE_DIR ${{PROJECT_SOURCE_DIR}}/tree)
"""


def test_a_project_takes_claimgate_by_fetchcontent(tmp_path):
    commit = succeed("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(url=ROOT.as_uri(), commit=commit))
    shutil.copy(ROOT / "engines/example/example.c", tmp_path)
    Tree(tmp_path / "tree").single("quick/Add", claims={"EXAMPLE_ENGINE": {"cpu": ["linux"]}})
    options = {"cwd": tmp_path, "env": {**os.environ, "CCACHE_BASEDIR": str(tmp_path)}}
    quickly = ["-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0"]
    succeed("cmake", "-G", "Ninja", "-B", "build", *quickly, **options)
    succeed("cmake", "--build", "build", "--target", "gate", **options)
    assert "PASSED: 1 of 1 claim held" in succeed("ctest", "--test-dir", "build", "--verbose", **options)
