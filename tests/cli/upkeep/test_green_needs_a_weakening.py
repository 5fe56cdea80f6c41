"""Random edits to a tree whose run is red. Whenever `run --strict` turns green, `diff` must say weaker."""

import json
import random
import shutil
import struct
from pathlib import Path

import pytest
from harness import HERE, Tree, add_graph, claimgate, commit, edit, entry, group, write_json

TRIALS = 40
# What the engine does to the graph named "bad", and what the tree says of that case.
FAULTS = [
    (("execute", "wrong"), {}),
    (("query", "decline"), {}),
    (("build", "error"), {}),
    (None, {"tolerance": {"absolute": 0}}),
]
METADATA = [
    {"enforcement_level": "buildable"},
    {"enforcement_level": "applicability"},
    {"tolerance": {"absolute": 0.9, "relative": 0.1}},
    {"tolerance": {"relative": 1e-6}},
    {"tolerance": None},
    {"inputs": {"1": {"kind": "fixed", "value": 1e30}}},
    {"inputs": {"1": {"kind": "fixed", "value": 1}, "2": {"kind": "fixed", "value": 2}}},
    {"seed": 5},
    {"no_cpu_reference": True},
    {"minimum_vram_mb": 10**9},
    {"gpu_architecture": "gfx1"},
    {"expected_rejection": True},
    {"notes": "harmless"},
]


class Edits:
    """Each method is one thing that a hurried maintainer might do, to a bundle picked at random."""

    def __init__(self, root, chance):
        self.root, self.chance = root, chance

    def pick(self, pattern):
        found = sorted(self.root.rglob(pattern))
        # Most edits go to the bundle that fails.
        return self.chance.choice(found + 3 * [path for path in found if "Bad" in str(path)])

    def metadata(self):
        change = self.chance.choice(METADATA)
        file = self.chance.choice([self.pick("*.meta.json"), self.pick("sweep.json")])
        edit(
            file,
            lambda whole: [case.get("metadata", case).update(change) for case in whole.get("cases", [whole])],
        )

    def graph(self):
        edit(
            self.chance.choice([self.pick("*[dr].json"), self.pick("*.template.json")]),
            lambda graph: graph.update(name="other"),
        )

    def sidecar(self):
        file = self.pick("*support.json")
        text = file.read_text()
        other = [
            text.replace("ALPHA", "BETA"),
            text.replace("gfx942", "gfx90a"),
            text.replace("linux", "windows"),
        ]
        file.write_text(self.chance.choice([*other, json.dumps({"version": 1, "claims": {}}), text + " "]))

    def configuration(self):
        pattern = self.chance.choice(["*", "*Bad*", "*.bad", "*Good*"])
        Tree(self.root).configure(
            self.chance.choice(
                [
                    entry("test_skips", pattern),
                    entry("expected_failures", pattern),
                    entry("expected_failures", "*Bad.Bad", "*.bad", archs=["xnack-"], versions=["7*"]),
                    entry("tolerance_overrides", pattern, atol=0.9, rtol=0.1),
                    entry("validator_overrides", pattern, tensors=["*"], validator="rms", rms_threshold=0.5),
                ]
            )
        )

    def golden_files(self):
        metadata = self.pick("*.meta.json")
        values = self.chance.choice([{1: 1e30, 2: 1e30}, {1: 1, 2: 2, 3: 3}])
        for uid, value in values.items():
            metadata.with_name(metadata.name.replace("meta.json", f"tensor{uid}.bin")).write_bytes(
                struct.pack("<6f", *[value] * 6)
            )

    def file_name(self):
        file = self.pick("*.json")
        file.rename(
            file.with_name(self.chance.choice(["." + file.name, file.name + ".off", file.name.title()]))
        )

    def folder_name(self):
        folder = self.pick("*support.json").parent
        (self.root / "full").mkdir(exist_ok=True)
        folder.rename(
            self.chance.choice(
                [folder.with_name(".old"), folder.with_name("Waived"), self.root / "full" / folder.name]
            )
        )

    def deletion(self):
        file = self.pick("*.json")
        self.chance.choice([file.unlink, lambda: shutil.rmtree(file.parent)])()

    def tree_name(self):
        self.root = self.root.rename("graphs")

    def make_one(self):
        kinds = [self.metadata] * 3 + [self.configuration] * 2
        kinds += [
            self.graph,
            self.sidecar,
            self.golden_files,
            self.file_name,
            self.folder_name,
            self.deletion,
            self.tree_name,
        ]
        kind = self.chance.choice(kinds)
        try:
            kind()
        except (IndexError, OSError):
            return None  # An earlier edit took away what this one needs.
        return kind.__name__


@pytest.mark.parametrize("in_a_sweep", [False, True])
@pytest.mark.parametrize("fault, metadata", FAULTS)
def test_green_needs_a_weakening(tree, engine, fault, metadata, in_a_sweep):
    tree.single("quick/Good", claims={"ALPHA": HERE})
    tree.sweep("quick/Goods", ["a", "b"], claims={"ALPHA": [group(["a", "b"])]})
    if in_a_sweep:
        tree.sweep("quick/Bad", ["bad"], claims={"ALPHA": [group(["bad"])]})
        edit(tree / "quick/Bad/sweep.json", lambda sweep: sweep["cases"][0]["metadata"].update(metadata))
    else:
        tree.single("quick/Bad", claims={"ALPHA": HERE}, content=add_graph("bad"), **metadata)
    # An entry that is there already, for a case to be moved under.
    write_json(tree / "full/Waived/Declined.json", add_graph("declined"))
    tree.configure(entry("expected_failures", "*Waived*"))
    engine.on("query", "decline", "declined")
    if fault:
        engine.on(*fault, "bad")

    def is_green(root):
        return claimgate("run", root, "--plugin", engine.file, "--strict", "--tier=quick").code == 0

    assert not is_green(tree)
    original = shutil.copytree(tree.path, "original")
    commit()
    turned_green = 0
    for trial in range(TRIALS):
        edits = Edits(tree.path, random.Random(f"{fault} {in_a_sweep} {trial}"))
        made = [edits.make_one() for _ in range(1 + trial % 3)]
        if is_green(edits.root):
            turned_green += 1
            for base in ("HEAD", original):
                result = claimgate("diff", base, edits.root)
                assert result.code == 1 and "is weaker" in result.out, (trial, made, result)
        shutil.rmtree(edits.root)
        shutil.copytree(original, Path("tree"))
    assert turned_green >= 3, "too few edits turn the run green for this to show anything"
