import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from icu4py.breakers import WordBreaker

from mailweir.message import read_message
from mailweir.text.armour import without_armour
from mailweir.text.confusables import skeleton
from mailweir.text.normalise import clean
from mailweir.text.patterns import take_patterns
from mailweir.text.words import Disguise, _words, split_words
from support import mail


def read(text):
    return read_message(mail(text))


@pytest.mark.parametrize(("text", "words"), [
    ("Don't—it’s 'fine', e-mail!", "don't it's fine e mail"),
    ("Příští SCHŮZKA", "příští schůzka"),
    ("नमस्ते, आप कैसे हैं?", "नमस्ते आप कैसे हैं"),
    ("明天的会议取消OK", "明天 的 会议 取消 ok"),
    ("会議は木曜日です", "会議 は 木曜日 です"),
    ("ภาษาไทยง่าย", "ภาษา ไทย ง่าย"),
    ("ສະບາຍດີທຸກຄົນ", "ສະບາຍດີ ທຸກຄົນ"),
    ("Brand™ ok👍🏽fine", "brand ok fine"),
])  # fmt: skip
def test_words_in_every_script(text, words):
    assert read(text).words == words.split()


@pytest.mark.parametrize("text", ["ខ្ញុំស្រលាញ់ភាសាខ្មែរ", "ကျွန်တော်ကျောင်းသွားမယ်"])
def test_khmer_and_burmese_are_split(text):
    words = read(text).words
    assert len(words) > 1
    assert "".join(words) == clean(text)[0]


@pytest.mark.parametrize(("text", "word", "disguise"), [
    ("𝐅𝐑𝐄𝐄", "free", Disguise()),
    ("ＦＲＥＥ", "free", Disguise()),
    ("pa\u200bss\u2060word", "password", Disguise(invisible=2)),
    ("p\xada\xads\xads\xadword", "password", Disguise(invisible=1)),
    ("Pаypаl", "paypal", Disguise(mixed=1)),
    ("ΒΑΝK", "bank", Disguise(mixed=1)),
    ("пoдapoк", "подарок", Disguise(mixed=1)),
    ("v1agra", "viagra", Disguise(leet=1)),
    ("P4SSW0RD", "password", Disguise(leet=1)),
    ("c1ick", "click", Disguise(leet=1)),
    ("fr33", "free", Disguise(leet=1)),
])  # fmt: skip
def test_disguises_are_undone_and_counted(text, word, disguise):
    message = read(text)
    assert (message.words, message.disguise) == ([word], disguise)


@pytest.mark.parametrize("text", [
    "Donau\xaddampf\xadschiff", "می\u200cخواهم", "👩\u200d🔬 lab", "Preview \u200c\xa0\u034f\u200c",
    "přesuneme", "сахар", "iPhoneов", "Googleя", "5 μm", "mp3 b2b sha256sum python3 i18n html5 1st a1b3c4 aB3dE",
])  # fmt: skip
def test_ordinary_writing_is_no_disguise(text):
    assert read(text).disguise == Disguise()


@pytest.mark.parametrize(("fake", "real"), [("paypa1", "paypal"), ("rnicros0ft", "microsoft"), ("аррle", "apple")])  # fmt: skip
def test_lookalikes_share_a_skeleton(fake, real):
    assert skeleton(fake) == skeleton(real) != skeleton(real + "s")


@pytest.mark.parametrize(("text", "kind"), [
    ("https://a.example/x", "url"), ("a.b@example.org", "email"), ("192.0.2.1", "ip"),
    ("1BoatSLRHtKNngkdXEeobR76b53LETtpyT", "btc"), ("bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4", "btc"),
    ("4111 1111 1111 1111", "card"), ("+1 (202) 555-0143", "phone"), ("020 7946 0958", "phone"),
    ("$1,250.00", "money"), ("12,50 €", "money"), ("300 USD", "money"),
])  # fmt: skip
def test_patterns_are_taken_out(text, kind):
    message = read(f"before {text} after")
    assert (message.patterns, message.words) == ({kind}, ["before", "after"])


@pytest.mark.parametrize("text", [
    "2025-03-04 09:12", "01.03.2025", "3.14159265358", "4111 1111 1111 1112", "300.1.2.3",
    "1 2 3 4 5 6 7 8 9", "order 123456789", "1f3a5b7c9d1e3f5a7b9c1d3e5f7a9b1c",
])  # fmt: skip
def test_other_numbers_are_no_pattern(text):
    assert not read(text).patterns


@given(st.text("abcXY' ,!-\n", max_size=40))
def test_the_quick_split_follows_the_unicode_rules(text):
    theirs = [word.lower() for word in WordBreaker(text, "en") if re.search(r"\w", word)]
    assert split_words(text) == theirs


@given(st.text())
def test_words_are_never_empty_or_spaced(text):
    words = split_words(clean(text)[0])
    assert " ".join(words).split() == words


@given(st.text("ab1 .:/@$+()-\nhtp", max_size=60))
def test_text_without_patterns_is_unchanged_and_with_them_shorter(text):
    rest, kinds, _ = take_patterns(text, lambda host, has_path: has_path)
    assert len(rest) < len(text) if kinds else rest == text


@given(st.lists(st.sampled_from(["-----BEGIN PGP MESSAGE-----", "BEGIN:VCARD", "", "A:b", "=ab", "some prose"])))  # fmt: skip
def test_armour_never_takes_prose(lines):
    assert without_armour("\n".join(lines)).count("some prose") == lines.count("some prose")


TOKENS = ["Word", "v1agra", "42", "it's", "café", "pаypal", "x" * 33, "7" * 33, "«", "-", " ", " ", "\n"]  # fmt: skip


@given(st.lists(st.sampled_from(TOKENS)).map("".join))
def test_skipping_plain_words_changes_none(text):
    each = [_words(token.encode()) for token in re.split("[- \n]", text)]
    disguise = Disguise()
    assert split_words(text, disguise) == " ".join(words for words, _, _ in each).split()
    assert disguise == Disguise(0, sum(one[1] for one in each), sum(one[2] for one in each))


@given(st.text("ae \n\x01\u200b\u0301\xa0…ﬁé中", max_size=20), st.sampled_from([1, 99]))
def test_cleaning_is_nfkc_without_invisible_characters(text, times):
    text *= times
    assert clean(text)[0] == unicodedata.normalize("NFKC", re.sub("[\x01\u200b]", "", text))


@given(st.sampled_from(["http://", "https://"]), st.text("a.:/@?)(],", max_size=12))
def test_a_plain_link_is_taken_as_one_in_running_text(scheme, rest):
    def links(text):
        return take_patterns(text, lambda host, has_path: False).links

    assert links(f"see {scheme}{rest}") == links(f"see «{scheme}{rest}")


@given(st.text("ab \u00ad\u200bم", max_size=7))
def test_a_split_is_a_run_of_invisibles_between_letters_but_no_lone_soft_hyphen(text):
    runs = re.findall("(?<=[ab])[\u00ad\u200b]++(?=[ab])", text)
    spelt_out = len(re.findall("\u00ad(?:[ab]\u00ad){3,}", text))
    assert clean(text)[1] == len(runs) - runs.count("\u00ad") + spelt_out
