"""claimgate matrix, as Markdown and in a browser."""

import html
import json
import os
import re
import shutil
import subprocess
import xml.etree.ElementTree as xml
from pathlib import Path
from urllib.parse import unquote

import pytest
from harness import HERE, add_graph, claimgate, group, require, run, unknown_graph

BOTH = {"gfx90a": ["windows"], "gfx942": ["linux"]}
NAMES = ["<script>", "a|b", '"', "</script><!--<img src=x>"]


def table(markdown):
    return [line[2:-2].split(" | ") for line in markdown.splitlines() if line.startswith("| ")]


@pytest.fixture
def claimed(tree):
    claims = {"ALPHA": [group(["a"], BOTH), group(["b", "c"])]}
    tree.sweep("quick/Add/Small", {"a": "full", "b": "full", "c": "buildable"}, claims=claims)
    tree.single("full/Small", claims={"ALPHA": HERE}, content=add_graph(dims=(7, 9)))
    tree.single("quick/Odd", "applicability", {"BETA": HERE}, unknown_graph())
    tree.single("quick/Invalid", expected_rejection=True)
    return tree


def test_rows_count_their_claims_and_lead_to_their_cases(claimed):
    markdown = claimgate("matrix", claimed, code=0).out
    header, _, odd, add = table(markdown)
    assert header == ["Operation", "Layout", "Data type", "Scenario", "Level", "Cases", "ALPHA", "BETA"]
    assert odd[:5] + odd[6:] == [
        "Mystery",
        "row-major",
        "float",
        "Odd",
        "applicability",
        "no claim",
        "gfx942/linux",
    ]
    assert add[:5] == ["add", "row-major", "float", "Small", "buildable, full"]
    assert add[6:] == ["gfx90a/windows (1 of 4)<br>gfx942/linux", "no claim"]
    anchor = re.fullmatch(r"\[4\]\(#(.+)\)", add[5])[1]
    assert markdown.split(f'id="{anchor}"')[1].splitlines()[1:] == [
        "  - `full/Small`",
        "  - `quick/Add/Small`: `a`, `b`, `c`",
    ]
    assert "unsupported" not in markdown.lower()


@pytest.mark.parametrize(
    "dims, strides, layout",
    [
        ([2, 3, 4, 5], [60, 20, 5, 1], "NCHW"),
        ([2, 3, 4, 5], [60, 1, 15, 3], "NHWC"),
        ([2, 1, 4, 5], [20, 1, 5, 1], "NHWC"),
        ([1, 3, 4], [99, 1, 3], "NLC"),
        ([2, 3], [1, 2], "column-major"),
        ([2, 3], [8, 1], "strided"),
    ],
)
def test_layout_and_types(tree, dims, strides, layout):
    graph = add_graph(dims=dims)
    graph["tensors"][0].update(strides=strides, data_type="half")
    tree.single("A", content=graph)
    row = table(claimgate("matrix", tree, code=0).out)[2]
    assert row[1:3] == [layout, "half → float"] and row[-1] == "no claim"


@pytest.mark.parametrize("file", ["docs/matrix.md", "docs/matrix.html"])
def test_check_fails_once_the_claims_move_on_wherever_the_tree_is(claimed, file):
    claimgate("matrix", claimed, "--check", file, code=1)
    claimgate("matrix", claimed, "-o", file, code=0)
    assert Path(file).read_text().startswith("<!DOCTYPE" if file.endswith("html") else "# Support")
    Path(file).write_bytes(Path(file).read_bytes().replace(b"\n", b"\r\n"))
    claimgate("matrix", shutil.copytree(claimed.path, "elsewhere"), "--check", file, code=0)
    (claimed / "full/Small/Small.support.json").unlink()
    assert f"-o {file}" in claimgate("matrix", claimed, "--check", file, code=1).err


def test_what_does_not_load_is_named_and_fails(claimed, tmp_path):
    (claimed / "quick/Odd/Odd.support.json").write_text("{")
    claimed.sweep("S", ["a"], claims={"ALPHA": [group(["gone"])]})
    result = claimgate("matrix", claimed, code=1)
    assert "do not load:** `S#gone`, `quick/Odd`" in result.out and "Odd.support.json:1:2" in result.err
    (tmp_path / "empty").mkdir()
    claimgate("matrix", "empty", code=2)


@pytest.fixture
def awkward(tree):
    tree.sweep('<b>a|b"*x*', NAMES, claims={"<i>|": [group(NAMES, {"<u>|": ["linux"]})]})
    return tree


def test_names_stay_text_in_markdown(awkward):
    markdown = claimgate("matrix", awkward, code=0).out
    assert set(re.findall(r"</?(\w+)", markdown)) == {"a", "code"} and "*" not in markdown
    assert {line.count("|") for line in markdown.splitlines() if "|" in line} == {8}
    assert all(f"<code>{name}</code>" in html.unescape(markdown) for name in NAMES)


def test_names_stay_text_in_junit(awkward, engine):
    engine.offer({"name": "<i>|", "arch": "<u>|"}).on("query", "decline")
    run(awkward, engine, "--gtest_output=xml:out.xml", code=1)
    failures = [failure.text for failure in xml.parse("out.xml").iter("failure")]
    assert all(f'<b>a|b"*x*#{name}' in text for name, text in zip(NAMES, failures, strict=True))


DRIVER = """<script>(async () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((one) => one.textContent);
  const settle = () => new Promise((done) => setTimeout(done, 50));
  const set = (name, value) => Object.assign(all(`[name=${name}]`)[0], { value })
    .dispatchEvent(new Event("input", { bubbles: true }));
  const seen = {};
  try { STEPS } catch (error) { seen.error = String(error); }
  document.title = encodeURIComponent(JSON.stringify(seen));
})()</script></body>"""


def browse(tree, steps, fragment=""):
    """Runs JavaScript in the page, and gives what that put in `seen`."""
    browser = shutil.which("chromium")
    require(browser, "Chromium")
    page = claimgate("matrix", tree, "--format", "html", code=0).out
    Path("page.html").write_text(page.replace("</body>", DRIVER.replace("STEPS", steps)))
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []  # It does not start as root otherwise.
    flags += ["--user-data-dir=profile", "--virtual-time-budget=5000", "--window-size=500,800", "--dump-dom"]
    address = Path("page.html").resolve().as_uri() + fragment
    dom = subprocess.run([browser, *flags, address], capture_output=True, text=True, timeout=300).stdout
    seen = json.loads(unquote(re.search("<title>(.*?)</title>", dom)[1]))
    assert "error" not in seen
    return seen


def test_the_page_filters_and_clicks_through_to_shapes(claimed):
    claimed.sweep("quick/Many", [f"m{i}" for i in range(60)])
    steps = """
        seen.linked = texts("#summary");
        all("#clear")[0].click();
        seen.heat = all("tbody tr").map((row) => [...row.children].map((cell) => cell.textContent));
        seen.paged = [all(".case").length, (all(".more")[0].click(), all(".case").length)];
        seen.overflow = document.documentElement.scrollWidth > innerWidth;
        all("td button[title*='add, ALPHA on gfx90a']")[0].click();
        set("claims", "claimed");
        seen.clicked = [location.hash, ...texts("h3, .case > *")];
        all("#clear")[0].click();
        set("q", "SMALL 7x9");
        seen.found = texts("h3");
        set("q", "nothing like it");
        seen.none = texts("#summary");
    """
    assert browse(claimed, steps, "#engine=BETA&level=applicability") == {
        "linked": ["1 of 65 cases, with 1 claim"],
        "heat": [["Mystery 1", "·", "·", "100"], ["add 64", "2", "6", "·"]],
        "paged": [55, 65],
        "overflow": False,
        "clicked": [
            "#family=add&engine=ALPHA&target=gfx90a%2Fwindows&claims=claimed",
            *["quick/Add/Small", "a", "a 2×3, b 2×3 → sum 2×3", "full", "ALPHA gfx90a/windows"],
        ],
        "found": ["full/Small"],
        "none": ["No case matches these filters."],
    }


def test_names_stay_text_in_the_page_which_loads_nothing(awkward):
    for name in "BCD":
        awkward.single(name)
    steps = """
        seen.closed = all(".case").length;
        all("summary")[0].click();
        await settle();
        seen.names = texts("th.engine, th.target, h3, .case code");
        seen.foreign = all("img, u, link, [src], [href]").length;
    """
    names = ["<i>|", "<u>|/linux", '<b>a|b"*x*', *NAMES]
    assert browse(awkward, steps) == {"closed": 0, "names": names, "foreign": 0}
