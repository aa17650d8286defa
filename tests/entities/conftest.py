import json

import pytest

TAGGED = [
    "a/DT man/NN is/VBZ/be riding/VBG/ride red/JJ horses/NNS/horse",
    "the/DT women/NNS/woman can/MD cook/VB quickly/RB in/IN paris/NNP",
    "a/DT bigger/JJR/big dog/NN ran/VBD/run",
]
UNIVERSAL = {"NN": "NOUN", "VB": "VERB", "JJ": "ADJ", "DT": "DET"}


@pytest.fixture(scope="session")
def stanza_folder(tmp_path_factory):
    """Real stanza models, trained on three sentences and laid out as a download would be."""
    from stanza.models import lemmatizer, tagger

    folder = tmp_path_factory.mktemp("stanza")
    lines = []
    for sentence in TAGGED * 8:
        for index, token in enumerate(sentence.split(), start=1):
            word, tag, lemma = [*token.split("/"), token.split("/")[0]][:3]
            columns = [index, word, lemma, UNIVERSAL.get(tag[:2], "X"), tag, "_", index - 1, "dep"]
            lines.append("\t".join(map(str, columns)) + "\t_\t_")
        lines.append("")
    data = folder / "sentences.conllu"
    data.write_text("\n".join(lines) + "\n")

    def train(module, processor, options):
        files = ["--train_file", data, "--eval_file", data, "--output_file", folder / "out.conllu"]
        model = ["--save_dir", folder / "en" / processor, "--save_name", "tiny.pt"]
        module.main([*map(str, files + model), "--shorthand", "en_tiny", *options.split()])

    train(
        tagger,
        "pos",
        "--lang en --no_pretrain --no_char --max_steps 60 --eval_interval 60 --lr 0.02 "
        "--hidden_dim 16 --num_layers 1 --deep_biaff_hidden_dim 16 --word_emb_dim 16 "
        "--composite_deep_biaff_hidden_dim 16 --dropout 0 --word_dropout 0",
    )
    train(lemmatizer, "lemma", "--dict_only")
    models = dict.fromkeys(["tokenize", "pos", "lemma"], "tiny")
    english = {name: {"tiny": {}} for name in models} | {"packages": {"default": models}}
    (folder / "resources.json").write_text(json.dumps({"en": english}))
    return folder
