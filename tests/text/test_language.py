from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailweir import data
from mailweir.message import read_message
from mailweir.text import language
from support import NOTE, mail

FINNISH = (
    "Kiitos maanantain muistiinpanoista. Kävin toisen luvun läpi ja siirsin taulukon liitteeseen. "
)


@pytest.mark.parametrize(("text", "language"), [
    (NOTE, "en"),
    ("Thanks, see you on Thursday", "en"),
    ("Vielen Dank für die Notizen, wir sehen uns am Donnerstag im Büro.", "de"),
    ("Obrigado pelas notas, vamos nos encontrar na quinta-feira com você.", "pt"),
    ("Go raibh maith agat as na nótaí, tá an dara caibidil léite agam agus tá sé go maith.", "ga"),
    (FINNISH, "fi"),
    ("星期四的会议改到下午三点，请带上 Microsoft PowerPoint presentation 的修改稿。", "zh"),
    ("木曜日の会議は午後三時に変更になりました。", "ja"),
    ("ຂອບໃຈສຳລັບບັນທຶກ ພົບກັນວັນພະຫັດ", "lo"),
    ("12345 https://a.example/the/quick/brown/fox", None),
    (FINNISH * 4 + "\n\n" + NOTE * 4, "en"),
    ("星期四的会议改到下午三点。" * 5 + "\n\n" + NOTE * 3, "en"),
])  # fmt: skip
def test_language(text, language):
    assert read_message(mail(text, subject="")).language == language


@given(st.lists(st.sampled_from("the of to de la que en die und der is het je na się jargon".split()), max_size=30))  # fmt: skip
def test_the_ballots_count_as_a_plain_tally_does(sample):
    rows = [row.split() for row in data.rows("common_words.txt")]
    votes = Counter(row[0] for word in sample for row in rows if word in row[1:])
    (best, most), (_, second) = [*votes.most_common(), ("", 0), ("", 0)][:2]
    backed = (
        len({word for word in sample for row in rows if row[0] == best and word in row[1:]}) > 1
    )
    guess = language._detected(sample)
    clear = most >= max(0.2 * len(sample), 1.4 * second)
    overruled = guess in [row[0] for row in rows] and most >= 2 * votes[guess]
    assert language.language_of(sample) == (best if backed and (clear or overruled) else guess)
