"""A small SigLIP with random weights, saved as the real one is."""

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers

from tests.metrics.sentences import WORDS

TOWER = {
    "hidden_size": 8,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}


def save_tiny_siglip(folder, words=WORDS, **sizes):
    tokens = {token: id for id, token in enumerate(["<pad>", "<unk>", *words])}
    tokenizer = Tokenizer(models.WordLevel(tokens, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(
        folder
    )
    hf.SiglipImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    special = {"pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 0}
    config = hf.SiglipConfig(
        text_config={**TOWER, **special, "vocab_size": len(tokens), "max_position_embeddings": 12},
        vision_config={**TOWER, **sizes, "image_size": 32, "patch_size": 16},
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        hf.SiglipModel(config).save_pretrained(folder)
    return folder
