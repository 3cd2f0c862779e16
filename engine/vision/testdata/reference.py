"""Encodes pictures with transformers in 32-bit floats, for reference_test.go.

Reads jobs as JSON on standard input. Writes each job's rows to its file "Out", unless that exists, and prints for each
the prompt text that stands for the picture, with a row as "#".
"""
import functools, json, os, sys

import gguf, torch, transformers
from PIL import Image
from transformers.models.idefics3.image_processing_pil_idefics3 import Idefics3ImageProcessorPil
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import Qwen2VLImageProcessorPil

QWEN_NAMES = [
    ("v.blk.", "blocks."), ("ln1", "norm1"), ("ln2", "norm2"), ("attn_qkv", "attn.qkv"), ("attn_out", "attn.proj"),
    ("ffn_up", "mlp.linear_fc1"), ("ffn_down", "mlp.linear_fc2"), ("v.post_ln", "merger.norm"), (".fc", ".linear_fc"),
    ("mm.0", "merger.linear_fc1"), ("mm.2", "merger.linear_fc2"), ("v.position_embd", "pos_embed"),
    ("v.patch_embd", "patch_embed.proj"),
]


@functools.lru_cache(1)
def load_qwen(path):
    file = gguf.GGUFReader(path)
    number = lambda key: file.fields["clip.vision." + key].contents()
    stored = {t.name: torch.tensor(gguf.dequantize(t.data, t.tensor_type)) for t in file.tensors}
    stored["v.patch_embd.weight"] = torch.stack([stored["v.patch_embd.weight"], stored.pop("v.patch_embd.weight.1")], 2)
    deep = sorted({int(name.split(".")[2]) for name in stored if "deepstack" in name})
    names = QWEN_NAMES + [(f"v.deepstack.{layer}.", f"deepstack_merger_list.{i}.") for i, layer in enumerate(deep)]
    with transformers.initialization.no_init_weights():
        model = transformers.Qwen3VLVisionModel(transformers.Qwen3VLVisionConfig(
            depth=number("block_count"), hidden_size=number("embedding_length"), num_heads=number("attention.head_count"),
            intermediate_size=number("feed_forward_length"), out_hidden_size=number("projection_dim"),
            num_position_embeddings=(number("image_size") // 16) ** 2, deepstack_visual_indexes=deep))
    model.load_state_dict({functools.reduce(lambda s, pair: s.replace(*pair), names, k): v for k, v in stored.items()})
    return model.eval()


def qwen(job, picture):
    processor = Qwen2VLImageProcessorPil(
        patch_size=16, image_mean=[0.5] * 3, image_std=[0.5] * 3,
        size={"shortest_edge": 64 * 32 * 32, "longest_edge": job["Cap"] * 32 * 32})
    inputs = processor(picture, return_tensors="pt")

    def rows():
        out = load_qwen(job["Model"])(inputs["pixel_values"], inputs["image_grid_thw"])
        return torch.cat([out.pooler_output, *out.deepstack_features], -1)

    return rows, "<|vision_start|>" + "#" * (len(inputs["pixel_values"]) // 4) + "<|vision_end|>"


@functools.lru_cache(1)
def load_idefics(folder):
    return transformers.Idefics3ForConditionalGeneration.from_pretrained(folder, dtype=torch.float32).model


def idefics(job, picture):
    images = Idefics3ImageProcessorPil.from_pretrained(job["Model"], size={"longest_edge": job["Edge"]})
    processor = transformers.Idefics3Processor(images, transformers.AutoTokenizer.from_pretrained(job["Model"]), 64)
    inputs = processor(text="<image>", images=[picture], return_tensors="pt")

    def rows():
        model = load_idefics(job["Model"])
        return model.connector(model.vision_model(inputs["pixel_values"][0]).last_hidden_state)

    return rows, processor.decode(inputs["input_ids"][0]).replace("<image>", "#")


texts = []
with torch.no_grad():
    for job in json.load(sys.stdin):
        rows, text = (idefics if job["Edge"] else qwen)(job, Image.open(job["Picture"]))
        if not os.path.exists(job["Out"]):
            rows().numpy().tofile(job["Out"])
        texts.append(text)
json.dump(texts, sys.stdout)
