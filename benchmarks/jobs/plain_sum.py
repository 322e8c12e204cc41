"""A sum that cannot be combined, so that every record passes through the shuffle."""

from mr_predefined import CopyMap
from mrcore import Job, Reducer


class Total(Reducer):
    fields = {"key": str, "amount": int, "text": str}
    emits = ("key", "total")

    def reduce(self, key, records):
        return key, sum(record.amount for record in records)


class PlainSum(Job):
    mapper = CopyMap(3)
    reducer = Total()
