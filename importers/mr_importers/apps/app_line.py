"""The grammar of the first line of an application's record.

The line is a timestamp, a level and a message. The level may stand before the timestamp, after it,
after some context such as a thread or a logger, or nowhere. No piece takes a line end or looks past
one. `(?:x|)` is quicker than `x?`, and a repeated group is slow, so usual cases come first.
"""

from mr_fields import MONTHS

# Timestamps

_MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]{{0,6}}"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? |)"
_FRACTION = r"(?:[.,]\d{1,9}|:\d{3}\b|)"
_CLOCK = rf"\d(?:\d|):\d\d:\d\d{_FRACTION}"
# Names are listed, since GET, POST and TEST look like zones too.
_ZONE_NAME = (
    r"(?:UTC|GMT|[CEMP][SD]T|[CEW]ES?T|A[CEWK][SD]T|NZ[SD]T|[BHIJK]ST|MSK|SGT|HKT|BRT)\b"
    r"|(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific)/[\w/-]{2,40}"
)
_OFFSET = r"[+-]\d\d(?::?\d\d|(?![^ \]\n]))"
_SPACED_OFFSET = rf"(?:GMT|UTC|)[+-]\d\d:?\d\d\b(?: (?:{_ZONE_NAME})|)"
_ZONE = rf"(?:Z|{_OFFSET}| (?=[A-Z+]|-\d)(?:{_SPACED_OFFSET}|{_ZONE_NAME})|)"
_TIME = rf"{_CLOCK}(?: [AP]M\b|\u202f[AP]M\b|){_ZONE}"
_DATED = "|".join(
    [
        rf"\d\d\d\d[-/.]\d\d[-/.]\d\d(?:[T_]|  ?){_TIME}",
        # 03-Mar-2024, 03/Mar/2024, 03.03.2024, and 03/04/2024, whose time is left empty.
        rf"{_WEEKDAY}\d\d?[-/. ](?:{_MONTH}|\d\d?)[-/. ]\d{{4}}(?:,? |:){_TIME}",
        rf"{_WEEKDAY}{_MONTH}  ?\d\d?(?:,? \d{{4}},? {_TIME}| {_TIME} \d{{4}}\b)",
        rf"\d{{8}}[T _](?:{_CLOCK}|\d{{6}}{_FRACTION}){_ZONE}",
    ]
)
# Spark's 24/03/03 has its year first. Only the rest of its layout shows that.
_SPARK = (
    r"(?P<spark_year>1[3-9]|[23]\d)/[01]\d/[0-3]\d \d\d:\d\d:\d\d"
    r"(?= (?:INFO|WARN|ERROR|DEBUG|TRACE|FATAL) (?:[a-z][\w$]*\.){0,9}[A-Z][\w$.]*: )"
)
# These are too little to start a record, unless a level goes with them.
_PARTIAL = (
    rf"(?:\d\d?[-/.]\d\d?(?:[-/.]\d\d|),? |{_MONTH}  ?\d\d? |\d{{6}}  ?|){_TIME}"
    r"|\d{6} \d{6}|1\d{9}(?:\d{3}|\.\d{1,9}|)"
)

# Levels

_LEVELS = (
    *("info", "debug", "warning", "warn", "error", "trace", "fatal", "critical", "notice"),
    *("severe", "finest", "finer", "fine", "verbose", "panic", "dpanic", "crit", "err", "alert"),
    *("emergency", "emerg", "information", "silly"),
)
# These are levels only where their case or their brackets say so.
_RARE_LEVELS = "CONFIG|SUCCESS|LOG|INF|WRN|DBG|TRC|FTL|VRB|ERRO|DEBU|FATA|CRIT|TRAC|ANY"
_UPPER = rf"(?:{'|'.join(_LEVELS).upper()}|{_RARE_LEVELS})(?:[+-]\d\d?|)"
_LOWER = "|".join(_LEVELS)
_TITLE = _LOWER.title()
_CODE = r"\x1b\[[\d;]{0,12}m"
_COLOUR = rf"(?:{_CODE}(?:{_CODE}){{0,2}}|)"
_WORD_END = r"(?![^\s\]:|,>)/\x1b\[])"
# A quick test, which spares most other words the list.
_LEVEL_START = r"[A-Z]|[acdefinpstvw][aeilmnopr]"
_LEVEL_AFTER = "|".join(
    [
        rf"{_UPPER}{_WORD_END}",
        rf"(?<=[\[<(])(?:{_LOWER}|{_TITLE}|Note|System|[DIWEFC])(?= {{0,7}}[\]>)])",
        rf"(?<![a-z]: )(?:{_LOWER}|{_TITLE})(?={_COLOUR}(?::(?![^ \n])|\t| ?\||  | - ))",
        r"(?<=PHP )(?:Fatal error|Parse error|Recoverable fatal error|Deprecated)(?=:)",
        # Asterisk's own levels, before the number of its thread.
        r"(?:SECURITY|DTMF|FAX)(?=\[\d)",
        # In plain lower case, it must follow the timestamp or the brackets of a context.
        rf"(?:(?<=[:\d]\d\d )|(?<=[Z\]] ))(?:{_LOWER})(?= )",
    ]
)

# The line

_BRACKETED = r"\[[^\]\n]{0,200}\]{1,2}|\([^)\n]{0,100}\)|\{[^}\n]{0,100}\}|<[^>\n]{0,100}>"
_MARKS = r" \t|:,\]-"
_GAP = (
    rf"(?:[{_MARKS}]{{1,40}}(?![\x1b{_MARKS}])"
    rf"|(?:[{_MARKS}]{{0,9}}{_CODE}){{1,6}}[{_MARKS}]{{0,9}}(?![\x1b{_MARKS}]))"
)
# A thread, logger, process or host. Of plain words there may be two, or a sentence would pass.
_WORD = r"[^\s\[\](){}<>|:,\x1b-][^\s\[\]|:,\x1b]{0,200}(?![^\s\[\]|:,\x1b])"
_ITEM = rf"(?:{_BRACKETED}|(?![A-Za-z]+ [a-z]+ [a-z]+ ){_WORD})"
_CONTEXT = rf"{_ITEM}(?:|(?:(?:{_GAP}|(?=\[)|(?<=\])){_ITEM}){{1,5}}?)"
# Monolog writes the channel and the level as one word: app.ERROR.
_CHANNEL = r"[a-z][\w-]{0,40}(?=\.[A-Z]{4,9}: )"
_SEPARATOR = (
    rf"(?: {{0,7}}[\]>)]|/|){_COLOUR}"
    rf"(?: -- [\w.:]{{0,60}}?:(?= )| {{0,8}}[|:]| {{1,8}}-{{1,3}}(?= )|)[ \t]*"
)

# A bracket that opens the line may close only after a context: `[TIMESTAMP INFO  shop::pay] ok`.
_OPENING = r"(?:(?=\[[^\[\]\n]{1,300}\](?P<rest>:? .*))|)"
_CLOSING = r"(?(rest)(?:(?P<late_context>[^\[\]\n]{0,200}[^\s\[\]]) *\](?=(?P=rest)$):? +|))"

FIRST_LINE = (
    rf"{_OPENING}"
    # Before the timestamp: a level and perhaps a thread, or the prefix of Ruby, Redis or NestJS.
    rf"{_COLOUR}(?:|\[?(?P<early_level>{_UPPER}|(?:{_LOWER})(?=[\]:])|(?<=\[)[DIWEC]){_GAP}"
    rf"(?:(?P<early_context>{_BRACKETED}|[A-Za-z_][\w.-]{{0,100}}){_GAP}|)"
    r"|[DIWEFA], |\d{1,7}:[MSCX] |\[Nest\] \d+ +- |\[[\w.-]{1,40}\] ?)"
    rf"(?:\[|)(?P<timestamp>{_DATED}|{_SPARK}|(?P<partial>{_PARTIAL}))"
    rf"(?:(?!,[^ ])(?:{_GAP}|(?=\[))(?(early_level)(?!))"
    rf"(?:|(?P<context>{_CHANNEL}|{_CONTEXT})(?:{_GAP}|\.|(?=\[)))"
    rf"(?:[\[<(] {{0,2}}|)(?={_LEVEL_START})(?P<level>{_LEVEL_AFTER}){_SEPARATOR}"
    # Or no level follows.
    rf"|(?(partial)(?(early_level)|(?!)))\]?{_COLOUR}"
    rf"(?::| -{{1,3}}| \||)(?: +|(?<=\])|$|(?(early_level)\t?|(?!))))"
    rf"{_CLOSING}(?P<message>.*)"
)

# The commonest first lines, which this reads as `FIRST_LINE` does, in a third of the time.
USUAL_FIRST_LINE = (
    r"(?P<timestamp>\d\d\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9}|)(?:Z|[+-]\d\d:\d\d|))"
    r"(?: - |  | )"
    rf"(?:|(?P<context>(?!{_LOWER})[a-z_][\w.]{{0,100}}|\[(?!{_LOWER})[a-z][\w.-]{{1,100}}\])"
    r"(?: - |  | ))"
    r"(?P<level>INFO|DEBUG|WARNING|WARN|ERROR|TRACE|FATAL|CRITICAL)(?: - | +)"
    r"(?P<message>[^\s|:\]>)-].*)"
)

# The second line of java.util.logging's default layout.
LEVEL_ON_NEXT_LINE = r"\n(SEVERE|WARNING|INFO|CONFIG|FINE|FINER|FINEST): ?"
