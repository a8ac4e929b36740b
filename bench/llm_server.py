"""Serve a small model of the Llama family on loopback, for the real-model test and bench.llm.

Any OpenAI-compatible server with log probabilities will do as well. This one is llama.cpp's, from
the xllamacpp package, and runs in an environment of its own:

    python3 -m venv llm-tools
    llm-tools/bin/pip install xllamacpp gguf huggingface_hub
    llm-tools/bin/python bench/llm_server.py HuggingFaceTB/SmolLM2-135M-Instruct model.gguf
"""

import argparse
import json
import signal
from pathlib import Path

import gguf
import numpy as np
import xllamacpp
from huggingface_hub import hf_hub_download


def read_weights(path: Path):
    """Yield each tensor of a safetensors file of bfloat16, a type that numpy lacks."""
    with path.open("rb") as file:
        size = int.from_bytes(file.read(8), "little")
        index = json.loads(file.read(size))
    index.pop("__metadata__", None)
    data = np.memmap(path, np.uint8, "r", 8 + size)
    for name, about in index.items():
        if about["dtype"] != "BF16":
            raise SystemExit(f"{name} is {about['dtype']}; only BF16 can be converted")
        halves = np.asarray(data[slice(*about["data_offsets"])]).view(np.uint16)
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(about["shape"])


def convert(name: str, target: Path) -> None:
    config, tokenizer, chat = (
        json.loads(Path(hf_hub_download(name, f"{file}.json")).read_bytes())
        for file in ("config", "tokenizer", "tokenizer_config")
    )
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(layers)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    tokens = sorted(vocabulary := tokenizer["model"]["vocab"], key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if each in special else kinds.NORMAL for each in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    rotated = {"q_proj": heads, "k_proj": config["num_key_value_heads"]}
    for tensor, values in read_weights(Path(hf_hub_download(name, "model.safetensors"))):
        if count := rotated.get(tensor.split(".")[-2]):  # llama.cpp pairs these rows differently.
            halves = values.reshape(count, 2, -1, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        stored = values.astype(np.float16) if values.ndim > 1 else values
        writer.add_tensor(names.get_name(tensor, try_suffixes=(".weight",)), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", help="a SmolLM2 model on Hugging Face")
    parser.add_argument("file", type=Path, help="its GGUF file; made if it is missing")
    parser.add_argument("--port", type=int, default=8089)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    if not arguments.file.exists():
        convert(arguments.name, arguments.file)
    params = xllamacpp.CommonParams()
    params.model.path = str(arguments.file)
    params.hostnames, params.port = ["127.0.0.1"], arguments.port
    params.n_ctx, params.n_parallel, params.cache_ram_mib = 4_096, 1, 0
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = arguments.threads
    server = xllamacpp.Server(params)
    print(f"MAILWEIR_LLM_URL={server.listening_address}/v1", flush=True)
    signal.pause()


if __name__ == "__main__":
    main()
