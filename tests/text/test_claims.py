import pytest

from vidcap.text.claims import LONGEST_CLAIM, split_claims


@pytest.mark.parametrize(
    ("text", "claims", "orders"),
    [
        ("", [], []),
        (" ... ", [], []),
        ("a man and a woman sing", ["a man and a woman sing"], []),
        ("a dog runs . a cat sits .", ["a dog runs", "a cat sits"], []),
        ("Dr. Li adds 1.5 cups.", ["Dr. Li adds 1.5 cups"], []),
        ("1. Boil water\r\n2. Add rice", ["Boil water", "Add rice"], []),
        ("A man sings while a dog howls", ["A man sings", "a dog howls"], []),
        ("A man sits, then he eats.", ["A man sits", "he eats"], [(0, 1)]),
        ("A man sits. Then he eats.", ["A man sits", "Then he eats"], [(0, 1)]),
        ("A man eats after washing up", ["A man eats", "washing up"], [(1, 0)]),
        ("Before eating, he sits.", ["eating", "he sits"], [(1, 0)]),
        ("A dog runs after a red ball", ["A dog runs after a red ball"], []),
    ],
)
def test_claims_and_their_stated_order(text, claims, orders):
    account = split_claims(text)
    assert [claim.text for claim in account.claims] == claims
    assert list(account.orders) == orders
    assert all(text[claim.start :].startswith(claim.text) for claim in account.claims)


def test_a_text_with_no_punctuation_is_cut_and_loses_no_word():
    words = [len(claim.text.split()) for claim in split_claims("stir the soup " * 30).claims]
    assert sum(words) == 90
    assert max(words) <= LONGEST_CLAIM
