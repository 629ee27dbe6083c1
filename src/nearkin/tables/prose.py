"""The words of free text, in any script."""

import functools
import operator
import re
import unicodedata

# Thai and Lao, Myanmar, Khmer, kana and Han: scripts that put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_EMOJI = "\U0001f000-\U0001faff"
# Lowers letters and blanks what is in no word, which is several times as quick as the pattern.
_ASCII_WORDS = re.sub(rb"[^\w$]", b" ", bytes(range(256)).lower())


@functools.cache
def _unspaced_run() -> re.Pattern[str]:
    return re.compile(f"[{_UNSPACED}]+")


@functools.cache
def _word() -> re.Pattern[str]:
    """Python's `\\w` leaves out combining marks, and so would cut a Hindi word at each vowel."""
    categories = {character: unicodedata.category(character) for character in map(chr, range(0x3300))}
    marks = "".join(character for character, category in categories.items() if category[0] == "M")
    symbols = "".join(character for character, category in categories.items() if category in ("Sc", "So"))
    return re.compile(rf"\w[\w{marks}]*|[{symbols}{_EMOJI}]")


def split_words(text: str) -> list[str]:
    """A text's words, currency signs and emoji, without their case or Unicode variants.

    In a script without spaces, each character is a word, and so is each pair of neighbours.

    >>> split_words("Größe: 5€, ＯＫ?"), split_words("去北京")
    (['grösse', '5', '€', 'ok'], ['去', '北', '京', '去北', '北京'])
    """  # noqa: RUF002
    if text.isascii():
        return text.encode().translate(_ASCII_WORDS).decode().replace("$", " $ ").split()
    text = unicodedata.normalize("NFKC", text).casefold()
    words = _word().findall(_unspaced_run().sub(" ", text))
    for run in _unspaced_run().findall(text):
        words += [*run, *map(operator.add, run, run[1:])]
    return words


def rough_words(text: str) -> list[str]:
    """About the words that a reader would see, as written. Without spaces, two characters make one."""
    return (text if text.isascii() else re.sub(f"[{_UNSPACED}]{{2}}", r"\g<0> ", text)).split()
