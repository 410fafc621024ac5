"""The named codes: for each name, its variants, the default first."""

# Optimum distance spectrum codes of Frenger, Orten and Ottosson, as IT++ lists them, from K=3 up.
_BEST = {
    "1/2": "7,5 15,17 23,35 53,75 171,133 247,371 561,753 1151,1753 3345,3613 5261,7173"
    " 12767,16461 27251,37363 63057,44735 126723,152711",
    "1/3": "5,7,7 13,15,17 25,33,37 47,53,75 133,165,171 225,331,367 575,623,727"
    " 1233,1375,1671 2335,2531,3477 5745,6471,7553 13261,15167,17451",
    "1/4": "5,5,7,7 13,15,15,17 25,27,33,37 51,55,67,77 117,127,155,171 231,273,327,375"
    " 473,513,671,765 1173,1325,1467,1751 2565,2747,3311,3723",
}
_DVB = {"2/3": "1101", "3/4": "110110", "5/6": "1101100110", "7/8": "11010101100110"}
_WIFI = {"2/3": "1110", "3/4": "111001", "5/6": "1110011001"}
_M17 = {"p1": "1101" * 15 + "1", "p2": "111111111110", "p3": "11111110"}
# The best patterns that `search_puncturing` finds, at the rates of DVB. k7 takes DVB's own.
_PATTERNS = {
    "k3": "1110 111001 1110010101 11100101010101",
    "k4": "1110 111001 1101100101 11010101011001",
    "k5": "1110 111100 1101101010 11011001011010",
    "k6": "1101 110101 1101010101 11010111001100",
    "k7": " ".join(_DVB.values()),
    "k8": "1101 111001 1110100101 11011001100101",
    "k9": "1110 111010 1101101001 11101000110101",
}


def _punctured(mother: str, patterns: dict[str, str]) -> dict[str, str]:
    return {rate: f"{mother}:p={pattern}" for rate, pattern in patterns.items()}


def _best_codes() -> dict[str, dict[str, str]]:
    names: dict[str, dict[str, str]] = {}
    for rate, codes in _BEST.items():
        for length, text in enumerate(codes.split(), start=3):
            names.setdefault(f"k{length}", {})[rate] = text
    for name, patterns in _PATTERNS.items():
        names[name] |= _punctured(
            names[name]["1/2"], dict(zip(_DVB, patterns.split(), strict=True))
        )
    return names


STANDARDS = {
    "ccsds": {"1/2": "171,133i", **_punctured("171,133", _DVB)},
    "voyager": {"1/2": "133i,171"},
    "dvb": {"1/2": "171,133", **_punctured("171,133", _DVB)},
    "wifi": {"1/2": "133,171", **_punctured("133,171", _WIFI)},
    "wimax": {"1/2": "171,133"},
    "lte": {"1/3": "133,171,165:tailbite"},
    "lte-rsc": {"1/2": "13,15:fb=13"},
    "gsm": {"1/2": "23,33"},
    "umts": {"1/2": "561,753", "1/3": "557,663,711"},
    "is95": {"1/2": "753,561", "1/3": "557,663,711"},
    "cdma2000": {"1/2": "753,561", "1/3": "557,663,711"},
    "dab": {"1/4": "133,171,145,133"},
    "galileo": {"1/2": "171,133i"},
    "m17": {"1/2": "23,35", **_punctured("23,35", _M17)},
    "cassini": {"1/6": "46321i,51271,70535i,63667,73277i,76513"},
}
NAMES = {"uncoded": {"1/1": "1"}, **_best_codes(), **STANDARDS}
