"""Which element a cell or a title of an AAS file names."""

import re

IRON = "Fe"
# Words that mean an element wherever they stand. Other symbols can be initials or words: Al, Li, As, K.
_CLEAR = {
    IRON: ("iron", "fer", "eisen", "hierro", "ferro"),
    "Zn": ("zinc", "zink"),
    "Cu": ("copper", "kupfer", "cuivre"),
    "Pb": ("blei", "plomb"),
    "Cd": ("cadmium",),
    "Mg": ("magnesium", "magnésium"),
    "Mn": ("manganese", "mangan", "manganèse"),
    "Ca": ("calcium",),
    "Ni": ("nickel",),
    "Cr": ("chromium", "chrom"),
    "Hg": ("mercury",),
    "Ag": ("silver",),
    "Au": ("gold",),
    "Na": ("sodium", "natrium"),
    "Se": ("selenium",),
}
_NAMES = {name: symbol for symbol, names in _CLEAR.items() for name in names}
_NAMES |= {"potassium": "K", "cobalt": "Co", "arsenic": "As", "aluminium": "Al", "aluminum": "Al", "lithium": "Li"}
_OTHERS = (
    "Al As B Ba Be Bi Ce Co Cs Dy Er Eu Ga Gd Ge Hf Ho In Ir K La Li Lu Mo Nb Nd Os P Pd Pr Pt Rb Re Rh Ru S Sb Sc Si "
    "Sm Sn Sr Ta Tb Te Th Ti Tl Tm U V W Y Yb Zr"
)
_ANY = _NAMES | {"lead": "Pb", "tin": "Sn"} | {symbol.lower(): symbol for symbol in (*_CLEAR, *_OTHERS.split())}
_WORD = re.compile(r"[^\W\d_]+")
_ALONE = re.compile(
    r"(?:total )?\d{0,3}([^\W\d_]+)[ _-]?(\d{3}[.,]\d+|\d{2,4})? ?(?:nm|total)?\s?(?:\(.*\))?[ ,:]*", re.IGNORECASE
)


def mentioned(text: str) -> set[str]:
    """The elements that free text clearly names."""
    found = set()
    for word in _WORD.findall(text):
        if word in _CLEAR or word in ("FE", "ZN", "CU"):
            found.add(word.title())
        elif word.lower() in _NAMES:
            found.add(_NAMES[word.lower()])
    return found


def element_in(cell: str) -> str:
    """The symbol in a cell that is known to hold an element. Empty if it names none, or several."""
    words = [word.lower() for word in _WORD.findall(cell)]
    found = mentioned(cell)
    if words and words[0] in _ANY:
        found.add(_ANY[words[0]])
    if "fe" in words:
        found.add(IRON)
    return found.pop() if len(found) == 1 else ""


def may_be_element(cell: str) -> bool:
    """Whether the cell holds an element and no more, such as `Zn`, `zinc`, `Al` or `K 766.49`."""
    found = _ALONE.fullmatch(cell)
    if not found or not element_in(cell):
        return False
    if is_clearly_element(cell) or found[1].lower() in ("fe", "zn", "cu", "pb", "lead", "tin"):
        return True
    return found[1] == "K" or (len(found[1]) == 2 and found[1].istitle())  # not NA, a rack's B12, or Y for yes


def is_clearly_element(cell: str) -> bool:
    """Whether the cell holds an element and no more, and cannot be someone's initials."""
    found = _ALONE.fullmatch(cell)
    if not found or not element_in(cell):
        return False
    has_wavelength = bool(found[2]) and not found[2].isdigit()
    return has_wavelength or bool(mentioned(cell))
