"""The fields of a web client."""

from functools import partial

from mrcore import Derived, Option, hookimpl

GEOIP = Option("geoip", "Look up the field country in this MaxMind database.", is_file=True)


@hookimpl
def mr_fields() -> list[Derived]:
    from mr_fields import agents
    from mr_fields.countries import Countries

    rules = ("ua_parser", "ua_parser_builtins", "crawleruseragents")
    of_agent = partial(Derived, needs=("ua",), packages=rules)
    return [
        of_agent("browser", function=agents.browser, help="The browser's or the bot's name."),
        of_agent("os", function=agents.system, help="The operating system's name."),
        of_agent("device", function=agents.device, help="desktop, mobile, tablet, bot or other."),
        of_agent("bot", function=agents.bot, help="true for a crawler or a script, else false."),
        Derived(
            "country",
            ("ip", GEOIP),
            Countries().of,
            help="The two-letter code of the client's country.",
            packages=("maxminddb",),
        ),
    ]
