"""The one exception that bad input raises."""


class InputError(ValueError):
    """Bad input. The message is one line that names the file or setting, the cause and the remedy."""


def require_within(name: str, value: float, low: float, high: float, unit: str = "") -> None:
    """Refuse a number outside its range, NaN included."""
    if not low <= value <= high:
        raise InputError(f"The {name} is {value:g}: give a value from {low:g} to {high:g} {unit}".rstrip() + ".")


def require_seed(seed: int) -> None:
    if seed < 0:
        raise InputError(f"The seed is {seed}: give a whole number from 0 up.")
