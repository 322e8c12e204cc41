"""Requests per address and browser, with the two carried along as extra fields."""

from mr_predefined import UniqueCountReduce
from mrcore import Job, Mapper


class Browsers(Mapper):
    fields = ("ip", "ua")
    emits = ("ip_ua", "ip", "ua")

    def process(self, input, output):
        browser = next(iter(input.ua.split()), "")
        return f"{input.ip}|{browser}", input.ip, browser


class IpUa(Job):
    mapper = Browsers()
    reducer = UniqueCountReduce(2)
    indir = "logs"
    outdir = "ip-ua"
