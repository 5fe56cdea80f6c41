"""`explore`."""

import json
import re
import resource
from pathlib import Path

from harness import (
    Tree,
    claimgate,
    edit,
    graph,
    matmul_graph,
    pointwise_node,
    python_engine,
    random_graphs,
    run,
    tensor,
    write_tensors,
)

FLOAT_MATRICES = 'lambda a, b: a.ndim == 2 and a.dtype == b.dtype == "float32"'


def explore(*flags, code, into="found"):
    return claimgate("explore", "--into", into, *flags, code=code).out


def totals(text):
    """Tried, accepted, verified and failed."""
    return [int(count.replace(",", "")) for count in re.search(r"^ +all (.*)", text, re.M)[1].split()]


def test_it_learns_a_narrow_engine_and_finds_nothing_in_a_correct_one():
    flags = python_engine(f'engine.op("Matmul", {FLOAT_MATRICES})(lambda a, b: a @ b)')
    text = explore(*flags, "--count=300", code=0)
    tried, accepted, verified, failed = totals(text)
    assert (tried, failed) == (300, 0) and accepted >= verified > 150
    assert "with gaps" in text and "--seed 1 --count 300" in text and not Path("found").exists()


def test_one_bug_gives_one_bundle_whatever_the_jobs():
    flags = python_engine(f"""
        @engine.op("Matmul", {FLOAT_MATRICES})
        def matmul(a, b):
            return a[:, :64] @ b[:64]
    """)
    one, two = (explore(*flags, "--count=200", f"-j{jobs}", code=1, into=f"j{jobs}") for jobs in (1, 2))
    assert totals(one) == totals(two) and totals(one)[3] > 5
    assert Tree(Path("j1")).snapshot() == Tree(Path("j2")).snapshot()
    assert "of 1 cause" in one and "fails at K = 65, passes at 64" in one
    assert list(run("j1", *flags, code=1).outcomes().values()) == ["mismatch"]


def test_it_fails_if_it_could_verify_nothing(engine):
    assert "FAILED: 0 of 50 graphs verified" in explore(
        "--plugin", engine.on("query", "decline").file, "--count=50", code=1
    )


def test_a_query_that_throws_is_a_failure_and_its_traceback_stays_out_of_the_bundle(tmp_path):
    flags = python_engine(f"""
        def accepts(a, b):
            return ({FLOAT_MATRICES})(a, b) and 1 // (len(a) % 3)
        engine.op("Matmul", accepts)(lambda a, b: a @ b)
    """)
    text = explore(*flags, "--op=matmul", "--count=150", code=1)
    assert "FOUND support-unknown" in text and "ZeroDivisionError" in text and totals(text)[2] > 0
    stored = b"".join(Tree(Path("found")).snapshot().values()).decode()
    assert "support-unknown" in stored and tmp_path.name not in stored and "Traceback" not in stored


def test_a_bundle_that_was_edited_is_left_alone(engine):
    flags = ["--plugin", engine.on("build", "crash").file, "--op=relu", "--count=1"]
    explore(*flags, code=1)
    first = Tree(Path("found")).snapshot()
    explore(*flags, code=1)
    assert Tree(Path("found")).snapshot() == first
    [metadata] = Path("found").glob("quick/*/*.meta.json")
    edit(metadata, lambda content: content.update(seed=5))
    edited = Tree(Path("found")).snapshot()
    explore(*flags, code=1)
    assert edited.items() < Tree(Path("found")).snapshot().items()


def test_a_full_disk_leaves_no_graph_without_its_metadata(engine, tree):
    # A limit on file size fails a write as a full disk does. Only the metadata is past it.
    values = {"kind": "values", "values": [0.123456789] * 400_000}
    tree.single("quick/A", "buildable", inputs={"1": values, "2": values})
    engine.set(log="").on("build", "crash")
    limited = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5 << 20, 5 << 20))  # noqa: E731
    flags = ["--plugin", engine.file, "--near", tree, "--count=1", "--keep-all", "--max-level=applicability"]
    failed = claimgate("explore", "--into=found", *flags, preexec_fn=limited, code=2)
    assert "meta.json: cannot write" in failed.err and Tree(Path("found")).snapshot() == {}


def test_once_the_time_is_up_a_hang_is_not_waited_for_again(engine):
    flags = ["--plugin", engine.on("execute", "hang").file, "--seconds=1", "--timeout=2", "--jobs=1"]
    assert "FOUND timed-out" in explore(*flags, code=1)
    assert [step for _, step, *_ in engine.events()].count("execute") == 1


def test_class_targets_stay_within_the_classes(tree):
    """The engine is correct, and raises on a target that is out of range."""
    tensors = [tensor(1, "x", [6, 40]), tensor(2, "target", [6, 1], "int64"), tensor(5, "y", [6, 40])]
    tensors += [tensor(uid, f"t{uid}", [6, 40], virtual=True) for uid in (3, 4)]
    nodes = [pointwise_node("gen_index", 1, output=3), pointwise_node("cmp_eq", 3, 2, output=4)]
    nodes[0]["inputs"]["axis_tensor_uid"] = 1
    content = graph("", [*nodes, pointwise_node("mul", 1, 4, output=5)], tensors)
    tree.single("quick/Filled", content=content, inputs={"2": {"kind": "free", "lo": 20, "hi": 39}})
    tree.single("quick/Stored", content=content)
    write_tensors(tree / "quick/Stored", "Stored.", {1: range(240)})
    write_tensors(tree / "quick/Stored", "Stored.", {2: [39, 0, 38, 1, 37, 20]}, "q")
    flags = python_engine("""
        engine.op("gen_index")(lambda x: np.indices(x.shape)[1])
        engine.op("mul")(lambda a, b: a * b)

        @engine.op("cmp_eq")
        def one_hot(positions, target):
            assert 0 <= target.min() and target.max() < positions.shape[1]
            return positions == target
    """)
    assert set(run(tree, *flags, code=0).outcomes().values()) == {"passed"}
    explore(*flags, "--near", tree, "--count=80", code=0)


def test_every_graph_is_valid_and_depends_only_on_the_seed(tree):
    files = random_graphs(tree, 1500)
    assert "0 errors" in claimgate("lint", tree, code=0).out
    types = {node["type"] for file in files for node in json.loads(file.read_text())["nodes"]}
    assert len(types) == 25
    few, other = (
        {file.name for file in random_graphs(name, 40, *more)}
        for name, *more in [["few"], ["other", "--seed=2"]]
    )
    assert few < {file.name for file in files} and not few & other


def test_an_op_is_named_as_people_do():
    for word, start in [
        ("conv", "Convolution"),
        ("gelu", "GELU"),
        ("softmax", "Softmax"),
        ("attention", "Attention"),
    ]:
        assert all(file.name.startswith(start) for file in random_graphs(word, 12, "--op", word))
    assert 'did you mean "Matmul"' in claimgate("explore", "--into=x", "--op=Matmull", code=2).err


def test_near_a_tree_it_finds_the_bug_next_to_the_users_case(tree):
    tree.single("quick/Mine", "buildable", content=matmul_graph(8, 300, 256))
    flags = python_engine(
        f'engine.op("Matmul", {FLOAT_MATRICES})(lambda a, b: a @ b * (b.shape[1] != 257 or len(b) < 299))'
    )
    assert "fails at N = 257, passes at 256" in explore(
        *flags, "--near", tree, "--count=60", "--passes=ordinary", code=1
    )
