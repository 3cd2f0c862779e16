"""Writes reference.json: what sentence-transformers makes of some texts. Usage: reference.py [MODEL] > reference.json"""

import base64
import json
import sys

import sentence_transformers

TEXTS = [
    "The quick brown fox jumps over the lazy dog.",
    "",
    "Crème BRÛLÉE, naïve façade; Straße, İstanbul, Ærø, Việt Nam, cafe\u0301.",
    "ΟΔΥΣΣΕΥΣ και Ελλάδα. Привет, МИР! Ёж и йод.",
    "東京タワーは高いです。你好，世界！한국어 문장입니다.",
    "हिन्दी में वाक्य، مَرْحَبًا بالعالم, שָׁלוֹם, ภาษาไทย",
    "Good 👍🏽 game🎮over 👨\u200d👩\u200d👧 ❤\ufe0f ™ €5 ½",
    "a" * 100 + " " + "b" * 101 + " pneumonoultramicroscopicsilicovolcanoconiosis",
    "tab\there\r\nzero\u200bwidth soft\u00adhyphen nul\x00l no\u00a0break form\x0cfeed \ufeff\ufffd ﬁne Ｗide",
    "func main() { x := a[i]+b^2 | $y; // it's 3.14, isn't it? ##ing\n}",
    " ".join(f"Sentence {i} tells of graphics cards." for i in range(60)),  # past the limit
]

name = sys.argv[1] if len(sys.argv) > 1 else "sentence-transformers/all-MiniLM-L6-v2"
model = sentence_transformers.SentenceTransformer(name, device="cpu")
cases = []
for text, vector in zip(TEXTS, model.encode(TEXTS)):
    tokens = model.tokenizer(text, truncation=True, max_length=model.max_seq_length)["input_ids"]
    cases.append({"text": text, "tokens": tokens, "vector": base64.b64encode(vector.astype("<f4").tobytes()).decode()})
print(f'{{"made_by": "sentence-transformers {sentence_transformers.__version__}", "max_tokens": {model.max_seq_length}, "cases": [')
print(",\n".join(json.dumps(case) for case in cases))
print("]}")
