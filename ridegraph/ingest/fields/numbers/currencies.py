"""Catching amounts in several currencies, which cannot be compared."""

import re
from collections import Counter

from ridegraph.errors import InputError
from ridegraph.ingest.fields.numbers.spellings import currency_signs
from ridegraph.ingest.fields.typed_sheet import TypedSheet
from ridegraph.ingest.schema.rules import letters, plain_name
from ridegraph.ingest.schema.sheet import by_value

_FEW = 0.05  # of the amounts: so few in another currency are strays
_CURRENCY_HEADER = re.compile("(fare|price)?currency(code)?|moneda|moeda|devise|wahrung|币种")
_CODES = {  # what each sign can stand for
    "$": "USD CAD AUD NZD SGD HKD MXN COP CLP ARS BRL",
    "US$": "USD",
    "R$": "BRL",
    "€": "EUR",
    "£": "GBP EGP",
    "¥": "CNY JPY",
    "元": "CNY",
    "RMB": "CNY",
    "円": "JPY",
    "₹": "INR",
    "RS": "INR PKR",
    "S/": "PEN",
    "KR": "SEK NOK DKK",
    "ZŁ": "PLN",
    "RP": "IDR",
    "RM": "MYR",
}


def check_currency(typed: TypedSheet, name: str) -> None:
    """Leave out the few amounts of a number field that are in another currency than the rest.

    The signs in its cells tell the currency, or else a column of currencies does.

    Raises:
        InputError: Over 5% of the amounts whose currency is known are in another one.
    """
    signs, sign_column = currency_signs(typed.cells(name)), name
    for extra in typed.layout.extras:
        if _CURRENCY_HEADER.fullmatch(letters(typed.header(extra))) and not signs.count():
            signs, sign_column = typed.text(extra), extra
    signs = by_value(signs.where(typed.rows[name].notna()), lambda values: values.str.upper().str.rstrip("."))
    counts = signs.value_counts()
    if len(counts) < 2:
        return
    codes = {sign: _CODES.get(str(sign), str(sign)).split() for sign in counts.index}
    votes: Counter[str] = Counter()
    for sign, possible in codes.items():
        votes.update(dict.fromkeys(possible, counts[sign]))
    usual = votes.most_common(1)[0][0]
    foreign = signs.isin([sign for sign, possible in codes.items() if usual not in possible])
    if foreign.sum() > _FEW * signs.count():
        raise InputError(
            f"{typed.where(sign_column, foreign)}: {typed.header(name)!r} mixes the currencies "
            f"{signs[~foreign].dropna().iloc[0][:10]} and {signs[foreign].iloc[0][:10]}. Convert the amounts to one, "
            f"or leave them out with --ignore {plain_name(typed.header(name))}."
        )
    typed.drop(name, foreign, "is in another currency than the rest")
