"""--version, the man page, the completion script, and the links and examples of the manual."""

import json
import re
import struct
import subprocess
from functools import cache

import pytest
from harness import ROOT, claimgate


def test_the_version_names_the_commit():
    commit = re.fullmatch(r"claimgate \d+\.\d+\.\d+ \(commit (\w+)(-dirty)?\)\n", claimgate("--version").out)[
        1
    ]
    if (ROOT / ".git").exists():
        subprocess.run(["git", "-C", ROOT, "cat-file", "-e", f"{commit}^{{commit}}"], check=True)


def test_the_man_page_has_every_flag_of_the_help():
    page = claimgate("manual", code=0).out.replace("\\-", "-")
    flags = set(re.findall(r"--[a-z][\w-]+", claimgate("run", "--help", code=0).out)) - {"--help"}
    assert len(flags) > 25 and all(flag in page for flag in flags)


@pytest.mark.parametrize(
    "typed, offered",
    [
        ("me", "merge"),
        ("run suite --write", "--write-support-claims"),
        ("--plugin x --write", "--write-support-claims"),
        ("run --max-level ", "applicability buildable executable full"),
        ("run --verification-mode g", "golden gpu"),
        ("run su", ""),
    ],
)
def test_completion(typed, offered):
    script = claimgate("completion", code=0).out
    script += 'COMP_WORDS=(claimgate "$@"); COMP_CWORD=$#; _claimgate; echo "${COMPREPLY[*]}"'
    done = subprocess.run(["bash", "-c", script, "-", *typed.split(" ")], capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == (offered, "")


@cache
def anchors_in(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    headings = re.findall(r"^#+ (.*)", text, re.M)
    named = re.findall(r'<a (?:id|name)="(.*?)"', text)
    return {*named, *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}


def is_there(folder, link):
    path, _, anchor = link.partition("#")
    return (folder / path).exists() and (not anchor or anchor in anchors_in(folder / path))


def test_every_link_leads_somewhere():
    folders = ["docs", "bench", "examples", "suite"]
    pages = [*ROOT.glob("*.md"), *(page for folder in folders for page in (ROOT / folder).rglob("*.md"))]
    links = [
        (page, page.name + link if link.startswith("#") else link)
        for page in pages
        for link in re.findall(r"\]\((?!https://)([^)]+)\)", page.read_text())
    ]
    assert len(links) > 200
    assert [(str(page), link) for page, link in links if not is_there(page.parent, link)] == []


def test_every_page_that_the_code_names_is_there():
    folders = ["src", "engines", "python", "cmake", "include"]
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.is_file()]
    named = {
        link for file in files for link in re.findall(rb"docs/[a-z-]+\.md(?:#[a-z-]+)?", file.read_bytes())
    }
    assert named and [link for link in named if not is_there(ROOT, link.decode())] == []


def test_the_manuals_fused_graph_runs(tree):
    text = (ROOT / "docs/graphs.md").read_text()
    graph = json.loads(re.search(r"```json\n(.*?)```", text, re.S)[1])
    graph["nodes"].append(json.loads(re.search(r'    ({"type": "PointwiseAttributes".*?}})', text, re.S)[1]))
    graph["tensors"].append(graph["tensors"][2] | {"uid": 4, "name": "y"})
    graph["tensors"][2]["virtual"] = True
    tree.single("quick/Fused", content=graph)
    claimgate("golden", "write", tree, code=0)
    assert min(struct.unpack("<20f", (tree / "quick/Fused/Fused.tensor4.bin").read_bytes())) == 0


def test_the_manuals_graph_and_fills_run(tree):
    graph, _, fills = re.findall(r"```json\n(.*?)```", (ROOT / "docs/graphs.md").read_text(), re.S)
    inputs = json.loads(f"{{{fills}}}")["inputs"]
    tree.single("quick/Small", content=json.loads(graph), inputs={"1": inputs["1"], "2": inputs["3"]})
    claimgate("golden", "write", tree, code=0)
    assert struct.unpack("<40f", (tree / "quick/Small/Small.tensor2.bin").read_bytes()).count(5) == 20


@pytest.mark.parametrize(
    "words, said",
    [
        ("run --gd", "--gd needs a value"),
        ("run tree --jobs", "--jobs needs a value"),
        ("run tree --strct", 'run has no flag "--strct"; did you mean "--strict"?'),
        ("run tree other", 'run has no use for "other"'),
        ("import --into tree", "INPUT is required"),
        ("import a.onnx", "--into is required"),
    ],
)
def test_a_usage_error_names_the_flag(words, said):
    assert claimgate(*words.split(), code=2).err.startswith(f"error: {said}\n")


def test_the_usage_line_names_the_arguments():
    assert "Usage: claimgate run [OPTIONS] [TREE]\n" in claimgate("run", "--help", code=0).out
