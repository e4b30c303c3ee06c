"""Tables 2 and 3 of Lepori, Linzen and McCoy (2020): accuracy in percent, the mean of three seeds."""

ENCODERS = ("bilstm", "dependency", "constituency", "head")
AUGMENTATION = 500

_TABLES = {
    0: {
        "0": (96.4, 95.5, 97.3, 97.2),
        "any": (70.8, 91.4, 90.2, 87.0),
        "1": (74.6, 91.9, 91.3, 88.7),
        "2": (59.7, 89.7, 87.1, 82.0),
        "3": (48.4, 87.6, 83.7, 77.0),
        "4": (41.0, 87.0, 80.8, 73.1),
        "constructed": (96.0, 73.8, 97.6, 97.3),
    },
    AUGMENTATION: {
        "0": (88.8, 94.9, 98.1, 97.2),
        "any": (77.1, 90.1, 91.9, 91.5),
        "1": (76.6, 90.8, 93.2, 92.8),
        "2": (78.5, 87.9, 88.1, 87.6),
        "3": (80.1, 85.2, 83.5, 83.3),
        "4": (81.1, 85.9, 78.4, 79.4),
        "constructed": (95.3, 75.8, 99.7, 99.8),
    },
}


def published_accuracy(encoder: str, size: int, row: str) -> float | None:
    """As a fraction, where the paper has one."""
    if encoder not in ENCODERS or row not in _TABLES.get(size, ()):
        return None
    return round(_TABLES[size][row][ENCODERS.index(encoder)] / 100, 3)
