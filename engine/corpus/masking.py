"""Masking e-mail addresses, handles, phone numbers and card numbers.

A text does not say which country it is from, and nearly any run of digits is a valid phone number
somewhere. So a number is judged by the words around it and by its shape, not by numbering plans.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count, pairwise

MASKED_KINDS = {
    "email": "e-mail address",
    "phone": "phone number",
    "card": "card number",
    "handle": "handle",
}

_EMAIL = re.compile(
    r"(?<![\w.%+'-])[\w.%+'-]{1,64}"
    r"(?: ?@ |@| @(?=\S{1,70}\.(?:com|org|net|edu|gov|[a-z]{2})\b))"  # "Ask @jo.lee" is a handle.
    r"[\w-]{1,63}(?:\.[\w-]{1,63})*\.[^\W\d_]{2,}"
)
# Addresses that are spelled out to evade collectors, such as "jo [at] example (dot) org".
_AT = r" ?[\[({<] ?(?:at|@) ?[\])}>] ?|[_-]at[_-]"
_DOT = r"(?:\.| ?[\[({<] ?(?:dot|\.) ?[\])}>] ?| dot )"
_PROVIDER = r"g(?:oogle)?mail|hotmail|outlook|yahoo|icloud|aol|proton(?:mail)?|gmx|yandex"
_SPELLED_EMAIL = re.compile(
    rf"(?<![\w.%+'-])(?:[\w%+'-]{{1,64}}{_DOT}){{0,3}}[\w%+'-]{{1,64}}"
    rf"(?:(?:{_AT}| ?@ |@|(?-i: AT ))[\w-]{{1,63}}| at (?:{_PROVIDER}))"
    rf"(?:{_DOT}[\w-]{{1,63}}){{0,3}}{_DOT}[a-z]{{2,}}"
    # A plain "at" before any other host needs a name that is no word, as "jo.lee" or "jo84" is.
    rf"|(?<![\w.%+'-])[a-z]{{1,30}}(?:(?:{_DOT}|_)[a-z\d]{{2,30}}|\d{{2,4}}) at [\w-]{{1,63}}"
    rf"(?:{_DOT}[\w-]{{1,63}}){{0,3}}{_DOT}(?:com|org|net|edu|gov|[a-z]{{2}})\b",
    re.I,
)
_AT_WORD = re.compile(r"(?<![a-z])at(?![a-z])|@", re.I)
_DOMAIN_ENDING = re.compile(r"\.[A-Za-z\])]")
_HANDLE = re.compile(
    r"<@[!&]?\w+(?:\|[^<>]{1,40})?>"  # Slack's and Discord's.
    r"|(?<![\w@])@(?!\d{1,4}(?:[ap]m|k|h)?\b)\w+(?:[.-](?![A-Z][a-z])\w+)*(?:@[\w.-]*\w)?"
    r"|(?<![\w/])/?u/[\w-]{3,}"  # Reddit's.
)
_DASH = r"\-‐‑‒–"
# In UTF-8, no script's digit begins with one of these. Deleting them is far quicker than a search.
_NO_DIGIT_BYTES = bytes(set(range(256)) - set(b"0123456789\xd9\xdb\xdf\xe0\xe1\xea\xef\xf0"))
_SEVEN_DIGITS = re.compile(rf"\d(?:[ ()./{_DASH}]{{0,3}}\d){{6}}")
_CARD = re.compile(
    rf"(?<![\d+])(?:\d{{4}}([ .{_DASH}]?|\ -\ )\d{{4}}\1\d{{4}}\1\d{{4}}(?:\d{{1,3}}|\1\d{{3}}\b)?"
    rf"|3\d{{3}}([ .{_DASH}]?)\d{{6}}\2\d{{4,5}})(?!\d)"
)
_GAP = rf"(?:[ ./{_DASH}]|\ ?[(){_DASH}/][ .-]?)"
_NUMBER = re.compile(rf"(?<!\d)(?:\(?\+ ?|\((?=\d{{1,5}}\)))?\d(?:{_GAP}?\d){{6,}}")
_MOST_DIGITS = 40  # A longer run is masked unread, since matching its shape could be slow.
_SHORTEST_SERIES, _MOST_PAIRS = 4, 6  # No phone number has more pairs of digits.
_CONTEXT = 40  # The characters that are read on each side of a number.

# The shapes of numbers.
_YEAR = r"(?:1[5-9]|20)\d\d"
_DAY = r"[0-3]?\d"
_TO = rf" ?[{_DASH}] ?"
_CLOCK = r"(?:[01]\d|2[0-3])[0-5]\d"
_DATE = rf"{_DAY}([./-]){_DAY}\1(?:{_YEAR}|\d\d)(?!\1)|{_YEAR}([./-]){_DAY}\2{_DAY}"
_FULL_DATE = rf"(?:{_DAY}[./-]{_DAY}[./-]{_YEAR}|{_YEAR}[./-]{_DAY}[./-]{_DAY})"
_COMPACT_MONTH = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])"
_COMPACT_DATE = rf"{_COMPACT_MONTH}(?:0[1-9]|[12]\d|3[01])"
_TIME_OR_DECIMAL = re.compile(
    rf"(?:{_YEAR}\D+)+(?:{_YEAR}|\d\d)"  # Years.
    rf"|(?:(?:{_DATE})\D*)+(?:\d\d?(?:\.\d\d){{0,2}})?"  # Dates, and a time such as 14.30.
    rf"|{_FULL_DATE}(?:(?: |{_TO}){_CLOCK}){{1,2}}"  # A date, and times such as 1430.
    rf"|(?:\d{{1,2}}\.\d+(?:[ /{_DASH}]+|$))+"  # Small decimals, and times with no date.
    rf"|{_COMPACT_DATE}(?:\D+{_COMPACT_DATE})+|{_COMPACT_MONTH}{_TO}{_COMPACT_MONTH}"  # Periods.
    rf"|{_COMPACT_DATE}[ {_DASH}]?{_CLOCK}(?:[0-5]\d)?"  # A time stamp such as 20240101-1430.
    r"|[1-9]\d*\.\d\d?"  # A large decimal.
)
_LIKELY_QUANTITY = re.compile(
    rf"(?:[1-9]\d{{0,2}}(?:[ .]\d{{3}})*[ .]\d00(?: ?[/{_DASH}] ?)?)+"  # Round amounts.
    r"|[1-9](?:[ .]\d{3})+"  # Millions or billions, in groups of three digits.
    rf"|[1-9]\d*(?:[05][01]|99){_TO}[1-9]\d*(?:[05]0|[49]9)"  # A range with round ends.
    rf"|\d{{3}} {_YEAR}"  # A count before a year.
    r"|(?:\d\D+){3,}\d+"  # A list of digits.
    rf"|{_COMPACT_DATE}"
)
_AMOUNT = r"[1-9](?:\d{0,2}(?:[ .]\d{3})+|\d*)(?:\.\d\d?)?"
_POSSIBLE_QUANTITY = re.compile(rf"\+?{_AMOUNT}(?:(?:{_TO}| ?/ ?){_AMOUNT})?")
_LOCAL_PHONE = re.compile(rf"[2-9]\d\d[ {_DASH}]\d{{4}}")

# The words around numbers.
_CURRENCY = r"[$€£¥₹]|\b(?:EUR|USD|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|BRL|ZAR)\b"
_QUANTITY_BEFORE = re.compile(
    rf"(?:{_CURRENCY}|\b(?:rs\.?|costs?|priced?|worth|pp\.|pages)(?: of| between| about)?) ?$", re.I
)
_UNIT_AFTER = re.compile(
    rf" ?(?:(?:{_CURRENCY})(?! ?\d)|%|(?:dollars|euros?|pounds|francs|yen|yuan|rupees|pesos|kronor"
    r"|km|kg|miles|metres|meters|tons|tonnes|litres|liters|hectares|bytes|(?-i:AD|BCE?|CE))\b)",
    re.I,
)
_COUNTED_AFTER = re.compile(
    r" (?:people|inhabitants|residents|employees|users|votes|views|shares|units|words|years)\b",
    re.I,
)
_ISBN_BEFORE = re.compile(r"\bISBN(?:-1[03])?:? ?$", re.I)
_PHONE_WORD = r"tel|telephone|phone|call|ring|mobile|cell|fax|whatsapp"
_PHONE_NEARBY = re.compile(rf"\b(?:{_PHONE_WORD})\b\D{{0,16}}$", re.I)
_SOMEONES_NUMBER = r"(?:my|our|your|his|her|their) (?:\w+ )?number"
_PHONE_BEFORE = re.compile(
    rf"\b(?:(?:{_PHONE_WORD}|text|dial|contact|reach|message)(?:s|d|ed|ing)?"
    rf"|txt|sms|mob|ph|hotline|helpline|landline|{_SOMEONES_NUMBER})"
    r"(?:\W+(?:me|us|him|her|them|back|now|at|on|to|is|was|s|number|no))*[ .:#=-]*$",
    re.I,
)
_PHONE_AFTER = re.compile(rf" (?:is {_SOMEONES_NUMBER}|\((?:{_PHONE_WORD}|home|work)\))", re.I)


def masked(text: str, counts: Counter[str]) -> str:
    """Replace each address, number and handle by its kind, such as "[phone]", and count it."""
    text = masked_contacts(text, counts)
    if "@" in text or "u/" in text:
        text, found = _HANDLE.subn("[handle]", text)
        if found:
            counts["handle"] += found
    return text


def masked_contacts(text: str, counts: Counter[str]) -> str:
    """Mask addresses and numbers, but not handles, which may be the very accounts to compare.

    This errs towards masking: any long number that is not plainly a date or an amount goes.
    """

    def mask(kind: str) -> str:
        counts[kind] += 1
        return f"[{kind}]"

    if "@" in text:
        text = _EMAIL.sub(lambda _: mask("email"), text)
    if ("dot" in text or "DOT" in text or _DOMAIN_ENDING.search(text)) and _AT_WORD.search(text):
        text = _SPELLED_EMAIL.sub(lambda _: mask("email"), text)
    digits = text.encode(errors="replace").translate(None, _NO_DIGIT_BYTES)
    if len(digits) >= 7 and _SEVEN_DIGITS.search(text):
        text = _CARD.sub(lambda match: mask("card") if _is_card(match[0]) else match[0], text)
        text = _NUMBER.sub(lambda match: mask("phone") if _is_phone(match) else match[0], text)
    return text


def masked_labels(labels: Sequence[str]) -> list[str]:
    """Mask the labels of groups, and number those that change, as in "[email] 2".

    Different labels stay different. The numbers follow the labels' alphabetical order, so the same
    labels get the same numbers in whatever order they come, and a number tells nothing else.
    """
    changed = {}
    for label in sorted(set(labels), key=lambda label: (label.casefold(), label)):
        spaced = " ".join(label.split())
        if (hidden := masked_contacts(spaced, Counter())) != spaced:
            changed[label] = hidden
    taken = {label.casefold() for label in labels}
    numbers = {hidden.casefold(): count(1) for hidden in changed.values()}
    safe = {}
    for label, hidden in changed.items():
        candidates = (f"{hidden} {number}" for number in numbers[hidden.casefold()])
        safe[label] = next(name for name in candidates if name.casefold() not in taken)
    return [safe.get(label, label) for label in labels]


def _is_card(number: str) -> bool:
    return not (_TIME_OR_DECIMAL.fullmatch(number) or _is_likely_quantity(number))


def _is_likely_quantity(number: str) -> bool:
    return bool(_LIKELY_QUANTITY.fullmatch(number)) or _is_series(number)


def _is_series(number: str) -> bool:
    """Say whether it is a list such as "10 20 30 40 50", whose order a phone number lacks."""
    parts = re.findall(r"\d+", number)
    if len(parts) < _SHORTEST_SERIES or any(part != str(int(part)) for part in parts):
        return False
    values = list(map(int, parts))
    steps = {later - earlier for earlier, later in pairwise(values)}
    if len(steps) == 1 or all(value % 5 == 0 for value in values):
        return True
    is_sorted = min(steps) >= 0 or max(steps) <= 0
    return max(values) < 100 and (is_sorted or len(values) > _MOST_PAIRS)


def _is_phone(match: re.Match[str]) -> bool:
    """Decide on a run of seven digits or more, by the strongest evidence that there is."""
    number = match[0]
    digits = sum(map(str.isdigit, number))
    if digits >= _MOST_DIGITS:
        return True
    before = match.string[max(0, match.start() - _CONTEXT) : match.start()]
    after = match.string[match.end() : match.end() + _CONTEXT]
    may_be_quantity = bool(_POSSIBLE_QUANTITY.fullmatch(number))

    if may_be_quantity and (_QUANTITY_BEFORE.search(before) or _UNIT_AFTER.match(after)):
        return False
    if "+" in number:
        return True
    if _TIME_OR_DECIMAL.fullmatch(number) or _ISBN_BEFORE.search(before):
        return False
    if _PHONE_BEFORE.search(before) or _PHONE_AFTER.match(after):
        return True
    if _is_likely_quantity(number) or (may_be_quantity and _COUNTED_AFTER.match(after)):
        return False
    return digits >= 9 or bool(_LOCAL_PHONE.fullmatch(number) or _PHONE_NEARBY.search(before))
