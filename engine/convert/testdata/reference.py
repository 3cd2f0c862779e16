"""Prints reference.json: what transformers makes of the models that the tests convert.

    go test ./engine/convert -run Tiny -fixtures /path/to/models
    python reference.py /path/to/models/* > reference.json

The folder must also hold the two real models, as "starter" and "smol".
"""
import json
import os
import sys

import torch
import transformers

TEXTS = [
    "Hello, it's 2024.  IT'S 1234321 or 3.14e-12, he'll say",
    "a   12  3\n\n\n  s\t\te .\n\n.\r\n   ",
    " 日本語のテキスト、中文123，한국어",
    "👩\u200d👩\u200d👧 🇩🇪 café cafe\u0301 ½ ٣٤ x²\u00a0y",
    "def f(xs):\n    return [x**2 for x in xs if x != -1]  # O(n)\n",
    "<s>see</s> s<tool>e<|im_end|>\n<|start_of_role|>user<|tool_call|>",
]
PROMPT = "Paris is the capital of France. Rome is the capital of Italy. The capital of Japan is"


def measure(folder):
    # This class follows tokenizer.json. AutoTokenizer may put its own rules in place of the file's.
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=os.path.join(folder, "tokenizer.json"))
    model, loading = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    assert not any(loading.values()), loading
    prompt = tokenizer.encode(PROMPT)
    with torch.no_grad():
        logits = model(torch.tensor([prompt])).logits[0, -1]
    ids = logits.topk(8).indices.tolist() + list(range(0, len(logits), len(logits) // 24))
    return {
        "ids": [tokenizer.encode(text, add_special_tokens=False) for text in TEXTS],
        "prompt": prompt,
        "logits": {i: round(logits[i].item(), 4) for i in ids},
    }


def compact(value):
    return json.dumps(value, separators=(",", ":"))


models = ",\n".join(f"{compact(os.path.basename(f))}:{compact(measure(f))}" for f in sys.argv[1:])
print(f'{{"transformers":"{transformers.__version__}",\n"texts":{compact(TEXTS)},\n"prompt":{compact(PROMPT)},\n"models":{{\n{models}\n}}}}')
