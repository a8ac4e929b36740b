import pytest

from mailweir.message import read_message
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
