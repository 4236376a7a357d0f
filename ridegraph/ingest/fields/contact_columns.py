"""Recognising columns of people's names, phone numbers, e-mail and home addresses, which are not stored."""

import re

import pandas as pd

from ridegraph.ingest.schema.rules import letters
from ridegraph.ingest.schema.sheet import as_text
from ridegraph.ingest.schema.tables import TABLES

_SAMPLE = 1000  # values, spread evenly over the column
_ENOUGH = 0.25  # of them: a column that mixes phone numbers with "none given" is still a column of phone numbers

# Headers are matched by their letters alone, in English, Spanish, Portuguese, French, German and Chinese.
_PERSON = (
    "passenger|pax|rider|customer|cust|client|user|guest|member|travell?er|booker|bookedby|caller|person|employee"
    "|driver|captain|chauffeur|courier|partner|owner|cardholder|accountholder|recipient|sender|emergency|contact"
    "|pasajer[oa]|passageir[oa]|cliente|usuari[oa]|conductora?|chofer|motorista|contacto|contato|passager|conducteur"
    "|fahrgast|fahrer|kunden?|kontakt|乘客|司机|驾驶员|用户|客户|联系人?"
)
_QUALIFIER = (
    "first|last|full|given|family|middle|maiden|legal|real|display|preferred|primary|secondary|alt|work|personal"
    "|completo?|primer|primeiro|segundo|paterno|materno|famille|voller|真实|of|the|and|del?|d[aou]|[syefl]|[0-9]"
)
_NAME = "(sur|fore|nick|vor|nach|familien)?names?|nombres?|apellidos?|(sobre)?nome|(pre)?nom|姓名|名字|名称|昵称|姓|名"
_PHONE = (
    "(tele|cell|mobile)?phone|mobile|tel|msisdn|whatsapp|fax|telefon[oe]?|celular|movil|fone|portable|handy|mobil"
    "|rufnummer|电话|手机"
)
_EMAIL = "e?mail|correo(electronico)?|courriel|(电子)?(邮箱|邮件)"
_ADDRESS = "(street)?address(line)?|direccion|endereco|adresse|anschrift|地址"
_HOME = "home|billing|postal|mailing|residential|domicilio|residencial|wohn|住址|家庭"


def _header(subject: str, *others: str) -> re.Pattern[str]:
    """Return a pattern for a header that says only the subject and whose it is: driver_name, but not zone_name."""
    around = "|".join([_PERSON, _QUALIFIER, *others])
    return re.compile(f"(?:{around}){{0,4}}(?:{subject})(?:{around}|{subject}){{0,4}}")


_NAME_HEADER, _PERSON_HEADER = _header(_NAME), _header(_PERSON)
_PHONE_HEADER = _header(_PHONE, "number|num|no|nr|numero|nummer|号码?", _HOME)
_EMAIL_HEADER = _header(_EMAIL, _ADDRESS, "id")
_ADDRESS_HEADER = _header(f"{_ADDRESS}|domicilio|住址", _HOME)
_MENTIONS_PHONE = re.compile(
    r"phone|mobil|msisdn|whatsapp|telefon|celular|movil|handy|contac?t|kontakt|电话|手机|联系|(^|_)(tel|cell|mob|ph)(_|$)"
)

_EMAIL_ADDRESS = r"[^\s@,;|<>]+@[^\s@,;|<>]+\.[A-Za-z]{2,}"
_PHONE_NUMBER = (  # written as nothing else is; bare digits may as well be a census tract or a time
    r"\+[0-9]{8,15}\b|\+[0-9]{1,3}(?:[ .(-]{1,2}[0-9]{1,10}\)?){2,6}|\+[0-9]{1,3}[ -][0-9]{7,12}"
    r"|\([0-9]{2,4}\) ?[0-9]{3,5}[ .-]?[0-9]{4}\b"
)
_GROUPED_PHONE_NUMBER = r"(?:1-)?[0-9]{3}[ .-][0-9]{3,4}[ .-][0-9]{4}|0[0-9](?:[ .][0-9]{2}){4}|0[0-9]{2,4} [0-9 ]{6,9}"
_DIALLED = r"[+(]*(?:[0-9*xX][ ()./-]{0,2}){7,15}(?:\.0)?"
_DATE = r"[0-9]{4}[./-][0-9]{2}[./-][0-9]{2}|[0-9]{2}[./-][0-9]{2}[./-][0-9]{4}"
_FULL_NAME = r"\p{Lu}[\pL'.-]*,?(?: \pL[\pL'.-]*){0,3} \p{Lu}[\pL'.-]*"
_YES_OR_NO = r"(?i)[01](?:\.0)?|true|false|yes|no|[ynft]"
_PRODUCT_OR_COMPANY = (
    r"(?i)^(?:uber|lyft)|\b(?:lux|xl|suv|wav|taxi|cabs?|shared|pool|economy|comfort|premium|standard|executive|express"
    r"|inc|ltd|llc|gmbh|corp|company|app|web)\b"
)


def holds_contacts(table: str, column: str, values: pd.Series) -> bool:
    """Say whether an extra column of `table` holds people's contact details, by its plain name or by its values.

    `values` are a sheet's cells, or as stored: text or numbers. A field never counts, so an e-mail address
    can serve as an id. Nor does anything about a place of interest.
    """
    if table == "pois" or (table in TABLES and column in TABLES[table].fields):
        return False
    filled = values.dropna()
    sample = as_text(filled.iloc[:: len(filled) // _SAMPLE + 1]).astype("str")
    if len(sample) and sample.str.fullmatch(_YES_OR_NO).all():
        return False
    header = letters(column)
    return bool(
        _EMAIL_HEADER.fullmatch(header)
        or sample.str.contains(f"{_EMAIL_ADDRESS}|{_PHONE_NUMBER}|^(?:{_GROUPED_PHONE_NUMBER})$").mean() >= _ENOUGH
        or _holds_phone_numbers(column, sample)
        or _holds_names(table, header, sample)
        or _holds_home_addresses(table, header)
    )


def hints_at_contacts(column: str) -> bool:
    """Say whether a header plays any part in `holds_contacts`. Under any other, plain numbers are no contacts."""
    headers = (_EMAIL_HEADER, _PHONE_HEADER, _PERSON_HEADER, _NAME_HEADER, _ADDRESS_HEADER)
    return bool(_MENTIONS_PHONE.search(column)) or any(header.fullmatch(letters(column)) for header in headers)


def without_contacts(text: pd.Series) -> pd.Series:
    """Return the text with a placeholder for each e-mail address and unmistakable phone number in it."""
    return text.str.replace(f"{_EMAIL_ADDRESS}|{_PHONE_NUMBER}", "[contact]", regex=True)


def _holds_phone_numbers(column: str, sample: pd.Series) -> bool:
    """Say whether both the header and the values suggest phone numbers.

    A column called `phone` may give the make of the phone, and `mobile_booking` says only how a ride was booked.
    """
    if _PHONE_HEADER.fullmatch(letters(column)):
        return sample.empty or bool(sample.str.contains(r"[0-9](?:[^\pL]*[0-9]){3}").any())
    dialled = sample.str.fullmatch(_DIALLED) & ~sample.str.fullmatch(_DATE + r"|[0-9]{1,6}\.[0-9]+")
    return bool(_MENTIONS_PHONE.search(column) and dialled.mean() >= _ENOUGH)


def _holds_names(table: str, header: str, sample: pd.Series) -> bool:
    """Say whether a column holds people's names.

    Values alone cannot tell a person's name from a district's, so the header must speak of a name or a person.
    """
    is_trade_name = sample.str.contains(_PRODUCT_OR_COMPANY).mean() > 0.5
    if _PERSON_HEADER.fullmatch(header):
        return bool(sample.str.fullmatch(_FULL_NAME).mean() > 0.5 and not is_trade_name)
    if not _NAME_HEADER.fullmatch(header) or (len(sample) and not sample.str.contains(r"\pL").any()):
        return False
    if re.fullmatch("name|nombre|nome?|名称", header) and table not in ("drivers", "passengers"):
        return table == "rides" and not is_trade_name  # in the other tables, it is the name of a place
    return not (is_trade_name and re.search("client|customer|partner|owner", header))


def _holds_home_addresses(table: str, header: str) -> bool:
    """Say whether a header names somebody's address. A ride's own `address` is only a place on its way."""
    is_personal = table in ("drivers", "passengers") or re.search(f"{_PERSON}|{_HOME}", header)
    return bool(is_personal and _ADDRESS_HEADER.fullmatch(header))
