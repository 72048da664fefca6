"""What a column's heading says about its use."""

import re

_THING = r"(?:sample|cell|subject|patient|participant|respondent|row|record|case|item|user|image|customer|student)"
_ID = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid)|id[ _.-].*|name|index|idx|key|barcode|file[ _]?(name)?|no\.|nr\.?|#|unnamed: 0"
    rf"|__index_level_\d+__|row[ _.]?names?|{_THING}[ _.]?(id|no\.?|nr\.?|num|number|#|code|key|name)"
    r"|sample|cell|subject|patient|row|item|user|image|customer)|[a-zA-Z]*[a-z]I[dD]"
)
_KIND = re.compile(
    r"(country|region|state|county|city|area|site|station|company|product|gene|protein|compound|species|date|time"
    r"|year|wavelength)([ _](name|code))?",
    re.IGNORECASE,
)
_CODE = re.compile(r"(?i:(.*[ _.-])?(zip|(zip|post|postal)[ _]?code|(tele)?phone([ _]number)?))")
_WORDS_IN_ID = r"(?:[a-z]*(?:acid|lipid|[^n]oid|aid|uid|lid)|bid|grid|humid|mid|rapid)"
_KEY = re.compile(
    r"(?i:(.*[ _./-])?(no|nr|num|number|code|key|serial|index|ref|n°|nº|mrn|sku|isbn)\.?|.*(nummer|#))"
    rf"|.*[a-z](No|Nr|Num|Number|Code|Key)|(?i:{_THING}|(?!{_WORDS_IN_ID}$)[a-z]+id)"
)
_QUANTITY = re.compile(
    r"income|salary|wage|price|cost|revenue|sales|amount|balance|value|population|gdp|area|(?<!ac)count(?!r?y)|total|reads|weight"
    r"|mass|size|length|height|volume|distance|mileage|\bage\b|[(\[]",
    re.IGNORECASE,
)
_DATE = re.compile(r"(?i:(.*[ _.-])?(date|datum|datetime|timestamp|birthdate|dob)([ _.-].*)?)|.*[a-z]Date")
_CLASS = re.compile(r"(true[ _])?(labels?|class|cluster|gnd|target|category)([ _]id)?", re.IGNORECASE)
_CLASS_LIKE = re.compile(
    r"(.*[ _.-])?(label|class|cluster|target|species|variety|cultivar|diagnosis|outcome|cell[ _.]?type)s?([ _]name)?",
    re.IGNORECASE,
)


def is_id_name(name: str) -> bool:
    return _ID.fullmatch(name) is not None and not is_class_name(name)


def may_head_ids(name: str) -> bool:
    """Such as `country`, which is no country's name."""
    return is_id_name(name) or _KIND.fullmatch(name) is not None


def is_code_name(name: str) -> bool:
    """Such as `zip`: numbers that are no amounts, though they repeat."""
    return _CODE.fullmatch(name) is not None


def may_name_a_key(name: str) -> bool:
    """Such as `No` or `Order Number`, which name a key only if the cells agree: NO is also a gas."""
    return _KEY.fullmatch(name) is not None


def is_quantity_name(name: str) -> bool:
    return _QUANTITY.search(name) is not None


def is_date_name(name: str) -> bool:
    return _DATE.fullmatch(name) is not None


def is_class_name(name: str) -> bool:
    return _CLASS.fullmatch(name) is not None


def may_name_a_class(name: str) -> bool:
    """Such as `species`, which names a class only if the cells are categories."""
    return _CLASS_LIKE.fullmatch(name) is not None
