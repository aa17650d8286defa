"""A reward: the share of a caption's words that some reference has too."""

from vidcap.config.base import Count
from vidcap.config.rewards import RewardSettings
from vidcap.rewards.base import Reward
from vidcap.text.tokenize import ptb_tokens


class WordOverlap(Reward):
    class Settings(RewardSettings):
        least_words: Count = 6  # A shorter caption counts as this long.

    def score(self, caption, references):
        words = ptb_tokens(caption)
        known = {word for reference in references for word in ptb_tokens(reference)}
        return len(known.intersection(words)) / max(len(words), self.settings.least_words)
