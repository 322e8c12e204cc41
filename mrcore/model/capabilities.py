"""Capabilities: what a component declares so that it can be run faster, with the same results."""

from typing import Any


def capability(component: object, name: str, describes: tuple[str, ...]) -> Any:
    """Return a component's attribute `name`, or None if it has none that still holds.

    A capability describes the methods of the class that declares it. A subclass that overrides one
    of those methods loses the capability, unless it declares it again.
    """
    classes = type(component).__mro__
    declared_at = next((i for i, cls in enumerate(classes) if name in vars(cls)), None)
    if declared_at is None:
        return None
    for overrider in (component, *classes[:declared_at]):
        if any(method in getattr(overrider, "__dict__", ()) for method in describes):
            return None
    return getattr(component, name)
