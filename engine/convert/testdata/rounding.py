"""Prints how far rounding alone moves the starter's logits, which is what its tolerance has to allow for.

    python rounding.py /path/to/models/starter

Each run rounds the input of every product to bfloat16, as llama.cpp does. A little noise before that stands for
another CPU's order of adding. The runs are repeated with every token held to the experts that it has without rounding.
"""
import json
import os
import sys

import torch
import transformers
from transformers.models.granitemoe.modeling_granitemoe import GraniteMoeTopKRouter

RUNS = 96
NOISE = 2e-4

exact_linear = torch.nn.functional.linear
exact_routes = {}
hold_routes = False


def rounded_linear(x, weight, bias=None):
    noisy = x * (1 + NOISE * torch.randn_like(x))
    return exact_linear(noisy.bfloat16().float(), weight, bias)


def route(router, states):
    logits = exact_linear(states, router.weight)  # routers are stored in 32 bits
    experts = logits.topk(router.top_k).indices
    exact = exact_routes.setdefault(router, experts)
    if hold_routes:
        experts = exact.repeat(len(states) // len(exact), 1)
    return logits, logits.gather(1, experts).softmax(-1), experts


def differences(runs):
    logits = model(torch.tensor([want["prompt"]] * runs), logits_to_keep=1).logits[:, -1]
    ids = [int(i) for i in want["logits"]]
    return (logits[:, ids] - torch.tensor(list(want["logits"].values()))).abs().amax(1)


with open(os.path.join(os.path.dirname(__file__), "reference.json")) as file:
    want = json.load(file)["models"]["starter"]
torch.set_grad_enabled(False)
torch.manual_seed(1)
GraniteMoeTopKRouter.forward = route
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32, experts_implementation="eager")
print(f"without rounding: {differences(1).item():.4f}")
torch.nn.functional.linear = rounded_linear
for hold_routes in (False, True):
    found = differences(RUNS)
    print(f"routes held: {hold_routes}, median {found.median():.3f}, largest {found.max():.3f}, over 0.25: {(found > 0.25).sum()} of {RUNS}")
