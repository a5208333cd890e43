"""What is masked in a user's texts and in the labels of their groups. The sentences are made up."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.corpus.masking import masked, masked_labels

# Braces mark each number that must become [phone].
PHONES = [
    "text me at {555 1234}",
    "call {612 345 600}",
    "Call us on {900 100 200}, day or night.",
    "Tel.: {2345 6700}",
    "My number is {5551234}.",
    "Her mobile number is {9123 4567}",
    "You can reach him at {555.1234} after six.",
    "WhatsApp {98765 43200}",
    "SMS {1234567} to stop.",
    "Dial {500-1500} for the desk.",
    "contact: {22 33 44 55}",
    "{9123 4567} is my number",
    "Jo, {2345 6789} (mobile)",
    "Ask for Jo on {555 1234}.",
    "I had a call from {299-1234} again.",
    "It is {555-0100}, $20 an hour.",
    "Ring {555-0100} $20 an hour.",
    "I paid in EUR. {612 345 678} is the shop.",
    "Call {612 345 678} people say.",
    "Try {(555) 123-4567} or {555.123.4567}.",
    "Try {1-800-555-0199}.",
    "Try {+44 (0)20 7946 0958}.",
    "Try {+34 612 345 600}.",
    "Try {+4915112345678}.",
    "Try {020 7946 0958}.",
    "Try {06.12.34.56.78}.",
    "Try {030/1234567}.",
    "Try {0800 000 000}.",
    "Try {612 345 678}.",
    "Try {(11) 91234-5678}.",
    "Try {03-1234-5678}.",
    "On Monday 5th, phone {0412 345 600}.",
]
OTHERS = [
    "EUR 1 250 345 678",
    "It made $1 250 345 678 and then € 250 345 678.",
    "A debt of 250.345.678 € remains.",
    "Rs. 123456789 were lost.",
    "The budget is 912 345 678 euros.",
    "It rose by +1 250 345 dollars.",
    "299-1299 dollars",
    "My phone cost 329-1234 dollars.",
    "The phone costs 349-1149.",
    "They are priced between 215-1075.",
    "See pp. 987-1012.",
    "It lasted 476-1453 AD.",
    "It is 384 400 123 km away.",
    "India has 1 428 627 663 of them.",
    "Some 331 449 281 people live there.",
    "The total was 1234567.89 in all.",
    "12/03/2024 1430",
    "Call on 12/03/2024 1430 or 2024-03-12 0915.",
    "Open 12.03.2024 0900-1730.",
    "Logged at 2024-03-12 14:30:59 and 12.03.2024 14.30.59.",
    "Call 9.00-17.00 on weekdays.",
    "I had that phone 2019-2021.",
    "We sold 300 2024 calendars.",
    "The text has 1234567 letters.",
    "A number of 2345678 was given.",
    "ISBN 978-0-306-40615-7",
    "Incomes of 25000-49999 and firms of 500-1499.",
    "Rate it 1 2 3 4 5 6 7 8 9 10.",
    "In 2000 2004 2008 2012 it was 100 000 000.",
    "Pi is 3.14159265.",
]


@pytest.mark.parametrize("marked", PHONES)
def test_phone_numbers_are_masked(marked):
    parts = marked.replace("}", "{").split("{")
    counts = Counter()
    assert masked("".join(parts), counts) == "[phone]".join(parts[::2])
    assert counts == {"phone": len(parts) // 2}


@pytest.mark.parametrize("text", OTHERS)
def test_amounts_dates_and_ranges_stay(text):
    assert masked(text, Counter()) == text


def test_labels_that_are_addresses_or_numbers_are_masked_and_numbered():
    labels = ["zoe@example.com", "Staff", "Al <al@example.com>", "al@example.org", "555\xa00100"]
    assert masked_labels(labels) == [
        "[email] 2",
        "Staff",
        "Al <[email]> 1",
        "[email] 1",
        "[phone] 1",
    ]


def test_ordinary_labels_stay():
    labels = ["18-24", "25000-49999", "2019-2020", "2024-03-12", "@home", " two  spaces ", ""]
    assert masked_labels(labels) == labels


@given(st.lists(st.sampled_from(["a@b.org", "c@d.org", "[email] 1", "[Email] 2", "555-0100", "x"])))
def test_masked_labels_are_distinct_and_do_not_depend_on_their_order(labels):
    safe = masked_labels(labels)
    assert len({label.lower() for label in safe}) == len(set(labels))
    assert masked_labels(labels[::-1]) == safe[::-1]
    assert masked_labels(safe) == safe


@pytest.mark.parametrize(
    "address",
    [
        "jo [at] example.com",
        "jo(at)example(dot)co(dot)uk",
        "jo.lee AT example DOT org",
        "jo at gmail dot com",
        "jo84 at example.org",
        "jo@example dot com",
    ],
)
def test_an_address_that_is_spelled_out_is_masked(address):
    assert masked(f"Write to {address} today.", Counter()) == "Write to [email] today."


@pytest.mark.parametrize("handle", ["@jo_84", "@jo.lee", "u/jo-lee", "/u/jolee", "<@U02AB>"])
def test_a_handle_is_masked_in_a_text_but_may_label_a_group(handle):
    assert masked(f"Ask {handle}.", Counter()) == "Ask [handle]."
    assert masked_labels([handle]) == [handle]


@pytest.mark.parametrize(
    "text",
    [
        "20240101-20240630",
        "202401-202406 and 20240101 1430",
        "10 20 30 40 50",
        "12 15 19 24 31",
        "100 200 300 400",
        "I got it at example.com, in the dot com years.",
        "We met @ noon, or @5pm, for the menu/drinks.",
    ],
)
def test_periods_series_and_other_uses_of_at_are_not_masked(text):
    assert masked(text, Counter()) == text
