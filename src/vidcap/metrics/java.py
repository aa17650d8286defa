"""pycocoevalcap's two Java programs, each run once on all of its input.

Its own wrappers write into their install folder, hang or lose the cause when Java fails, and
pair captions with the wrong videos when one holds an unusual line break.
"""

import os
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from tqdm import tqdm

from vidcap.errors import VidcapError
from vidcap.metrics.scores import Array
from vidcap.metrics.totals import METEOR_WIDTH, summable_meteor
from vidcap.text.tokenize import PUNCTUATION, printable

HOW_TO_GET_JAVA = "`apt install default-jre-headless` or `conda install -c conda-forge openjdk`"
_OPTIONS = (
    "-Dfile.encoding=UTF-8",
    "-Duser.language=en",
    "-Duser.country=US",
    "-XX:+UseSerialGC",  # One thread: the job is given one core.
    "-XX:-UsePerfData",  # In containers its lock file clashes, and the warning goes to stdout.
)
# Whether a final "b." keeps its period depends on the next line, so that line is always this.
_SEPARATOR = "next"


def has_java() -> bool:
    """Without Java, macOS still has a `java`, which fails and says that it found no runtime."""
    try:
        java = subprocess.run(["java", "-version"], input=b"", capture_output=True)
    except OSError:
        return False
    return not (java.returncode and b"java runtime" in java.stderr.lower())


def install_folder() -> Path:
    spec = find_spec("pycocoevalcap")
    if spec is None or not spec.submodule_search_locations:
        raise VidcapError("Scoring needs pycocoevalcap. Run `pip install pycocoevalcap`.")
    return Path(next(iter(spec.submodule_search_locations)))


def java_tokenize(texts: Sequence[str]) -> list[str]:
    """Each text as its PTB tokens joined by spaces, in lower case and without punctuation."""
    program = ["-cp", "stanford-corenlp-3.4.1.jar", "edu.stanford.nlp.process.PTBTokenizer"]
    lines = [line for text in texts for line in (printable(text), _SEPARATOR)]
    answers = _run("tokenizer", [*program, "-preserveLines", "-lowerCase"], lines, len(lines))
    if set(answers[1::2]) - {_SEPARATOR}:
        raise _failure("tokenizer", "its lines do not match the captions")
    return [
        " ".join(token for token in answer.rstrip().split(" ") if token not in PUNCTUATION)
        for answer in answers[::2]
    ]


def meteor_statistics(captions: Sequence[str], references: Sequence[Sequence[str]]) -> Array:
    """METEOR's counts for each tokenised caption against the best of its references."""
    groups = ([*dict.fromkeys(own), text] for own, text in zip(references, captions, strict=True))
    lines = (" ||| ".join(["SCORE", *(t.replace("|||", "") for t in group)]) for group in groups)
    # No EVAL line is sent: that is where the jar reads numbers by the JVM's locale.
    program = ["-Xmx2G", "-jar", "meteor-1.5.jar", "-", "-", "-stdio", "-l", "en", "-norm"]
    # Left to find its table by itself, it fails on a path that has a space.
    answers = _run("meteor", [*program, "-a", "data/paraphrase-en.gz"], lines, len(captions))
    try:
        counts = np.array([answer.split() for answer in answers], float)
        return summable_meteor(counts.reshape(len(captions), METEOR_WIDTH))
    except ValueError as error:
        raise _failure("meteor", f"its answers are not counts: {answers[0][:200]}") from error


def _run(tool: str, arguments: Sequence[str], lines: Iterable[str], count: int) -> list[str]:
    """Run one of the programs, which answers each of the `count` lines with a line."""
    if not count:
        return []
    try:
        # With files for the other two streams, reading the answers can never block Java.
        with TemporaryFile() as questions, TemporaryFile() as errors:
            questions.writelines(f"{line}\n".encode() for line in lines)
            questions.seek(0)
            with subprocess.Popen(
                ["java", *_OPTIONS, *arguments],
                cwd=install_folder() / tool,
                env=os.environ | {"LC_ALL": "C.UTF-8"},  # Java reads paths by the locale.
                stdin=questions,
                stdout=subprocess.PIPE,
                stderr=errors,
            ) as java:
                output = tqdm(java.stdout or (), tool, count, leave=False, disable=None, delay=2)
                answers = [line.decode(errors="replace").rstrip("\r\n") for line in output]
            errors.seek(0)
            said = errors.read(4096).decode(errors="replace").split() or answers[:3]
    except OSError as error:
        raise _failure(tool, str(error)) from error
    if java.returncode or len(answers) != count:
        raise _failure(
            tool,
            f"exit status {java.returncode}, {len(answers)} of {count} lines answered: "
            f"{' '.join(said)[:400] or 'no message'}",
        )
    return answers


def _failure(tool: str, cause: str) -> VidcapError:
    return VidcapError(
        f"{shutil.which('java')} failed to run pycocoevalcap's {tool} ({cause}). Check that "
        f"`java -version` works and that 2 GB of memory is free, reinstall Java with "
        f"{HOW_TO_GET_JAVA}, or take it off the PATH to score without METEOR."
    )
