# For `snakemake --sdm conda`. Jobs can also see the packages that Snakemake itself runs with, so
# this lists every library, and its Python should have the same minor version as that one.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - charset-normalizer>=3.5
  - h5py>=3.10
  - huggingface_hub>=1.32
  - jinja2>=3.1
  - markupsafe>=2.1
  - matplotlib-base>=3.8
  - num2words>=0.5
  - numpy>=2
  - openjdk>=11
  - openpyxl>=3.1
  - peft>=0.18
  - pillow>=10.1
  - pooch>=1.8
  - pycocoevalcap=1.2
  - pydantic>=2.12
  - pytorch>=2.9
  - pyyaml>=6
  - requests>=2.31
  - sacremoses>=0.0.53
  - safetensors>=0.4
  - scipy>=1.12
  - sentencepiece>=0.2
  - stanza>=1.10
  - tensorboard>=2.16
  - timm>=1.0.20
  - tokenizers>=0.20
  - torchvision>=0.24
  - tqdm>=4.66
  - transformers>=5
  - pip
  - pip:
      - av>=18 # conda-forge has no such build for Python 3.11
      - HanTa>=1.1 # not on conda-forge
      - scenedetect-headless>=0.7 # with the OpenCV that needs no display
