"""Files and paths as people have them: each variant gives the result of the clean tree."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import HERE, Tree, claimgate, claims_in, group, require, run

CONFIG = '[meta]\nversion = 1\n\n[[tolerance_overrides]]\nfilters = ["*"]\natol = 0.001\nrtol = 0.0\n'


def fill(tree):
    tree.single("quick/A", claims={"ALPHA": HERE}, tolerance={"absolute": 0.001})
    tree.sweep("quick/S", ["a", "é"], claims={"ALPHA": [group(["a", "é"])]})
    (tree / "ALPHA.toml").write_text(CONFIG)
    return tree


def rewritten(**style):
    def change(text):
        reordered = json.loads(text, object_pairs_hook=lambda pairs: dict(reversed(pairs)))
        return json.dumps(reordered, **style)

    return change


def respelled(suffix):
    return lambda text: re.sub(r"(?m)( -?\d+)(,?)$", rf"\g<1>{suffix}\2", text).replace("0.001", "1E-3")


@pytest.mark.parametrize(
    "change, encoding",
    [
        (str, "utf-8-sig"),
        (str, "utf-16"),
        (str, "utf-16-be"),
        (str, "utf-32"),
        (lambda text: text.replace("\n", "\r\n"), "utf-8"),
        (lambda text: "\n" + text.replace("\n", " \t\n").rstrip(), "utf-8"),
    ],
)
def test_encodings_and_line_ends(tree, engine, change, encoding):
    clean = run(fill(tree), engine, "--config", tree, code=0)
    for name, content in tree.snapshot().items():
        (tree / name).write_bytes(change(content.decode()).encode(encoding))
    assert run(tree, engine, "--config", tree, code=0).lines == clean.lines


@pytest.mark.parametrize(
    "change",
    [
        rewritten(indent="\t", ensure_ascii=False),
        rewritten(separators=(",", ":")),
        respelled(".0"),
        respelled("e0"),
    ],
)
def test_spacing_key_order_and_numbers(tree, engine, change):
    clean = run(fill(tree), engine, code=0)
    for path in tree.path.rglob("*.json"):
        path.write_text(change(path.read_text()))
    assert run(tree, engine, code=0).records == clean.records


def test_text_in_a_legacy_code_page_is_refused_by_cause(tree, engine):
    sweep = fill(tree) / "quick/S/sweep.json"
    sweep.write_bytes(sweep.read_text().replace("\\u00e9", "é").encode("cp1252"))
    assert re.search(r"sweep.json:\d+:\d+: .*not UTF-8", run(tree, engine, code=1).out)


def test_paths_with_spaces_and_accents(tmp_path, engine):
    tree = Tree(tmp_path / "mes modèles (v2)")
    sidecar = tree.sweep("quick/réseau 1", ["a"])
    run(tree, engine, "--write-support-claims", "--gtest_output=xml:à voir/junit.xml", code=0)
    assert claims_in(sidecar) == {"ALPHA": [group(["a"])]}
    assert run(tree, engine, code=0).record("quick/réseau 1#a")["outcome"] == "held"


def test_a_locale_with_decimal_commas(tree, engine, tmp_path):
    require(
        shutil.which("localedef") and Path("/usr/share/i18n/locales/de_DE").exists(), "the locales package"
    )
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"], check=True)
    german = {"LOCPATH": tmp_path, "LC_ALL": "de_DE"}
    assert subprocess.check_output(["/usr/bin/printf", "%.1f", "1"], env=german) == b"1,0"
    arguments = ["run", fill(tree), "--plugin", engine.on("execute", "wrong").file, "--timeout", "99.5"]
    failures = [claimgate(*arguments, env=env, code=1).out.partition("\nFAIL")[2] for env in (german, {})]
    assert failures[0] == failures[1] and "allowed error 0.001" in failures[0]
