"""Tell a text's language from samples of its words, taken from start to end."""

from collections import Counter
from functools import cache
from itertools import chain

from turbohtml.detect import LanguageDetection, detect_language

from mailweir import data

# ISO 639-3, as the detector answers, to ISO 639-1.
_CODES = dict(
    pair.split(":")
    for pair in """
    afr:af aka:ak amh:am ara:ar aze:az bel:be ben:bn bul:bg cat:ca ces:cs cmn:zh cym:cy
    dan:da deu:de ell:el eng:en epo:eo est:et fin:fi fra:fr guj:gu heb:he hin:hi hrv:hr
    hun:hu hye:hy ind:id ita:it jav:jv jpn:ja kan:kn kat:ka khm:km kor:ko lav:lv
    lit:lt mal:ml mar:mr mkd:mk mya:my nep:ne nld:nl nob:nb ori:or pan:pa pes:fa pol:pl
    por:pt ron:ro rus:ru sin:si slk:sk slv:sl sna:sn spa:es srp:sr swe:sv tam:ta tel:te
    tgl:tl tha:th tuk:tk tur:tr ukr:uk urd:ur uzb:uz vie:vi yid:yi zul:zu
    """.split()
)
_LIVING = LanguageDetection(excluded=frozenset({"lat"}))  # Lists of English nouns pass for Latin.
_SAMPLES, _SAMPLE_WORDS = 8, 14
_COMMON_SHARE = 0.2  # Of a sample; in prose, a language's commonest words make up about 0.4.
_LEAD = 1.4  # Over the next language. Close relatives share too many words to reach it.


def language_of(words: list[str]) -> str | None:
    sample = _sample(words)
    if not "".join(sample).isalpha():
        sample = [word for word in sample if not word[0].isdigit()]
    # The detector picks the script by letters, and one Chinese letter can be a whole word.
    latin = max(sample, default="") < "\u0370"
    other_script = [] if latin else [word for word in sample if word[0] > "\u036f"]
    if 2 * len(other_script) > len(sample):
        sample = other_script
        if 2 * sum("\u0e80" <= word[0] <= "\u0eff" for word in sample) > len(sample):
            return "lo"  # The detector has no Lao.
        return _detected(sample)
    return _of_latin_script(sample)


def _of_latin_script(sample: list[str]) -> str | None:
    """Let the commonest words settle the clear cases, and overrule a guess that they do not back.

    The detector counts letter triples. It errs on short and jargon-laden text, and files a
    language that it lacks under one that it has: Irish as English.
    """
    languages_of = _common_words()
    common = list(filter(languages_of.__contains__, sample))
    votes = Counter(chain.from_iterable(map(languages_of.__getitem__, common)))
    (best, most), (_, second) = [*votes.most_common(), ("", 0), ("", 0)][:2]
    # One word, however often, may be chance: "to" is Polish and Finnish too.
    distinct = len(_words_by_language().get(best, frozenset()).intersection(common))
    if distinct > 1 and most >= max(_COMMON_SHARE * len(sample), _LEAD * second):
        return best
    guess = _detected(sample)
    overruled = distinct > 1 and guess in _words_by_language() and most >= 2 * votes[guess or ""]
    return best if overruled else guess


def _detected(sample: list[str]) -> str | None:
    found = detect_language(" ".join(sample), _LIVING).language
    return _CODES.get(found or "", found)


@cache
def _words_by_language() -> dict[str, frozenset[str]]:
    words_of: dict[str, frozenset[str]] = {}
    for language, *words in map(str.split, data.rows("common_words.txt")):
        words_of[language] = words_of.get(language, frozenset()).union(words)
    return words_of


@cache
def _common_words() -> dict[str, list[str]]:
    languages_of: dict[str, list[str]] = {}
    for language, *words in map(str.split, data.rows("common_words.txt")):
        for word in words:
            languages_of.setdefault(word, []).append(language)
    return languages_of


def _sample(words: list[str]) -> list[str]:
    if len(words) <= _SAMPLES * _SAMPLE_WORDS:
        return words
    step = len(words) / _SAMPLES
    sample = []
    for index in range(_SAMPLES):
        start = int((index + 0.5) * step) - _SAMPLE_WORDS // 2
        sample += words[start : start + _SAMPLE_WORDS]
    return sample
