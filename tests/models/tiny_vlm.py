"""A small video-language model of each family, with random weights, saved as the real ones are."""

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

SIZE = 32  # Of a frame. Every family makes at least four tokens of it.
_TEXT = "a red green blue square circle paper star moves left right up down user assistant"
_LAYERS = {"num_hidden_layers": 2, "hidden_size": 32, "intermediate_size": 48}
_VISION = {**_LAYERS, "num_attention_heads": 2, "image_size": SIZE, "patch_size": 8}
_SQUARE = {"height": SIZE, "width": SIZE}
_TEMPLATE = (
    "{%% for m in messages %%}<|im_start|>{{ m.role }}\n{%% for c in m.content %%}"
    "{{ {'text': c.text, 'image': '%s', 'video': '%s'}[c.type] }}{%% endfor %%}<|im_end|>\n"
    "{%% endfor %%}"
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
        hf.SmolVLMVideoProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": SIZE}),
        image_seq_len=4,
        chat_template=_TEMPLATE % ("<image>", "<video>"),
    )
    return processor, hf.SmolVLMConfig(
        vision_config=_VISION,
        text_config=text | {"model_type": "llama"},
        image_token_id=ids["image_token_id"],
        pad_token_id=0,
    )


def _qwen(processor, config, video=None, **vision):
    tokenizer, ids, text = _tokenizer(
        image_token="<|image_pad|>",
        video_token="<|video_pad|>",
        vision_start_token="<|vision_start|>",
        vision_end_token="<|vision_end|>",
    )
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
    pixels = {"shortest_edge": 16**2, "longest_edge": 2**16}
    return processor(
        hf.Qwen2VLImageProcessor(patch_size=8),
        tokenizer,
        (video or hf.Qwen2VLVideoProcessor)(patch_size=8, size=pixels),
        chat_template=_TEMPLATE
        % tuple(f"<|vision_start|><|{kind}_pad|><|vision_end|>" for kind in ("image", "video")),
    ), config(
        vision_config={"depth": 2, "num_heads": 2, "patch_size": 8, "hidden_size": 32, **vision},
        text_config=text | {"rope_parameters": rope} | ({"head_dim": 16} if video else {}),
        **ids,
    )


def qwen2_vl():
    return _qwen(hf.Qwen2VLProcessor, hf.Qwen2VLConfig, embed_dim=16)


def qwen2_5_vl():
    vision = {"out_hidden_size": 32, "intermediate_size": 16, "fullatt_block_indexes": [1]}
    return _qwen(hf.Qwen2_5_VLProcessor, hf.Qwen2_5_VLConfig, window_size=32, **vision)


def qwen3_vl():
    vision = {"out_hidden_size": 32, "intermediate_size": 16, "num_position_embeddings": 16}
    classes = hf.Qwen3VLProcessor, hf.Qwen3VLConfig, hf.Qwen3VLVideoProcessor
    return _qwen(*classes, deepstack_visual_indexes=[0], **vision)


def llava_onevision():
    tokenizer, ids, text = _tokenizer(image_token="<image>", video_token="<video>")
    grid = {"image_grid_pinpoints": [[SIZE, SIZE], [SIZE, 2 * SIZE]]}
    processor = hf.LlavaOnevisionProcessor(
        hf.LlavaOnevisionImageProcessor(size=_SQUARE, **grid),
        tokenizer,
        hf.LlavaOnevisionVideoProcessor(size=_SQUARE),
        num_image_tokens=16,
        vision_feature_select_strategy="full",
        chat_template=_TEMPLATE % ("<image>", "<video>"),
    )
    return processor, hf.LlavaOnevisionConfig(
        vision_config=_VISION | {"model_type": "siglip_vision_model", "vision_use_head": False},
        text_config=text | {"model_type": "qwen2"},
        image_token_index=ids["image_token_id"],
        video_token_index=ids["video_token_id"],
        **grid,
    )


def internvl():
    tokenizer, ids, text = _tokenizer(
        context_image_token="<IMG_CONTEXT>",
        start_image_token="<img>",
        end_image_token="</img>",
        video_token="<video>",
    )
    processor = hf.InternVLProcessor(
        hf.GotOcr2ImageProcessor(size=_SQUARE),
        tokenizer,
        hf.InternVLVideoProcessor(size=_SQUARE),
        image_seq_length=4,
        chat_template=_TEMPLATE % ("<IMG_CONTEXT>", "<video>"),
    )
    return processor, hf.InternVLConfig(
        vision_config=_VISION | {"image_size": [SIZE] * 2, "patch_size": [8, 8]},
        text_config=text | {"model_type": "qwen2"},
        image_token_id=ids["context_image_token_id"],
        image_seq_length=4,
    )


def gemma3():
    """It takes no video, begins with a token of its own, and attends through a window."""
    tokenizer, ids, text = _tokenizer(
        bos_token="<bos>",
        boi_token="<start_of_image>",
        eoi_token="<end_of_image>",
        image_token="<image_soft_token>",
    )
    tokenizer.add_bos_token = True
    template = "{{ bos_token }}" + _TEMPLATE % ("<start_of_image>", "")
    processor = hf.Gemma3Processor(
        hf.Gemma3ImageProcessor(size=_SQUARE), tokenizer, template, image_seq_length=4
    )
    window = {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
    return processor, hf.Gemma3Config(
        vision_config=_VISION | {"vision_use_head": False},
        text_config=text | window | {"head_dim": 16, "tie_word_embeddings": False},
        mm_tokens_per_image=4,
        tie_word_embeddings=False,
        **{name.replace("_id", "_index"): id for name, id in ids.items() if "bos" not in name},
    )


FAMILIES = [smolvlm, qwen2_vl, qwen2_5_vl, llava_onevision]  # Those that take `input: images`.
ALL_FAMILIES = [*FAMILIES, qwen3_vl, internvl, gemma3]


def save_tiny_vlm(folder, family=smolvlm):
    """Returns the settings of its tower, as plain data."""
    processor, config = family()
    processor.save_pretrained(folder)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = hf.AutoModelForImageTextToText.from_config(config)
        for name, weight in model.named_parameters():
            if "mm_input_projection" in name:  # Gemma's starts at zero, and would see nothing.
                torch.nn.init.normal_(weight, std=0.2)
        model.save_pretrained(folder)
    return {"name": "vlm", "model": str(folder), "size": SIZE, "precision": "float32"}
