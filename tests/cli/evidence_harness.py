"""What the evidence tests share: a stand-in vmaf in a stand-in checkout, and archives to take apart."""

import hashlib
import io
import json
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from harness import claimgate, write_json

METRICS = ["integer_adm2", "integer_motion2", *(f"integer_vif_scale{i}" for i in range(4)), "vmaf"]
MODEL, SNAPSHOT = "model/vmaf_v0.6.1.json", "testdata/scores_cpu_576.json"
REFERENCE, DISTORTED = "testdata/ref_576x324_48f.yuv", "testdata/dis_576x324_48f.yuv"


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{body}\n")
    path.chmod(0o755)
    return path


def pooled(output):
    values = [frame["metrics"]["vmaf"] for frame in output["frames"]]
    harmonic = len(values) / sum(1 / (value + 1) for value in values) - 1
    summary = {"min": min(values), "max": max(values), "mean": sum(values) / len(values)}
    output["pooled_metrics"] = {"vmaf": {**summary, "harmonic_mean": round(harmonic, 6)}}
    return output


def scores(backend="cpu", frames=4, **shifts):
    """What a sound vmaf writes, on made-up frames. A keyword moves that metric in frame 2."""
    rows = []
    for number in range(frames):
        metrics = {name: 0.5 + i / 16 + number / 64 for i, name in enumerate(METRICS)}
        metrics["vmaf"] = 70.25 + 3 * number
        for name, shift in shifts.items():
            metrics[name] += shift * (number == 2)
        rows.append({"frameNum": number, "metrics": metrics})
    return pooled({"version": "3.0.0", "fps": 99.5, "frames": rows, "backend_used": backend})


class Checkout:
    """A VMAFx checkout whose vmaf passes on every backend until told otherwise."""

    def __init__(self, root):
        self.root = root
        self.plans = root / "plans"
        write_json(root / SNAPSHOT, scores(frames=6))
        write_json(root / MODEL, {})
        for clip in (REFERENCE, DISTORTED):
            (root / clip).write_text(clip)
        self.binary = script(
            root / "build/tools/vmaf",
            f"""[ "$1" = --version ] && {{ echo 3.0.0-stand-in >&2; exit 0; }}
[ "$1" = --help ] && {{ echo '--backend $name: auto|cpu|cuda|hip' >&2; exit 1; }}
for word; do
    case $last in --backend) backend=$word;; --output) out=$word;; esac
    last=$word
done
plans='{self.plans}'
echo "$backend" >>"$plans/order"
printf '%s\\n' "${{CUDA_VISIBLE_DEVICES-unset}}" "$@" >"$plans/$backend.call"
. "$plans/$backend.sh"
""",
        )
        for backend in ("cpu", "cuda", "sycl", "hip", "metal"):
            self.plan(backend, scores(backend))

    def plan(self, backend, output=None, then="exit 0"):
        """Writes `output`, if any, and goes on with some shell."""
        self.plans.mkdir(exist_ok=True)
        text = output if isinstance(output, bytes) else json.dumps(output).encode()
        (self.plans / f"{backend}.out").write_bytes(text)
        copy = "" if output is None else 'cat "$plans/$backend.out" >"$out"\n'
        (self.plans / f"{backend}.sh").write_text(copy + then)

    def call(self, backend):
        """CUDA_VISIBLE_DEVICES, then the arguments."""
        return (self.plans / f"{backend}.call").read_text().splitlines()

    def order(self):
        return (self.plans / "order").read_text().split() if (self.plans / "order").exists() else []

    def bundle(self, *backends, flags=(), **options):
        options.setdefault("cwd", self.root)
        return bundle(*backends, flags=["--subject", "vmaf", *flags], **options)


def members_of(path):
    """By name within the one folder."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return {name.split("/")[1]: archive.read(name) for name in archive.namelist()}
    with tarfile.open(path) as archive:
        return {entry.name.split("/")[1]: archive.extractfile(entry).read() for entry in archive}


@dataclass
class Evidence:
    path: Path
    out: str

    def __post_init__(self):
        self.members = members_of(self.path)
        self.diagnostics = json.loads(self.members["diagnostics.json"])
        self.rows = {row["backend_requested"]: row for row in self.diagnostics["validations"]}
        self.verdicts = {backend: row["verdict"] for backend, row in self.rows.items()}

    def text(self, name):
        return self.members[name].decode()

    def lines(self, name):
        return [json.loads(line) for line in self.text(name).splitlines()]


def without_tools(extra=None):
    """An environment in which no compiler or vendor tool is found, and so none takes time."""
    return {"PATH": Path.cwd() / "no-tools", **(extra or {})}


def bundle(*backends, flags=(), code, env=None, **options):
    """Collects, and checks that whatever was written passes inspection."""
    folder = Path(mkdtemp(dir=Path.cwd(), prefix="out-"))
    words = [word for backend in backends for word in ("--backend", backend)]
    arguments = ["evidence", "bundle", *words, "--out-dir", folder, *flags]
    result = claimgate(*arguments, code=code, env=without_tools(env), **options)
    [path] = [file for file in folder.iterdir() if file.is_file()]
    claimgate("evidence", "inspect", path, code=0)
    return Evidence(path, result.out)


def pack(members, name="again.tar.gz", folder="claimgate-evidence-again", more=()):
    """`more` are further tar entries, with no content."""
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in members.items():
                archive.writestr(f"{folder}/{member}", content)
        return Path(name)
    with tarfile.open(name, "w:gz", compresslevel=1) as archive:
        for member, content in members.items():
            entry = tarfile.TarInfo(f"{folder}/{member}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        for entry in more:
            archive.addfile(entry)
    return Path(name)


def resealed(members):
    """With checksums and a manifest that fit, as a forger would leave them."""
    files = {name: members[name] for name in sorted(members) if name not in ("SHA256SUMS", "manifest.json")}
    sums = "".join(f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in files.items())
    files["SHA256SUMS"] = sums.encode()
    manifest = json.loads(members["manifest.json"])
    manifest["files"] = {
        name: {"sha256": hashlib.sha256(files[name]).hexdigest(), "size_bytes": len(files[name])}
        for name in sorted(files)
    }
    return {**files, "manifest.json": (json.dumps(manifest, indent=2) + "\n").encode()}


def adding_only(engine):
    """The scripted engine computes nothing but a lone add, so it declines the fixture's other graphs."""
    for graphs in ("relu", "tanh", "matmul*", "conv*", "batchnorm"):
        engine.on("query", "decline", graphs)
    return ["--plugin", engine.file]
