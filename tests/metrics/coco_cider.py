"""pycocoevalcap's own CIDEr-D arithmetic, given the frequencies and the size of any corpus."""

import numpy as np
from pycocoevalcap.cider.cider_scorer import CiderScorer, cook_refs, cook_test


class _Documents(list):
    """pycocoevalcap takes its document count from the length of the list that it scores."""

    count = 0

    def __len__(self):
        return self.count


def coco_cider(corpus, sets, candidates):
    """`corpus` and `sets` are lists of reference lists; all sentences are strings."""
    scorer = CiderScorer()
    scorer.crefs = [cook_refs(references) for references in corpus]
    scorer.compute_doc_freq()
    scorer.crefs = _Documents(cook_refs(references) for references in sets)
    scorer.crefs.count = len(corpus)
    scorer.ctest = [cook_test(candidate) for candidate in candidates]
    return np.array(scorer.compute_cider())
