"""Build a vocabulary from the training captions."""

from harness import Job
from vidcap.config.text import TextSettings
from vidcap.corpus.clips import load_clips
from vidcap.text.vocabulary import Vocabulary

with Job(globals()["snakemake"]) as job:
    captions = [caption for clip in load_clips(job.input("clips")) for caption in clip.captions]
    Vocabulary.build(captions, job.settings("text", TextSettings)).save(job.output("vocabulary"))
