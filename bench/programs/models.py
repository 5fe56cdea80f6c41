"""One step of a small Hugging Face model under torch.compile, for `claimgate trace`.

Usage: models.py MODEL float32|bfloat16|float16 infer|train
"""

import sys
from collections.abc import Callable
from typing import Any

import torch
import transformers as hf

DECODER = {"vocab_size": 300, "hidden_size": 96, "intermediate_size": 160, "num_hidden_layers": 4}
HEADS = {"num_attention_heads": 6, "num_key_value_heads": 2}
MODELS: dict[str, Callable[[], Any]] = {
    "llama": lambda: hf.LlamaForCausalLM(hf.LlamaConfig(**DECODER, **HEADS)),
    "moe": lambda: hf.MixtralForCausalLM(hf.MixtralConfig(**DECODER, **HEADS, num_local_experts=4)),
    "mamba": lambda: hf.MambaForCausalLM(
        hf.MambaConfig(vocab_size=300, hidden_size=48, state_size=8, num_hidden_layers=2)
    ),
}


def main() -> None:
    name, dtype, mode = sys.argv[1:]
    model: Any = MODELS[name]().to(getattr(torch, dtype)).train(mode == "train")
    tokens = torch.randint(300, (2, 16))
    with torch.set_grad_enabled(mode == "train"):
        result = torch.compile(model)(tokens, labels=tokens if mode == "train" else None, use_cache=False)
    if mode == "train":
        result.loss.backward()
        torch.optim.AdamW(model.parameters()).step()


if __name__ == "__main__":
    main()
