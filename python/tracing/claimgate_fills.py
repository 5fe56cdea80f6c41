"""Chooses valid values for a form's inputs. It goes by the ops that read them, not by the real ones."""

import math
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from claimgate.recording.form import Form, Json, listed, name_of, values_in

# What an op needs of its result, these ops need of their operands.
MOVERS = (
    "alias _to_copy _unsafe_view cat clone constant_pad_nd detach expand flip permute repeat reshape select"
    " slice split* squeeze stack t transpose unbind unsqueeze view where"
)
KEEP_SIGNS = "add addcmul div lerp mean mul sum"
# Pairs of an op and an argument.
BETWEEN_0_AND_1 = (
    "log:self log2:self log10:self logit*:self sqrt:self rsqrt:self reciprocal:self *gamma*:self xlogy:other"
    " div:other remainder:other fmod:other floor_divide:other addcdiv:tensor2 multinomial:self bernoulli:self"
    " poisson:self binary_cross_entropy*:self binary_cross_entropy*:target *loss*:weight *:total_weight"
    " *:running_var *:save_invstd *:rstd *:*exp_avg_sqs *:state_steps *:state_sums"
)
# Any integer is valid under these names.
DATA = "self other src source values tensor* input mat* vec* batch? exponent min max *elements boundaries"
SHUFFLED = [i * 773 % 2039 for i in range(2039)]
# The usual values would leave these ops, by themselves, with nothing to tell apart.
TELLING_VALUES: dict[str, list[Any]] = {
    "isnan is*inf isfinite nan_to_num": [1, "nan", "inf", 0, "-inf", -2, 0.5],
    "round trunc frac hard* threshold*": [((i * 37 + 52) % 101 - 50) / 7 for i in range(101)],
    # These differ even in bfloat16.
    "sort topk": [(-1) ** i * (64 + i // 2 % 64) * 2.0 ** (i // 128 - 16) for i in SHUFFLED],
}
OVERWRITE = "scatter index_copy index_put _index_put_impl put"
STAND_INS = {"float32": 0.375, "int64": 3, "bool": 1}  # For a number that was left out.


def is_among(name: str, patterns: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


@dataclass
class _Index:
    limit: int
    distinct_axis: int | None = None  # Along it, a repeated index would leave the result open.
    counts_up: bool = False  # It holds the ends of groups, and the limit is the last.


Need = _Index | tuple[float, float] | list[Any] | str


def _limit_of(form: Form, name: str, given: Json, argument: str, place: int) -> int | None:
    """What an index must be below, if the argument is one."""

    def dims(key: str) -> list[int]:
        return form.tensors[given[key]["value"]]["dims"] or [1]

    if argument == "index":
        return dims("self")[given["dim"]] if "dim" in given else math.prod(dims("self"))
    if argument == "target" and is_among(name, "nll_loss* multi_margin_loss*"):
        return dims("self")[min(1, len(dims("self")) - 1)]
    if argument != "indices":
        return None
    if name in ("embedding", "embedding_dense_backward"):
        return dims("weight")[0] if "weight" in given else int(given["num_weights"])
    if isinstance(given[argument], list):
        return dims("self")[place]
    return math.prod(dims("self")[-2:]) if name == "adaptive_max_pool2d_backward" else None


def _need_of(form: Form, node: Json, argument: str, value: str) -> Need | None:
    """What one node needs of one of its operands."""
    name, given = name_of(node["op"]).removeprefix("_foreach_"), node["arguments"]
    dims = form.tensors[value]["dims"]
    if "float" in form.tensors[value]["type"]:
        exponent = given.get("exponent")
        takes_root = isinstance(exponent, dict) and not float(exponent.get("float", 0.5)).is_integer()
        if is_among(f"{name}:{argument}", BETWEEN_0_AND_1) or takes_root:
            return 0.125, 0.875
        if (name, argument) == ("lstm", "params"):
            return -(dims[-1] ** -0.5), dims[-1] ** -0.5
        if is_among(f"{name}:{argument}", "mm:mat2 addmm:mat2 _grouped_mm:mat2 convolution:weight"):
            reach = math.sqrt(3 / max(1, math.prod(dims[1:]) if name == "convolution" else dims[-2]))
            return -reach, reach
        for names, values in TELLING_VALUES.items() if len(form.json["nodes"]) == 1 else ():
            if is_among(name, names) and argument == "self":
                return values[: math.prod(dims)]
        converts = (name == "copy" or "dtype" in given) and "int" in node["results"][0]["type"]
        return (1, 100) if converts or name == "acosh" else None
    if form.tensors[value]["type"] == "bool":
        return None
    if name in ("sort", "topk") and len(form.json["nodes"]) == 1:  # The order of ties is open.
        count = 128 if "int8" in form.tensors[value]["type"] else len(SHUFFLED)
        return [each for each in SHUFFLED if each < count][: math.prod(dims)]
    if "grouped_mm" in name and argument == "offs":
        operands = [form.tensors[x]["dims"] for each in given.values() for x in values_in(each)]
        left, right = [each for each in operands if len(each) > 1][-2:]
        return _Index(right[-1] if len(left) == 3 else left[-2 if len(right) == 3 else -1], counts_up=True)
    place = given[argument].index({"value": value}) if isinstance(given[argument], list) else 0
    if limit := _limit_of(form, name, given, argument, place):
        overwrites = is_among(name, OVERWRITE) and not given.get("accumulate")
        return _Index(limit, (given["dim"] if name == "scatter" else -1) if overwrites else None)
    return None if is_among(argument, DATA) or is_among(name, MOVERS) else "unknown"


def _needs_of(form: Form) -> dict[str, Need]:
    needs: dict[str, Need] = {}
    for node in reversed(form.json["nodes"]):
        name = name_of(node["op"]).removeprefix("_foreach_")
        of_results = next((needs[x["name"]] for x in node["results"] if x and x["name"] in needs), None)
        reads = [(key, value) for key, each in node["arguments"].items() for value in values_in(each)]
        is_square = len({value for _, value in reads}) < len(reads)
        keeps_sign = of_results == (0.125, 0.875) and is_among(name, KEEP_SIGNS) and not is_square
        for argument, value in reads:
            is_number = {"number": value} in listed(node["arguments"][argument])
            need = "number" if is_number else _need_of(form, node, argument, value)
            need = need or (of_results if keeps_sign or is_among(name, MOVERS) else None)
            earlier = needs.get(value)
            if isinstance(need, _Index) and isinstance(earlier, _Index):
                need = min(need, earlier, key=lambda index: index.limit)
            if need and (isinstance(need, _Index) or not earlier):
                needs[value] = need
    return needs


def _fill_of_indices(index: _Index, dims: list[int]) -> Json:
    if index.counts_up:
        # Groups of several sizes, on the multiples that GPU kernels want.
        ends = [int(index.limit * ((i + 1) / dims[0]) ** 1.5) for i in range(dims[0])]
        return {"values": [end - end % 16 if index.limit > 32 else end for end in ends[:-1]] + [index.limit]}
    if index.distinct_axis is None or not dims:
        return {"low": 0, "high": index.limit - 1}
    axis = index.distinct_axis % len(dims)
    step, inner = max(1, index.limit // dims[axis]), math.prod(dims[axis + 1 :])
    return {"values": [(-i * step + j) % index.limit for i in range(dims[axis]) for j in range(inner)]}


def _fill_of(tensor: Json, need: Need | None, is_region: bool, is_parameter: bool) -> Json:
    dims, label = tensor["dims"], tensor.get("label", "")
    if need == "number":
        return {"values": [STAND_INS[tensor["type"]]]}
    if isinstance(need, list):
        return {"values": need}
    if "float" in tensor["type"]:
        if is_parameter and not need:
            reach = math.sqrt(3 / dims[-1]) if len(dims) > 1 else 0.25
            need = (0.5, 1.5) if len(dims) == 1 and "weight" in label else (-reach, reach)
        return {"low": need[0], "high": need[1]} if isinstance(need, tuple) else None
    if isinstance(need, _Index) and tensor["type"] != "bool":
        return _fill_of_indices(need, dims)
    if not is_region and math.prod(dims) > 1:
        return None if tensor["type"] == "bool" else {"low": 1, "high": 9}
    # Positions count up. Anything else may be a mask, in which a row with no ones would mean nothing.
    length = dims[-1] if dims else 1
    ones = [1] * (length - length // 4) + [0] * (length // 4)
    return {"values": list(range(length)) if "position" in label else ones}


def fills_of(form: Form, is_region: bool) -> dict[str, Json] | None:
    """By name, for those that the usual values do not suit. Nothing if it is not known which values do."""
    needs = _needs_of(form)
    fills = {}
    for kind in ("inputs", "constants"):
        for tensor in form.json[kind]:
            need = needs.get(tensor["name"])
            if need == "unknown":
                return None
            if math.prod(tensor["dims"]) and (fill := _fill_of(tensor, need, is_region, kind == "constants")):
                fills[tensor["name"]] = fill
    return fills | form.fills
