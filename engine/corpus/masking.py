"""Masking e-mail addresses, phone numbers and card numbers."""

import re
from collections import Counter

_EMAIL = re.compile(
    r"(?<![\w.%+'-])[\w.%+'-]{1,64} ?@ ?[\w-]{1,63}(?:\.[\w-]{1,63})*\.[^\W\d_]{2,}"
)
_DASH = r"\-‐‑‒–"
_SEVEN_DIGITS = re.compile(rf"\d(?:[ ()./{_DASH}]{{0,3}}\d){{6}}")
_CARD = re.compile(
    rf"(?<![\d+])(?:\d{{4}}([ .{_DASH}]?|\ -\ )\d{{4}}\1\d{{4}}\1\d{{4}}(?:\d{{1,3}}|\1\d{{3}}\b)?"
    rf"|3\d{{3}}([ .{_DASH}]?)\d{{6}}\2\d{{4,5}})(?!\d)"
)
_GAP = rf"(?:[ ./{_DASH}]|\ ?[(){_DASH}/][ .-]?)"
_NUMBER = re.compile(rf"(?<![\d$€£])(?:\(?\+ ?|\((?=\d{{1,5}}\)))?\d(?:{_GAP}?\d){{6,}}")
_YEAR = r"(?:1[5-9]|20)\d\d"
_DAY = r"[0-3]?\d"
_DATE = rf"{_DAY}([./-]){_DAY}\1(?:{_YEAR}|\d\d)(?!\1)|{_YEAR}([./-]){_DAY}\2{_DAY}"
_NO_PHONE = re.compile(
    rf"(?:{_YEAR}\D+)+(?:{_YEAR}|\d\d)"  # Years.
    rf"|(?:(?:{_DATE})\D*)+(?:\d\d?(?:\.\d\d)?)?"  # Dates, and the time after one.
    rf"|(?:[1-9]\d{{0,2}}(?:[ .]\d{{3}})*[ .]\d00(?: ?[/{_DASH}] ?)?)+"  # Round amounts.
    rf"|[1-9]\d*[05]0 ?[{_DASH}] ?[1-9]\d*[05]0"  # A range.
    rf"|(?:\d{{1,2}}\.\d+(?:[ /{_DASH}]+|$))+"  # Decimals and times.
    r"|(?:\d\D+){3,}\d+"  # A list.
)
_LOCAL = re.compile(rf"[2-9]\d\d[{_DASH}]\d{{4}}")
_CUE = re.compile(r"\b(?:tel|telephone|phone|call|ring|mobile|cell|fax|whatsapp)\b\D{0,16}$", re.I)


def masked(text: str, counts: Counter[str]) -> str:
    """It errs towards masking: any long number that is not plainly a date or an amount goes."""

    def put(kind: str) -> str:
        counts[kind] += 1
        return f"[{kind}]"

    def phone(match: re.Match[str]) -> str:
        number, digits = match[0], sum(map(str.isdigit, match[0]))
        cued = "+" in number or _CUE.search(match.string, max(0, match.start() - 30), match.start())
        is_long = digits >= 9 or _LOCAL.fullmatch(number)
        is_other = digits < 40 and _NO_PHONE.fullmatch(number)
        return put("phone") if "+" in number or (not is_other and (is_long or cued)) else number

    if "@" in text:
        text = _EMAIL.sub(lambda _: put("email"), text)
    if _SEVEN_DIGITS.search(text):
        text = _CARD.sub(lambda m: m[0] if _NO_PHONE.fullmatch(m[0]) else put("card"), text)
        text = _NUMBER.sub(phone, text)
    return text
