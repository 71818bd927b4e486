"""Has ONNX Runtime GenAI's builder round a Hugging Face model to int4 for the CPU. The arguments are the two folders.

The rounding is the builder's default. model.onnx gives the last token's logits alone, which makes its prefill faster,
and all_logits.onnx gives every token's from the same weights.
"""

import json
import os
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
import onnx_ir

source, out = (Path(argument).resolve() for argument in sys.argv[1:])


def build(scratch):
    to_proto = onnx_ir.to_proto

    def to_proto_by_file(model):
        """The builder would otherwise hold all the weights in fp32 as it rounds them."""
        if isinstance(model, onnx_ir.Model):
            onnx_ir.external_data.unload_from_model(model, scratch, "fp32.data", size_threshold_bytes=2**20)
        return to_proto(model)

    onnx_ir.to_proto = to_proto_by_file
    sys.argv[1:] = ["-i", str(source), "-o", str(out), "-c", f"{scratch}/cache", "-p", "int4", "-e", "cpu"]
    sys.argv += ["--extra_options", "prune_lm_head=true", "hf_token=false"]
    # The rounding looks for that file in the working directory.
    os.chdir(scratch)
    runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")
    os.chdir(out)


def fix_head_size(graph, size):
    """transformers.js needs a number here to make its empty cache."""
    for value in [*graph.input, *graph.output]:
        for dimension in value.type.tensor_type.shape.dim:
            if dimension.dim_param == "kv_cache_dim":
                dimension.dim_value = size


def keep_all_logits(graph):
    gather, unsqueeze = (node for node in graph.node if node.name.startswith("/lm_head/prune/"))
    product = next(node for node in graph.node if unsqueeze.output[0] in node.input)
    product.input[0] = gather.input[0]
    graph.node.remove(gather)
    graph.node.remove(unsqueeze)
    graph.output[0].type.tensor_type.shape.dim[1].dim_param = "sequence_length"


def weight_bytes(graph):
    read = {name for node in graph.node if node.op_type == "MatMulNBits" for name in node.input[1:]}
    return sum(onnx.external_data_helper.ExternalDataInfo(one).length for one in graph.initializer if one.name in read)


with tempfile.TemporaryDirectory(dir=out) as folder:
    build(folder)
shutil.copyfile(source / "config.json", "config.json")
model = onnx.load("model.onnx", load_external_data=False)
Path("size.json").write_text(json.dumps({"weightBytes": weight_bytes(model.graph)}))
fix_head_size(model.graph, json.loads(Path("genai_config.json").read_text())["model"]["decoder"]["head_size"])
Path("model.onnx").write_bytes(model.SerializeToString())
keep_all_logits(model.graph)
Path("all_logits.onnx").write_bytes(model.SerializeToString())
