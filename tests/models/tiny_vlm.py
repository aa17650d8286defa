"""A small video-language model of each family, with random weights, saved as the real ones are."""

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

SIZE = 32  # Of a frame. Every family makes at least four tokens of it.
_TEXT = "a red green blue square circle paper star moves left right up down user assistant"
_LAYERS = {"num_hidden_layers": 2, "hidden_size": 32, "intermediate_size": 48}
_VISION = {**_LAYERS, "num_attention_heads": 2, "image_size": SIZE, "patch_size": 8}
_TEMPLATE = (
    "{%% for m in messages %%}<|im_start|>{{ m.role }}\n{%% for c in m.content %%}"
    "{{ c.text if c.type == 'text' else '%s' }}{%% endfor %%}<|im_end|>\n{%% endfor %%}"
    "{%% if add_generation_prompt %%}<|im_start|>assistant\n{%% endif %%}"
)


def _tokenizer(**special):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    reserved = ["<pad>", "<|im_start|>", "<|im_end|>", *special.values()]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        special_tokens=reserved, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator([_TEXT], trainer)
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", eos_token="<|im_end|>", **special
    )
    ids = {f"{name}_id": tokenizer.convert_tokens_to_ids(token) for name, token in special.items()}
    text = _LAYERS | {"num_attention_heads": 2, "num_key_value_heads": 1, "initializer_range": 0.2}
    text |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    return tokenizer, ids, text | {"vocab_size": len(tokenizer) + 3}  # Real ones have spare rows.


def smolvlm():
    tokenizer, ids, text = _tokenizer(
        image_token="<image>",
        video_token="<video>",
        fake_image_token="<fake_token_around_image>",
        global_image_token="<global-img>",
    )
    processor = hf.SmolVLMProcessor(
        hf.SmolVLMImageProcessor(),
        tokenizer,
        hf.SmolVLMVideoProcessor(),
        chat_template=_TEMPLATE % "<image>",
    )
    return processor, hf.SmolVLMConfig(
        vision_config=_VISION,
        text_config=text | {"model_type": "llama"},
        image_token_id=ids["image_token_id"],
        pad_token_id=0,
    )


def _qwen(processor, config, **vision):
    tokenizer, ids, text = _tokenizer(
        image_token="<|image_pad|>",
        video_token="<|video_pad|>",
        vision_start_token="<|vision_start|>",
        vision_end_token="<|vision_end|>",
    )
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
    return processor(
        hf.Qwen2VLImageProcessor(patch_size=8),
        tokenizer,
        hf.Qwen2VLVideoProcessor(),
        chat_template=_TEMPLATE % "<|vision_start|><|image_pad|><|vision_end|>",
    ), config(
        vision_config={"depth": 2, "num_heads": 2, "patch_size": 8, "hidden_size": 32, **vision},
        text_config=text | {"rope_parameters": rope},
        **ids,
    )


def qwen2_vl():
    return _qwen(hf.Qwen2VLProcessor, hf.Qwen2VLConfig, embed_dim=16)


def qwen2_5_vl():
    vision = {"out_hidden_size": 32, "intermediate_size": 16, "fullatt_block_indexes": [1]}
    return _qwen(hf.Qwen2_5_VLProcessor, hf.Qwen2_5_VLConfig, window_size=32, **vision)


def llava_onevision():
    tokenizer, ids, text = _tokenizer(image_token="<image>", video_token="<video>")
    grid = {"image_grid_pinpoints": [[SIZE, SIZE], [SIZE, 2 * SIZE]]}
    processor = hf.LlavaOnevisionProcessor(
        hf.LlavaOnevisionImageProcessor(size={"height": SIZE, "width": SIZE}, **grid),
        tokenizer,
        hf.LlavaOnevisionVideoProcessor(),
        num_image_tokens=16,
        vision_feature_select_strategy="full",
        chat_template=_TEMPLATE % "<image>",
    )
    return processor, hf.LlavaOnevisionConfig(
        vision_config=_VISION | {"model_type": "siglip_vision_model", "vision_use_head": False},
        text_config=text | {"model_type": "qwen2"},
        image_token_index=ids["image_token_id"],
        video_token_index=ids["video_token_id"],
        **grid,
    )


FAMILIES = [smolvlm, qwen2_vl, qwen2_5_vl, llava_onevision]


def save_tiny_vlm(folder, family=smolvlm):
    """Returns the settings of its tower, as plain data."""
    processor, config = family()
    processor.save_pretrained(folder)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        hf.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    return {"name": "vlm", "model": str(folder), "size": SIZE, "precision": "float32"}
