"""Announce the fields of a record's time."""

from mrcore import Derived, Importer, hookimpl


@hookimpl
def mr_fields(stored: tuple[str, ...], importer: Importer | None) -> list[Derived]:
    from mr_fields.calendar_fields import CALENDAR_FIELDS
    from mr_fields.time_field import find_time, fraction_of, other_timestamps, wrapper_fallbacks
    from mrcore.model.derived import TIME

    found = find_time(stored, importer)
    general = [found] if found else []
    own = [field for field in importer.derived if field.name == TIME] if importer else []
    # The first `_time` whose needs are met is used, so the fractions come in the same order.
    fractions = map(fraction_of, [*own, *general])
    fallbacks = wrapper_fallbacks(found) if found else []
    return [*general, *fractions, *fallbacks, *other_timestamps(stored, importer), *CALENDAR_FIELDS]
